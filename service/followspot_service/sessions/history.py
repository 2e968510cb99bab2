"""Recent frames as they were sent, for corrections to catch up through."""

from collections import deque
from dataclasses import dataclass, field

from followspot_protocol import Encoding, FrameHeader
from followspot_protocol.annexb import Layout

MAX_FRAMES = 150


@dataclass(eq=False)
class Group:
    """A key frame of a video, and the access units that follow it without a gap.

    Attributes:
        first: the number of the first unit.
        continues: a decoder that has had the frame before can go straight on.
        has_key: False once the group has grown too long, and has let go of its start.
    """

    encoding: Encoding
    layout: Layout
    first: int
    continues: bool
    has_key: bool = True
    units: list[memoryview] = field(default_factory=list)
    size_bytes: int = 0

    @property
    def end(self) -> int:
        return self.first + len(self.units)

    def add(self, unit: memoryview) -> None:
        self.units.append(unit)
        self.size_bytes += len(unit)

    def forget(self) -> None:
        self.first, self.units, self.size_bytes = self.end, [], 0
        self.has_key = self.continues = False


@dataclass(slots=True)
class PastFrame:
    """Attributes:
    tick: its place in tracker time, in frame intervals. Bad frames take none.
    tracked: False if live mode skipped it.
    group: what an access unit is decoded from.
    """

    number: int
    tick: int
    header: FrameHeader
    payload: memoryview
    tracked: bool
    group: Group | None = None


@dataclass
class History:
    """Attributes:
    complete_from: no tracked frame from this number on is missing.
    """

    complete_from: int = 0
    max_bytes: int = 0
    size_bytes: int = 0
    _frames: deque[PastFrame] = field(default_factory=deque)

    @property
    def lead_in_bytes(self) -> int:
        """At most, of the units that are held only to decode the oldest frame from."""
        group = self._frames[0].group if self._frames else None
        return group.size_bytes if group else 0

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
