"""The one interface of both stores."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import ClassVar, NamedTuple

from followspot_protocol import ErrorCode, ProtocolError
from followspot_service.sessions.reports import Saved

REMEMBERED_S = 86_400
"""For how long an expired session is told from one that never was."""

Handler = Callable[[bytes], Awaitable[bytes]]


class Lease(NamedTuple):
    """The right to write a session. Each new owner's token is higher, and voids the old ones."""

    session_id: str
    token: int
    replica: str


class Grant(NamedTuple):
    """Attributes:
    orphaned: the last owner never gave it up, so frames after those stored may have been answered.
    numbered_until: the last value given to `note_numbering`.
    """

    lease: Lease
    size_bytes: int
    orphaned: bool
    numbered_until: int


class Renewal(IntEnum):
    LOST = 0
    KEPT = 1
    NEEDS_SAVE = 2
    """Still ours, but the store has lost the data, or it timed out while out of reach."""


class StoreAway(ProtocolError):
    def __init__(self) -> None:
        super().__init__(ErrorCode.STORE_UNAVAILABLE, "the session store cannot be reached")


def not_found() -> ProtocolError:
    return ProtocolError(ErrorCode.SESSION_NOT_FOUND, "there is no such session")


def expired() -> ProtocolError:
    return ProtocolError(ErrorCode.SESSION_EXPIRED, "the session expired after lying idle")


def full(max_sessions: int) -> ProtocolError:
    return ProtocolError(ErrorCode.OVER_CAPACITY, f"all {max_sessions} sessions are in use")


class Store(ABC):
    """Any call may raise `StoreAway`. A session expires `keep_s` after its last save or renewal."""

    shared: ClassVar[bool]
    """Whether it outlives this process."""
    unloaded_bytes = 0
    """This process's memory that is taken by sessions which no replica has loaded."""

    def __init__(self, lease_s: float) -> None:
        self.lease_s = lease_s
        self.away = False

    @abstractmethod
    async def create(
        self, session_id: str, replica: str, saved: Saved, keep_s: float, max_sessions: int
    ) -> Lease:
        """Store a new session, owned by `replica`."""

    @abstractmethod
    async def count(self) -> int:
        """Of sessions."""

    @abstractmethod
    async def acquire(self, session_id: str, replica: str, *, force: bool = False) -> Grant | str:
        """A lease under a new token, or the name of another replica whose lease still runs."""

    @abstractmethod
    async def owner(self, session_id: str) -> str | None:
        """The replica whose lease runs, if any. Asking keeps no session from expiring."""

    @abstractmethod
    async def watched_session(self, watch_id: str) -> str:
        """The id of the session that has this watch id."""

    @abstractmethod
    async def read(self, grant: Grant) -> Saved | None:
        """None if the lease is void."""

    @abstractmethod
    async def abandon(self, lease: Lease) -> None:
        """Let the lease lapse now, as if its replica had died."""

    @abstractmethod
    async def renew(self, leases: list[Lease], keep_s: float) -> list[Renewal]:
        """Extend each lease, even a lapsed one, unless a newer token was given out.

        A store that has lost a lease, as by restarting empty, takes it back on its holder's word.
        """

    @abstractmethod
    async def save(
        self,
        lease: Lease,
        version: int,
        saved: Saved,
        keep_s: float,
        *,
        base_version: int = 0,
        release: bool = False,
    ) -> Renewal:
        """A save that a higher `version` overtook changes nothing.

        Parts that are None stay as they were at `base_version`; if the store has not got that far,
        the answer is `NEEDS_SAVE`. Parts that are not named go.
        """

    @abstractmethod
    async def note_numbering(self, lease: Lease, next_frame: int) -> bool:
        """Remember that the numbers below this are used up. False if the lease is void."""

    @abstractmethod
    async def delete(self, lease: Lease) -> bool:
        """False if the lease is void."""

    @abstractmethod
    async def session_ids(self) -> list[str]: ...

    @abstractmethod
    async def listen(self, replica: str, handler: Handler) -> None:
        """From now until `close`, answer what other replicas ask of this one."""

    @abstractmethod
    async def ask(self, replica: str, question: bytes) -> bytes | None:
        """That replica's answer, or None if it is not listening. The caller sets a time-out."""

    @abstractmethod
    async def close(self) -> None: ...
