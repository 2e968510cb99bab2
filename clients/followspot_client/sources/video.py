"""A video file."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from os import PathLike
from pathlib import Path

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from followspot_client.errors import SourceError, TruncatedSourceError
from followspot_client.sources.base import Source, SourceFrame
from followspot_client.sources.containers import (
    WITHOUT_DISPLAY_TIMES,
    continuous_packets,
    open_container,
)
from followspot_client.sources.pictures import THREADS, display_of, upright_pixels
from followspot_client.sources.timeline import Placed, Timeline

logger = logging.getLogger("followspot_client")


class VideoFile(Source):
    """Frames that cannot be decoded leave a gap in `index`, with a warning.

    Iterating raises `TruncatedSourceError` after the last good frame of a file that breaks off.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.name = str(path)
        self.path = Path(path)
        with self.open() as container:
            stream = container.streams.video[0]
            self.fps = float(stream.guessed_rate or 0) or None
            duration_s = (container.duration or 0) / av.time_base
            self.frame_count = stream.frames or round(duration_s * (self.fps or 0)) or None

    def frames(self) -> Iterator[SourceFrame]:
        reformatter = VideoReformatter()
        due = 0
        with self.open() as container:
            stream = container.streams.video[0]
            try:
                for number, time_s, frame in _decode_whole(container, self.name):
                    if number > due:
                        lost = f"frames {due} to" if number > due + 1 else "frame"
                        logger.warning("%s: %s %d cannot be decoded", self.name, lost, number - 1)
                    pixels = upright_pixels(frame, reformatter, self.name)
                    yield SourceFrame.of_pixels(number, time_s, pixels, display_of(frame, stream))
                    due = number + 1
            except (av.FFmpegError, EOFError):
                expected = f" of {self.frame_count}" if self.frame_count else ""
                raise TruncatedSourceError(
                    f"{self.name} breaks off after {due}{expected} frames: "
                    "the file is cut short or damaged"
                ) from None
        if not due:
            raise SourceError(f"{self.name} holds no frames")

    def open(self) -> InputContainer:
        """The file as PyAV gives it, for the caller to close."""
        try:
            # An absolute path, because FFmpeg takes "12:30.mp4" for a protocol and an address.
            container = open_container(str(self.path.absolute()))
        except av.FFmpegError as error:
            raise SourceError(f"cannot read {self.name} as a video: {error.strerror}") from None
        # FFmpeg offers any .txt file as a video of its text.
        if not container.streams.video or container.format.name == "tty":
            container.close()
            raise SourceError(f"{self.name} holds no video")
        if container.streams.video[0].codec_context is None:
            container.close()
            raise SourceError(f"{self.name} has a codec that cannot be decoded: encode it as H.264")
        return container


def _decode_whole(container: InputContainer, name: str) -> Iterator[Placed]:
    """The frames, then `EOFError` if the file ends before its header says that it does."""
    stream = container.streams.video[0]
    decoder, fps = stream.codec_context, float(stream.guessed_rate or 30)
    decoder.thread_type, decoder.thread_count = "AUTO", THREADS
    timeline = Timeline(Fraction(1) * (stream.time_base or 1), fps)

    def decode(packet: av.Packet | None) -> Iterator[Placed]:
        if packet is not None:
            timeline.expect(packet)
        try:
            frames = decoder.decode(packet)
            damaged = any(frame.is_corrupt for frame in frames)
        except av.FFmpegError:  # decoders disagree on the code for bad data
            frames, damaged = [], True
        if damaged and not timeline.damaged:
            logger.warning("%s is damaged: some frames may be smeared or missing", name)
            timeline.damaged = True
        return timeline.place(frames)

    packets, reached_s = 0, 0.0
    undecoded: list[av.Packet] = []
    for packet in continuous_packets(container):
        if packet.pts is not None and packet.time_base:
            ends_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            reached_s = max(reached_s, ends_s)
        if packet.stream is stream:
            packets += 1
            undecoded.append(packet)
            # A damaged packet waits for a sound one: at the file's end it is only part of a frame.
            while undecoded and not packet.is_corrupt:
                yield from decode(undecoded.pop(0))
    # Edit lists make the count too high and rounding the duration too long, so both must agree.
    slack_s = max(1.5 / fps, 0.05)
    if container.format.name in WITHOUT_DISPLAY_TIMES:  # their length includes the decoder's delay
        slack_s += decoder.reorder_depth / fps
    too_short = reached_s and reached_s + slack_s < (container.duration or 0) / av.time_base
    is_cut = undecoded or (too_short and packets != stream.frames)
    if not is_cut:  # or frames that the decoder still holds would follow a hole
        yield from decode(None)
    yield from timeline.flush()
    # The last packet of a sound file may only mark its end.
    if is_cut or timeline.missing_at_end() > (0 if timeline.damaged else 1):
        raise EOFError
