"""A video that is read from its start, with every frame."""

import logging
import sys
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from followspot_client.errors import SourceError, TruncatedSourceError
from followspot_client.sources.base import Display, Source, SourceFrame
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

_DAMAGED = "%s is damaged: some frames may be smeared or missing"
_Log = Callable[..., None]


class Decoded(NamedTuple):
    """A frame that can be passed over without the cost of converting its pixels."""

    number: int
    time_s: float | None
    frame: av.VideoFrame
    convert: Callable[[av.VideoFrame], np.ndarray]
    display: Display
    unit: AccessUnit | None

    def converted(self) -> SourceFrame:
        made = SourceFrame.of_pixels(
            self.number, self.time_s, self.convert(self.frame), self.display
        )
        made.unit = self.unit
        return made


class Recording(Source):
    """Frames that cannot be decoded leave a gap in `index`, with a warning.

    Iterating raises `TruncatedSourceError` after the last good frame of a file that breaks off.
    """

    threads = THREADS

    def frames(self) -> Iterator[SourceFrame]:
        return (decoded.converted() for decoded in self.decoded())

    def decoded(self) -> Iterator[Decoded]:
        """As `frames`, with the pixels still FFmpeg's."""
        due = 0
        with self.open() as container:
            try:
                for decoded in self._decoded_from(container, logger.warning):
                    number = decoded.number
                    if number > due:
                        lost = f"frames {due} to" if number > due + 1 else "frame"
                        logger.warning("%s: %s %d cannot be decoded", self.name, lost, number - 1)
                    yield decoded
                    due = number + 1
            except (av.FFmpegError, EOFError):
                expected = f" of {self.frame_count}" if self.frame_count else ""
                raise TruncatedSourceError(
                    f"{self.name} breaks off after {due}{expected} frames: "
                    "the file is cut short or damaged"
                ) from None
        if not due:
            raise SourceError(f"{self.name} holds no frames")

    def decoded_again(self, near_s: float | None = None) -> Iterator[Decoded]:
        """For a video that has been read, so its faults end it in silence.

        After a seek to `near_s` the numbers are wrong, and the first frames may be smeared.
        """
        with self.open() as container, suppress(av.FFmpegError, EOFError):
            stream = container.streams.video[0]
            if near_s is not None:
                container.seek(round(near_s / (stream.time_base or 1)), stream=stream)
            yield from self._decoded_from(container, logger.debug)

    def _decoded_from(self, container: InputContainer, warn: _Log) -> Iterator[Decoded]:
        stream, reformatter = container.streams.video[0], VideoReformatter()
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", self.threads
        convert = partial(
            upright_pixels, reformatter=reformatter, name=self.name, threads=self.threads
        )
        units = _Units(stream, self.name)
        for number, time_s, frame in _decode_whole(
            container, partial(warn, _DAMAGED, self.name), units
        ):
            display, unit = display_of(frame, stream), units.unit_of(frame)
            yield Decoded(number, time_s, frame, convert, display, unit)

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


def _decode_whole(
    container: InputContainer, warn_of_damage: Callable[[], None], units: _Units
) -> Iterator[Placed]:
    """The frames, then `EOFError` if the file ends before its header says that it does."""
    stream = container.streams.video[0]
    decoder, fps = stream.codec_context, float(stream.guessed_rate or 30)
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
            warn_of_damage()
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
