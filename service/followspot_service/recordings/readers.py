"""Decoders that stay where they stopped, since reaching a frame costs more than tracking it."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from followspot_client.sources import SeekableVideo, Source, SourceFrame

KEPT_READERS = 2
"""One follows the pictures, and one the tracking."""


@dataclass
class _Reader:
    frames: Iterator[SourceFrame | None]
    due: int


class Readers(Source):
    """Attributes:
    entries: the numbers of the video's own key frames, which its scan fills in.
    """

    def __init__(self, video: SeekableVideo) -> None:
        self.name, self._video = video.name, video
        self.entries: list[int] = []
        self._readers: list[_Reader] = []

    def entry_before(self, number: int) -> int:
        """Where a decoder has to begin, to reach this frame."""
        after = bisect_right(self.entries, number)
        return self.entries[after - 1] if after else 0

    def frames(self) -> Iterator[SourceFrame]:
        return filter(None, self.frames_from(0))

    def frames_from(self, first: int) -> Iterator[SourceFrame | None]:
        on_the_way = (one for one in self._readers if self.entry_before(first) <= one.due <= first)
        reader = max(on_the_way, key=lambda one: one.due, default=None)
        reader = reader or _Reader(self._video.frames_from(first), first)
        others = [one for one in self._readers if one is not reader]
        self._readers = [*others, reader][-KEPT_READERS:]
        for frame in reader.frames:
            reader.due = frame.index + 1 if frame else reader.due
            yield frame if frame and frame.index >= first else None
        self._readers.remove(reader)
