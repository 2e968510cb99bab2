"""A video that can be entered at any frame which has been read once."""

import logging
import zlib
from bisect import bisect_left
from collections.abc import Generator, Iterator
from typing import NamedTuple, cast

import numpy as np

from followspot_client.errors import SourceError
from followspot_client.sources.base import Source, SourceFrame
from followspot_client.sources.video import Decoded, Recording

logger = logging.getLogger("followspot_client")

# MPEG-TS seeks to no key frame, and some streams take a while to build up a whole picture.
_RUN_UPS_S = (0, 1, 4, 16, 64)
_CHECKED_ROW_STEP = 8
_SLOW_AFTER_FRAMES = 3000


class _Mark(NamedTuple):
    number: int
    time_s: float | None
    checksum: int


class SeekableVideo(Source):
    """Containers seek by time, and not always truly. So a frame counts only if it has the time
    and the checksum that it had when read from the start; otherwise the seek starts earlier.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.name, self.fps, self.frame_count = recording.name, recording.fps, recording.frame_count
        self.timestamps_s: dict[int, float | None] = {}
        self._marks: list[_Mark] = []
        self._has_warned = False

    def frames(self) -> Iterator[SourceFrame]:
        return (decoded.converted() for decoded in self.scan())

    def scan(self) -> Iterator[Decoded]:
        """Reads from the start, and notes each frame."""
        for decoded in self.recording.decoded():
            if decoded.number not in self.timestamps_s:
                self._marks.append(_Mark(decoded.number, decoded.time_s, _checksum(decoded)))
                self.timestamps_s[decoded.number] = decoded.time_s
            yield decoded

    def frames_from(self, first: int) -> Iterator[SourceFrame | None]:
        due = bisect_left(self._marks, first, key=lambda mark: mark.number)
        for run_up_s in _RUN_UPS_S:
            due = yield from self._after_seeking(due, run_up_s)
        if due < len(self._marks):
            yield from self._from_the_start(self._marks[due].number)

    def _after_seeking(self, due: int, run_up_s: float) -> Generator[SourceFrame | None, None, int]:
        """Gives frames from the mark `due` for as long as they are right, and then the next due."""
        if due == len(self._marks) or (start_s := self._marks[due].time_s) is None:
            return due
        for decoded in self.recording.decoded_again(start_s - run_up_s):
            number, time_s, checksum = self._marks[due]
            if decoded.time_s is not None and decoded.time_s < start_s:
                yield None
                continue
            if decoded.time_s != time_s or _checksum(decoded) != checksum:
                break
            yield decoded._replace(number=number, unit=None).converted()
            if (due := due + 1) == len(self._marks):
                break
        return due

    def _from_the_start(self, first: int) -> Iterator[SourceFrame | None]:
        if first > _SLOW_AFTER_FRAMES and not self._has_warned:
            self._has_warned = True
            logger.warning("%s allows no seeking, so going back is slow: copy it to MP4", self.name)
        for decoded in self.recording.decoded_again():
            yield decoded.converted() if decoded.number >= first else None
            if decoded.number >= self._marks[-1].number:
                return
        raise SourceError(f"{self.name} has changed since it was first read")


def _checksum(decoded: Decoded) -> int:
    plane = decoded.frame.planes[0]
    if plane.line_size <= 0:  # stored bottom up, as only frames that stand alone are
        return 0
    rows = np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)
    return zlib.crc32(rows[::_CHECKED_ROW_STEP, : plane.width].tobytes())
