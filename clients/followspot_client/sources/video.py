"""A video that is read from its start, with every frame."""

import logging
import sys
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from followspot_client.errors import SourceError, TruncatedSourceError
from followspot_client.sources.base import Source, SourceFrame
from followspot_client.sources.containers import (
    WITHOUT_DISPLAY_TIMES,
    continuous_packets,
    open_container,
    reason_for,
)
from followspot_client.sources.pictures import THREADS, display_of, upright_pixels
from followspot_client.sources.timeline import Placed, Timeline
from followspot_client.sources.units import AccessUnit, Tap, stands_alone

logger = logging.getLogger("followspot_client")


class Recording(Source):
    """Frames that cannot be decoded leave a gap in `index`, with a warning.

    Iterating raises `TruncatedSourceError` after the last good frame of a file that breaks off.
    """

    def frames(self) -> Iterator[SourceFrame]:
        reformatter = VideoReformatter()
        due = 0
        with self.open() as container:
            stream = container.streams.video[0]
            units = _Units(stream, self.name)
            try:
                for number, time_s, frame in _decode_whole(container, self.name, units):
                    if number > due:
                        lost = f"frames {due} to" if number > due + 1 else "frame"
                        logger.warning("%s: %s %d cannot be decoded", self.name, lost, number - 1)
                    pixels = upright_pixels(frame, reformatter, self.name)
                    made = SourceFrame.of_pixels(number, time_s, pixels, display_of(frame, stream))
                    made.unit = units.unit_of(frame)
                    yield made
                    due = number + 1
            except (av.FFmpegError, EOFError):
                expected = f" of {self.frame_count}" if self.frame_count else ""
                raise TruncatedSourceError(
                    f"{self.name} breaks off after {due}{expected} frames: "
                    "the file is cut short or damaged"
                ) from None
        if not due:
            raise SourceError(f"{self.name} holds no frames")

    @abstractmethod
    def open(self) -> InputContainer:
        """The video as PyAV gives it, for the caller to close."""

    def measure(self) -> None:
        with self.open() as container:
            stream = container.streams.video[0]
            self.fps = float(stream.guessed_rate or 0) or None
            duration_s = (container.duration or 0) / av.time_base
            self.frame_count = stream.frames or round(duration_s * (self.fps or 0)) or None

    def open_checked(self, address_or_file: Any, **arguments: Any) -> InputContainer:
        try:
            container = open_container(address_or_file, **arguments)
        except av.FFmpegError as error:
            raise SourceError(f"cannot read {self.name} as a video: {reason_for(error)}") from None
        # FFmpeg offers any .txt file as a video of its text.
        if not container.streams.video or container.format.name == "tty":
            container.close()
            raise SourceError(f"{self.name} holds no video")
        if container.streams.video[0].codec_context is None:
            container.close()
            raise SourceError(f"{self.name} has a codec that cannot be decoded: encode it as H.264")
        return container


class VideoFile(Recording):
    def __init__(self, path: str | PathLike[str]) -> None:
        self.name = str(path)
        self.path = Path(path)
        self.measure()

    def open(self) -> InputContainer:
        # An absolute path, because FFmpeg takes "12:30.mp4" for a protocol and an address.
        return self.open_checked(str(self.path.absolute()))


class StandardInput(Recording):
    """It can be read once, and is not opened before that."""

    name = "standard input"

    def open(self) -> InputContainer:
        # Unbuffered, or a live pipe's frames would wait for the buffer to fill.
        pipe = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
        container = self.open_checked(pipe)
        self.fps = float(container.streams.video[0].guessed_rate or 0) or None
        return container


class _Units:
    """Gives frames their units, for as long as each packet becomes one sound frame, in order."""

    def __init__(self, stream: av.VideoStream, name: str) -> None:
        self._tap = Tap.of(stream, name)
        self._waiting: deque[tuple[int | None, AccessUnit]] = deque()
        self._stands_alone = False

    def take(self, packet: av.Packet) -> None:
        """This empties the packet."""
        if self._tap:
            is_shown, entry = not packet.is_discard, (packet.pts, self._tap.take(packet))
            self._waiting.extend([entry] * is_shown)

    def stop(self) -> None:
        self._tap = None
        self._waiting.clear()

    def unit_of(self, frame: av.VideoFrame) -> AccessUnit | None:
        if not self._waiting or self._waiting[0][0] != frame.pts:
            self.stop()
            return None
        _, unit = self._waiting.popleft()
        if unit.is_key and not self._stands_alone:
            self._stands_alone = stands_alone(unit, frame)
        return unit if self._stands_alone and unit.is_sound else None


def _decode_whole(container: InputContainer, name: str, units: _Units) -> Iterator[Placed]:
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
        if damaged:
            units.stop()
        elif packet is not None:
            units.take(packet)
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
