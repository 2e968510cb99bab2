"""Recent frames as they were sent, for corrections to catch up through."""

from collections import deque
from dataclasses import dataclass, field

from followspot_protocol import FrameHeader

MAX_FRAMES = 150


@dataclass(slots=True)
class PastFrame:
    """Attributes:
    tick: its place in tracker time, in frame intervals. Bad frames take none.
    tracked: False if live mode skipped it.
    """

    number: int
    tick: int
    header: FrameHeader
    payload: memoryview
    tracked: bool


@dataclass
class History:
    """Attributes:
    complete_from: no tracked frame from this number on is missing.
    """

    complete_from: int = 0
    max_bytes: int = 0
    size_bytes: int = 0
    _frames: deque[PastFrame] = field(default_factory=deque)

    def add(self, frame: PastFrame) -> None:
        self._frames.append(frame)
        self.size_bytes += len(frame.payload)
        self.limit(self.max_bytes)

    def limit(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        while self.size_bytes > max_bytes or len(self._frames) > MAX_FRAMES:
            oldest = self._frames.popleft()
            self.size_bytes -= len(oldest.payload)
            if oldest.tracked:
                self.complete_from = oldest.number + 1

    def find(self, number: int) -> PastFrame | None:
        return next((frame for frame in self._frames if frame.number == number), None)

    def tracked_after(self, number: int) -> list[PastFrame]:
        return [frame for frame in self._frames if frame.number > number and frame.tracked]
