"""Recent frames as they were sent, for corrections to catch up through."""

from collections import deque
from dataclasses import dataclass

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


class History:
    def __init__(self) -> None:
        self.size_bytes = 0
        self._frames: deque[PastFrame] = deque()

    def add(self, frame: PastFrame, max_bytes: int) -> None:
        self._frames.append(frame)
        self.size_bytes += len(frame.payload)
        self.trim(max_bytes)

    def trim(self, max_bytes: int) -> None:
        while self.size_bytes > max_bytes or len(self._frames) > MAX_FRAMES:
            self.size_bytes -= len(self._frames.popleft().payload)

    def find(self, number: int) -> PastFrame | None:
        return next((frame for frame in self._frames if frame.number == number), None)

    def tracked_after(self, number: int) -> list[PastFrame]:
        return [frame for frame in self._frames if frame.number > number and frame.tracked]
