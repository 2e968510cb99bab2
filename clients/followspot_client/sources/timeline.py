"""Gives decoded frames their true numbers and times."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from heapq import heappop, heappush
from typing import NamedTuple

import av

_MAX_REORDERED_FRAMES = 16  # the limit of H.264 and H.265


class Placed(NamedTuple):
    number: int
    time_s: float | None
    frame: av.VideoFrame


class Timeline:
    """Matches the packets that go into a decoder with the frames that come out.

    Frames come in the order in which they are shown, but AVI stamps them in the order in which
    they are stored. So each frame takes the earliest stamp that is left, and waits while an
    earlier one may still come. In a sound MP4 none waits.

    Attributes:
        damaged: set it once a packet was refused. From then on, packets that give no frame use
            up numbers. Sound files have such packets too: second fields, and hidden references.
    """

    def __init__(self, tick_s: Fraction, fps: float) -> None:
        self.damaged = False
        self._tick_s, self._fps = tick_s, fps
        self._awaited: list[int] = []
        self._answered: list[int] = []
        self._waiting: deque[av.VideoFrame] = deque()
        self._next_number = 0
        self._next_s: float | None = None

    def expect(self, packet: av.Packet) -> None:
        if packet.pts is not None and not packet.is_discard:
            insort(self._awaited, packet.pts)

    def place(self, frames: Iterable[av.VideoFrame]) -> Iterator[Placed]:
        """Takes the decoder's next frames, and gives those whose place is now known."""
        for frame in frames:
            if frame.pts is None:
                yield from self.flush()
                yield self._numbered(frame, None)
                continue
            if frame.pts in self._awaited:
                self._awaited.remove(frame.pts)
            elif self.damaged:  # a stand-in for a lost reference repeats another frame's stamp
                continue
            heappush(self._answered, frame.pts)
            self._waiting.append(frame)
        while len(self._waiting) > _MAX_REORDERED_FRAMES or (
            self._waiting and not bisect_left(self._awaited, self._answered[0])
        ):
            yield self._release()

    def flush(self) -> Iterator[Placed]:
        while self._waiting:
            yield self._release()

    def missing_at_end(self) -> int:
        """After `flush`, how many frames should have followed the last one."""
        if not self._awaited:
            return 0
        return self._missing_before(self._awaited[-1] * self._tick_s + 1 / self._fps, self._awaited)

    def _release(self) -> Placed:
        stamp = heappop(self._answered)
        passed = bisect_left(self._awaited, stamp)
        unanswered, self._awaited = self._awaited[:passed], self._awaited[passed:]
        time_s = float(stamp * self._tick_s)
        if self.damaged and unanswered:
            self._next_number += self._missing_before(time_s, unanswered)
        self._next_s = time_s + 1 / self._fps
        return self._numbered(self._waiting.popleft(), time_s)

    def _missing_before(self, time_s: float, unanswered: list[int]) -> int:
        since_s = unanswered[0] * self._tick_s if self._next_s is None else self._next_s
        return max(min(len(unanswered), round((time_s - since_s) * self._fps)), 0)

    def _numbered(self, frame: av.VideoFrame, time_s: float | None) -> Placed:
        self._next_number += 1
        return Placed(self._next_number - 1, time_s, frame)
