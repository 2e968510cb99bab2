"""The one memory budget, kept in the front process.

What the idle processes leave is split three ways, so that no kind of use can starve another:
recent frames, passing work such as decoding, and the rest, for sessions and messages.
"""

import asyncio
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Self

from followspot_protocol import ErrorCode, ProtocolError

_HISTORY_SHARE = 1 / 8
_SCRATCH_SHARE = 1 / 5
_COPIES_OF_A_MESSAGE = 3
"""As it arrives, once it is whole, and in the worker."""
_ORDINARY_MESSAGE_BYTES = 8 * 2**20
"""Fits a raw 1080p frame."""


class Priority(float, Enum):
    """How much of the room for sessions and messages each may fill."""

    NEW = 0.8
    RESUMING = 0.9
    RUNNING = 1.0


class Loan:
    """Memory that is spoken for. `with` returns it."""

    __slots__ = ("_budget", "_is_scratch", "size_bytes")

    def __init__(self, budget: "Budget", is_scratch: bool) -> None:
        self._budget, self._is_scratch = budget, is_scratch
        self.size_bytes = 0

    def set(self, size_bytes: int) -> None:
        """For memory that is in use already, or is given back."""
        self._budget.note(size_bytes - self.size_bytes, self._is_scratch)
        self.size_bytes = size_bytes

    def try_set(self, size_bytes: int, priority: Priority) -> bool:
        growth = size_bytes - self.size_bytes
        if fits := growth <= 0 or growth <= self._budget.free_bytes(priority):
            self.set(size_bytes)
        return fits

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.set(0)


def message_claim(size_bytes: int) -> tuple[int, Priority]:
    """Large messages count as new work, so that stalled ones leave room for ordinary frames."""
    ordinary = size_bytes <= _ORDINARY_MESSAGE_BYTES
    return _COPIES_OF_A_MESSAGE * size_bytes, Priority.RUNNING if ordinary else Priority.NEW


def memory_full() -> ProtocolError:
    return ProtocolError(ErrorCode.OVER_CAPACITY, "the server's memory is in use")


async def _nothing_to_reclaim() -> bool:
    return False


class Budget:
    """Attributes:
    history_bytes: the room for all sessions' recent frames.
    unforeseen_bytes: what the workers were last measured to hold beyond their loans.
    reclaim: frees some memory, and says whether there was any to free.
    """

    def __init__(self, limit_bytes: int, max_history_bytes: int, stored: Callable[[], int]) -> None:
        self.limit_bytes = limit_bytes
        self.scratch_bytes = self.unforeseen_bytes = self._lent_bytes = 0
        self.reclaim: Callable[[], Awaitable[bool]] = _nothing_to_reclaim
        self._max_history_bytes, self._stored_bytes = max_history_bytes, stored
        self._reclaiming, self._borrowing = asyncio.Lock(), asyncio.Lock()
        self._scratch_returned = asyncio.Event()
        self.set_aside(0)

    def set_aside(self, idle_bytes: int) -> None:
        """What the processes take with no session."""
        self._idle_bytes, room = idle_bytes, self.limit_bytes - idle_bytes
        self.history_bytes = min(self._max_history_bytes, int(_HISTORY_SHARE * room))
        self._scratch_room = int(_SCRATCH_SHARE * room)
        self._room = room - self.history_bytes - self._scratch_room

    @property
    def used_bytes(self) -> int:
        """Without the histories."""
        return self._idle_bytes + self._held_bytes() + self.scratch_bytes

    def free_bytes(self, priority: Priority) -> float:
        spilled = max(self.scratch_bytes - self._scratch_room, 0)
        return priority * self._room - self._held_bytes() - spilled

    def loan(self) -> Loan:
        return Loan(self, is_scratch=False)

    def scratch(self) -> Loan:
        """For `borrow`."""
        return Loan(self, is_scratch=True)

    def note(self, change_bytes: int, is_scratch: bool) -> None:
        if not is_scratch:
            self._lent_bytes += change_bytes
        elif change_bytes:
            self.scratch_bytes += change_bytes
            self._scratch_returned.set()

    async def admit(self, loan: Loan, size_bytes: int, priority: Priority) -> None:
        """Set the loan, reclaiming memory if need be, or refuse."""
        if loan.try_set(size_bytes, priority):
            return
        if size_bytes > priority * self._room:
            raise _too_large(size_bytes)
        async with self._reclaiming:
            while not loan.try_set(size_bytes, priority):
                if not await self.reclaim():
                    raise memory_full()

    async def borrow(self, scratch: Loan, size_bytes: int, *, essential: bool) -> None:
        """Wait in turn for other work to end. Only essential work may go past the budget, alone."""
        if size_bytes <= scratch.size_bytes:
            return
        scratch.set(0)
        async with self._borrowing:
            while size_bytes > self._free_scratch_bytes() and self.scratch_bytes:
                self._scratch_returned.clear()
                await self._scratch_returned.wait()
            if size_bytes > self._free_scratch_bytes() and not essential:
                raise _too_large(size_bytes)
            scratch.set(size_bytes)

    def _held_bytes(self) -> int:
        return self._lent_bytes + self._stored_bytes() + self.unforeseen_bytes

    def _free_scratch_bytes(self) -> float:
        own = max(self._scratch_room - self.scratch_bytes, 0)
        return own + max(self.free_bytes(Priority.NEW), 0)


def _too_large(size_bytes: int) -> ProtocolError:
    return ProtocolError(
        ErrorCode.TOO_LARGE,
        f"this takes {size_bytes / 1e6:,.0f} MB of memory, more than the server can give it: "
        "see FOLLOWSPOT_MAX_MEMORY_BYTES",
    )
