"""An RTSP camera."""

from collections.abc import Generator
from functools import partial
from itertools import dropwhile

import av
from av.video.reformatter import VideoReformatter

from followspot_client.errors import SourceError
from followspot_client.sources.address import public_name
from followspot_client.sources.base import SourceFrame
from followspot_client.sources.containers import open_container
from followspot_client.sources.live import SILENCE_TIMEOUT_S, LiveSource
from followspot_client.sources.pictures import display_of, upright_pixels

# TCP, as lost UDP packets smear the picture; a short probe, as frames queue up behind it.
_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "100000", "fpsprobesize": "0"}


class RtspCamera(LiveSource):
    def __init__(self, address: str) -> None:
        self.name = public_name(address)
        self._address = address

    def connect(self) -> Generator[SourceFrame, None, None]:
        try:
            with open_container(
                self._address, options=_OPTIONS, timeout=SILENCE_TIMEOUT_S
            ) as container:
                if not container.streams.video:
                    raise SourceError(f"{self.name} offers no video")
                # Until a key frame, some decoders give grey mush, which a box would be put on.
                for packet in dropwhile(lambda p: not p.is_keyframe, container.demux(video=0)):
                    yield from _frames_in(packet, container.streams.video[0], self.name)
        except av.FFmpegError as error:  # its full text holds the address
            reason = "no answer in time" if isinstance(error, av.ExitError) else error.strerror
            raise SourceError(f"cannot read {self.name}: {reason}") from None


def _frames_in(packet: av.Packet, stream: av.VideoStream, name: str) -> list[SourceFrame]:
    if not packet.size:
        return []
    if stream.codec_context.name == "mjpeg":
        timestamp_s = None if packet.pts is None else float(packet.pts * packet.time_base)
        return [SourceFrame.of_image(0, timestamp_s, bytes(packet))]
    try:
        frames = stream.decode(packet)
    except av.FFmpegError:  # one damaged packet need not end the connection
        return []
    return [
        SourceFrame(
            0,
            frame.time,
            partial(upright_pixels, frame, VideoReformatter(), name),
            display=display_of(frame, stream),
        )
        for frame in frames
    ]
