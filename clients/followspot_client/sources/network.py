"""A live stream that FFmpeg reads: an RTSP camera, or a drone's or an encoder's output."""

import shutil
import subprocess
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import dropwhile

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from followspot_client.errors import SourceError
from followspot_client.sources.address import public_name
from followspot_client.sources.base import Display, SourceFrame
from followspot_client.sources.containers import network_options, open_container, reason_for
from followspot_client.sources.live import SILENCE_TIMEOUT_S, LiveSource
from followspot_client.sources.pictures import display_of, upright_pixels
from followspot_client.sources.units import Tap, stands_alone

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "rtp", "tcp")

_SHORT_PROBE = {"analyzeduration": "100000", "fpsprobesize": "0"}
"""Frames queue up behind it."""
_OPTIONS = {
    "rtsp": {"rtsp_transport": "tcp"},  # lost UDP packets smear the picture
    "rtsps": {"rtsp_transport": "tcp"},
    "udp": {"overrun_nonfatal": "1"},
}
_REORDERING_WINDOW, _REORDERED_PACKETS = 16, 2
"""One step back in time may be a camera's clock being set."""


class NetworkStream(LiveSource):
    may_have_units = True

    def __init__(self, address: str) -> None:
        self.name = public_name(address)
        scheme, _, rest = address.partition("://")
        self._scheme, self._address = scheme.lower(), f"{scheme.lower()}://{rest}"
        self._reorders = False

    def connect(self) -> Generator[SourceFrame, None, None]:
        try:
            with self._open() as container:
                if not container.streams.video or not container.streams.video[0].codec_context:
                    raise SourceError(f"{self.name} offers no video that can be decoded")
                packets = (packet for packet in container.demux(video=0) if packet.size)
                # Until a key frame, some decoders give grey mush, which a box would be put on.
                packets_from_key = dropwhile(lambda packet: not packet.is_keyframe, packets)
                yield from self._decoded(packets_from_key, container.streams.video[0])
        except av.FFmpegError as error:
            raise SourceError(f"cannot read {self.name}: {reason_for(error)}") from None

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        if self._scheme == "srt":
            with _ffmpeg_reading(self._address, self.name) as container:
                yield container
            return
        options = _SHORT_PROBE | _OPTIONS.get(self._scheme, {}) | network_options(self._address)
        with open_container(self._address, options=options, timeout=SILENCE_TIMEOUT_S) as container:
            yield container

    def _decoded(
        self, packets: Iterator[av.Packet], stream: av.VideoStream
    ) -> Iterator[SourceFrame]:
        """Decodes until a key frame shows that the stream can be passed on as it is."""
        for packet in packets:
            if stream.codec_context.name == "mjpeg":
                yield SourceFrame.of_image(0, _time_s(packet), bytes(packet))
                continue
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:  # one damaged packet need not end the connection
                continue
            may_pass = packet.is_keyframe and len(frames) == 1 and not self._reorders
            tap = Tap.of(stream, self.name) if may_pass else None
            if tap and stands_alone(unit := tap.take(packet), frames[0]):
                display = display_of(frames[0], stream)
                yield SourceFrame(0, frames[0].time, unit.pixels, display=display, unit=unit)
                yield from self._passed_on(packets, tap, display)
                return
            for frame in frames:
                pixels = partial(upright_pixels, frame, VideoReformatter(), self.name)
                yield SourceFrame(0, frame.time, pixels, display=display_of(frame, stream))

    def _passed_on(
        self, packets: Iterator[av.Packet], tap: Tap, display: Display
    ) -> Iterator[SourceFrame]:
        steps_back: deque[bool] = deque(maxlen=_REORDERING_WINDOW)
        last_s = None
        for packet in packets:
            time_s = _time_s(packet)
            steps_back.append(time_s is not None and last_s is not None and time_s < last_s)
            if sum(steps_back) >= _REORDERED_PACKETS:
                self._reorders = True
                raise SourceError(f"{self.name} has B-frames that it did not declare")
            unit, last_s = tap.take(packet), time_s
            yield SourceFrame(0, time_s, unit.pixels, display=display, unit=unit)


def _time_s(packet: av.Packet) -> float | None:
    return None if packet.pts is None else packet.pts * float(packet.time_base)


@contextmanager
def _ffmpeg_reading(address: str, name: str) -> Iterator[InputContainer]:
    """PyAV's wheels lack SRT, so the program copies the packets into a pipe."""
    if not (program := shutil.which("ffmpeg")):
        raise SourceError(f"reading {name} takes the program ffmpeg: install it")
    timeout_us = str(round(1e6 * SILENCE_TIMEOUT_S))
    waits = "-timeout", timeout_us, "-listen_timeout", timeout_us
    probe = "-analyzeduration", _SHORT_PROBE["analyzeduration"]
    copy = "-map", "0:v:0", "-c", "copy", "-muxdelay", "0", "-flush_packets", "1", "-f", "mpegts"
    # Quiet, as its messages hold the address.
    command = [program, "-v", "quiet", "-nostdin", *waits, *probe, "-i", address, *copy, "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            try:
                container = open_container(process.stdout, format="mpegts", options=_SHORT_PROBE)
            except av.FFmpegError:
                raise SourceError(
                    f"cannot read {name}: check the address, and that ffmpeg was built with SRT"
                ) from None
            with container:
                yield container
        finally:
            process.kill()
