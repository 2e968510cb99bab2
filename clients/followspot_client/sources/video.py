"""A video file."""

import os
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from followspot_client.errors import SourceError, TruncatedSourceError
from followspot_client.sources.base import Source, SourceFrame

_DEEP_GREY_FORMATS = ("gray10", "gray12", "gray14", "gray16")
# One core is left to whatever takes the frames: on two cores, that makes `track` a fifth faster.
_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 8)


def upright_pixels(frame: av.VideoFrame, reformatter: VideoReformatter) -> np.ndarray:
    """The pixels that `cv2.VideoCapture` gives, except that deep grey keeps its 16 bits."""
    layout = "gray16le" if frame.format.name.startswith(_DEEP_GREY_FORMATS) else "bgr24"
    converted = reformatter.reformat(
        frame, format=layout, interpolation="BICUBIC", threads=_THREADS
    )
    return np.ascontiguousarray(np.rot90(converted.to_ndarray(), round(frame.rotation / 90)))


class VideoFile(Source):
    """Iterating raises `TruncatedSourceError` after the last good frame of a broken file."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.name = str(path)
        self.path = Path(path)
        with self._open() as container:
            stream = container.streams.video[0]
            self.fps = float(stream.guessed_rate or 0) or None
            duration_s = (container.duration or 0) / av.time_base
            self.frame_count = stream.frames or round(duration_s * (self.fps or 0)) or None

    def frames(self) -> Iterator[SourceFrame]:
        reformatter = VideoReformatter()
        count = 0
        with self._open() as container:
            try:
                for frame in _decode_whole(container):
                    pixels = upright_pixels(frame, reformatter)
                    yield SourceFrame.of_pixels(count, frame.time, pixels)
                    count += 1
            except (av.FFmpegError, EOFError):
                expected = f" of {self.frame_count}" if self.frame_count else ""
                raise TruncatedSourceError(
                    f"{self.name} breaks off after {count}{expected} frames: "
                    "the file is cut short or damaged"
                ) from None
        if not count:
            raise SourceError(f"{self.name} holds no frames")

    def _open(self) -> InputContainer:
        try:
            # An absolute path, because FFmpeg takes "12:30.mp4" for a protocol and an address.
            container = av.open(str(self.path.absolute()), metadata_errors="replace")
        except av.FFmpegError as error:
            raise SourceError(f"cannot read {self.name} as a video: {error.strerror}") from None
        # FFmpeg offers any .txt file as a video of its text.
        if not container.streams.video or container.format.name == "tty":
            container.close()
            raise SourceError(f"{self.name} holds no video")
        return container


def _decode_whole(container: InputContainer) -> Iterator[av.VideoFrame]:
    """The frames, then `EOFError` if the file ends before its header says that it does."""
    stream = container.streams.video[0]
    stream.thread_type, stream.thread_count = "AUTO", _THREADS
    packets, reached_s = 0, 0.0
    undecoded: list[av.Packet] = []
    for packet in container.demux():
        if not packet.size:
            continue
        if packet.pts is not None and packet.time_base:
            ends_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
            reached_s = max(reached_s, ends_s)
        if packet.stream is stream:
            packets += 1
            undecoded.append(packet)
            # A damaged packet waits for a sound one: at the file's end it is only part of a frame.
            while undecoded and not packet.is_corrupt:
                yield from stream.decode(undecoded.pop(0))
    # Edit lists make the count too high and rounding the duration too long, so both must agree.
    slack_s = max(1.5 / float(stream.guessed_rate or 30), 0.05)
    too_short = reached_s and reached_s + slack_s < (container.duration or 0) / av.time_base
    if undecoded or (too_short and packets != stream.frames):
        raise EOFError
    yield from stream.decode(None)
