"""FFmpeg's containers, alike under each PyAV that we support."""

import ssl
from collections.abc import Iterator
from typing import Any

import av
import certifi
from av.container import InputContainer
from av.format import Flags

# A title that is not UTF-8 stops PyAV 18 without this argument, which 19 no longer has.
_ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
)
_MAY_RESTART: Any = Flags.ts_discont.value  # as times do where MPEG-TS files were joined
WITHOUT_DISPLAY_TIMES = ("avi", "asf")


def open_container(address_or_file: Any, **arguments: Any) -> InputContainer:
    return av.open(address_or_file, "r", **_ANY_METADATA, **arguments)


def network_options(address: str) -> dict[str, str]:
    """A web address gets its certificate checked, and can lead to no file on this machine."""
    if not address.lower().startswith("http"):
        return {}
    options = {"protocol_whitelist": "http,https,httpproxy,tcp,tls,crypto"}
    if address.lower().startswith("https"):
        authorities = ssl.get_default_verify_paths().cafile or certifi.where()
        options |= {"tls_verify": "1", "ca_file": authorities}
    return options


def reason_for(error: av.FFmpegError) -> str:
    """An error's full text holds the address."""
    return "no answer in time" if isinstance(error, av.ExitError) else str(error.strerror)


def continuous_packets(container: InputContainer, *streams: Any) -> Iterator[av.Packet]:
    """The packets of these streams, or of all, with each stream's times running on unbroken."""
    may_restart = container.format.flags & _MAY_RESTART
    times_are_guessed = container.format.name in WITHOUT_DISPLAY_TIMES
    shifts: dict[int, int] = {}
    previous: dict[int, tuple[int, int]] = {}
    for packet in container.demux(*streams):
        if not packet.size:
            continue
        if packet.pts is not None and packet.dts is not None:
            stream = packet.stream.index
            # FFmpeg's guess starts a frame late if there are B-frames.
            shifts.setdefault(stream, packet.dts - packet.pts if times_are_guessed else 0)
            dts, duration = previous.get(stream, (packet.dts, 0))
            if may_restart and packet.dts < dts - duration:
                shifts[stream] += dts + duration - packet.dts
            previous[stream] = packet.dts, packet.duration or 0
            packet.pts += shifts[stream]
        yield packet
