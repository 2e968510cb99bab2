"""The part of a source that a job is about."""

from collections.abc import Iterator
from contextlib import suppress

from followspot_cli.console import CommandError
from followspot_client import Source, SourceError, SourceFrame


class Section(Source):
    """The frames from `start` to `end`, both included. `has_boxes` says that `start` has some.

    Attributes:
        frames_found: how many frames a file is known to have, by now. Its own count may be a guess.
    """

    def __init__(self, source: Source, start: int, end: int | None, has_boxes: bool = True) -> None:
        self.source, self.start, self.end = source, start, end
        self.name, self.live, self.may_have_units = source.name, source.live, source.may_have_units
        self.frames_found = 0
        self._needs_start = has_boxes and not source.live

    @property
    def expected_last(self) -> int | None:
        ends = (self.end, self.source.frame_count - 1 if self.source.frame_count else None)
        return min((end for end in ends if end is not None), default=None)

    def holds(self, frame: int) -> bool:
        return frame >= self.start and (self.end is None or frame <= self.end)

    def frame_count_past(self, last_frame: int) -> int:
        """The source's count, if it is known to go on after that frame; otherwise 0."""
        goes_on = self.frames_found > last_frame + 1
        return max(self.frames_found, self.source.frame_count or 0) if goes_on else 0

    def frames(self) -> Iterator[SourceFrame]:
        return self._cut(self.source.frames())

    def unbroken_frames(self) -> Iterator[SourceFrame]:
        return self._cut(self.source.unbroken_frames())

    def _cut(self, whole: Iterator[SourceFrame]) -> Iterator[SourceFrame]:
        frames, index = self._counted(whole), -1
        for frame in frames:
            if index < self.start < frame.index and self._needs_start:
                raise CommandError(
                    f"the boxes are on frame {self.start}, which cannot be decoded: "
                    f"mark them on frame {frame.index}, and give --start {frame.index}"
                )
            index = frame.index
            if self.end is not None and index > self.end and not self.source.live:
                return
            if index >= self.start:
                yield frame
            if self.end is not None and index >= self.end:
                if not self.source.live:
                    with suppress(SourceError):
                        next(frames, None)  # only to learn whether there is one
                return
        if index < self.start:
            raise CommandError(f"--start {self.start} is past the last frame, which is {index}")

    def _counted(self, frames: Iterator[SourceFrame]) -> Iterator[SourceFrame]:
        for frame in frames:
            if not self.source.live:
                self.frames_found = frame.index + 1
            yield frame
