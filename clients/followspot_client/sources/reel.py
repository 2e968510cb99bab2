"""Frames in either direction, within a limit of memory."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from followspot_client.errors import BadFrameError
from followspot_client.sources.base import Source, SourceFrame

DEFAULT_MAX_BYTES = 640 * 2**20
"""A little over 100 frames of 1080p."""


class Reel:
    """Holds the latest frames that it read, and goes backwards by reading that many at a time.

    A video should be a `SeekableVideo`, or each such piece is reached from its start.
    """

    def __init__(self, source: Source, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self._source, self._max_bytes = source, max_bytes
        self._held: OrderedDict[int, SourceFrame | None] = OrderedDict()  # None: undecodable
        self._held_bytes = 0
        self._frame_bytes = max_bytes

    def between(self, first: int, last: int | None) -> Iterator[SourceFrame | None]:
        """Both are included, and without `last` it runs to the end.

        None is a step that gives no frame, so that the caller never waits long.
        """
        if last is not None and last < first:
            return self._backwards(first, last)
        return self._forwards(first, last)

    def keeping(self, frames: Iterable[SourceFrame]) -> Iterator[SourceFrame]:
        """Passes on consecutive frames that the caller reads, and spares reading them again."""
        due = None
        for frame in frames:
            due = self._hold(frame, frame.index if due is None else due)
            yield frame

    def _forwards(self, number: int, last: int | None) -> Iterator[SourceFrame | None]:
        while number in self._held and (last is None or number <= last):
            yield self._held[number]
            number += 1
        if last is None or number <= last:
            yield from self._read(number, last)

    def _backwards(self, first: int, last: int) -> Iterator[SourceFrame | None]:
        for number in range(first, last - 1, -1):
            if number not in self._held:
                self._held.clear()
                self._held_bytes = 0
                start = max(number + 1 - max(self._max_bytes // self._frame_bytes, 1), last)
                yield from (None for _ in self._read(start, number))
            yield self._held.get(number)

    def _read(self, due: int, last: int | None) -> Iterator[SourceFrame | None]:
        for frame in self._source.frames_from(due):
            if frame and last is not None and frame.index > last:
                self._held.update(dict.fromkeys(range(due, last + 1)))
                return
            due = self._hold(frame, due) if frame else due
            yield frame
            if last is not None and due > last:
                return

    def _hold(self, frame: SourceFrame, due: int) -> int:
        """Gives the number that is due next."""
        self._held.update(dict.fromkeys(range(due, frame.index)))
        self._held_bytes -= _size(self._held.pop(frame.index, None))
        self._held[frame.index] = frame
        self._frame_bytes = _size(frame) or self._frame_bytes
        self._held_bytes += _size(frame)
        while self._held_bytes > self._max_bytes and len(self._held) > 1:
            self._held_bytes -= _size(self._held.popitem(last=False)[1])
        return frame.index + 1


def _size(frame: SourceFrame | None) -> int:
    with suppress(BadFrameError):  # raised again for whoever wants the pixels
        return frame.pixels.nbytes + len(frame.encoded or b"") if frame else 0
    return 0
