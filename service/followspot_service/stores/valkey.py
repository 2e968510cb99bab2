"""Sessions in Valkey or Redis, shared by replicas."""

import asyncio
import itertools
import logging
import math
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from typing import Any

from valkey.asyncio import Valkey
from valkey.asyncio.retry import Retry
from valkey.backoff import NoBackoff
from valkey.exceptions import ConnectionError as ValkeyConnectionError
from valkey.exceptions import OutOfMemoryError, ValkeyError

from followspot_protocol import ErrorCode, ProtocolError
from followspot_service.sessions.reports import Saved
from followspot_service.stores.base import (
    REMEMBERED_S,
    Grant,
    Handler,
    Lease,
    Renewal,
    Store,
    StoreAway,
    expired,
    full,
    not_found,
)

log = logging.getLogger(__name__)

_TIMEOUT_S = 3.0
_SLOWEST_BYTES_A_SECOND = 5e6
"""A call that carries much gets more time before the store counts as away."""
_LONGEST_S = 60.0
_RETRY_PAUSE_S = 0.2
_DELETED_S = 3600
"""For this long, a former owner that wakes cannot take a deleted session for a lost one."""
_BODY_S = 30
_INLINE_BYTES = 2**20
"""Valkey drops a subscriber that falls 32 MB behind, so larger bodies wait under a key."""


class ValkeyStore(Store):
    shared = True

    def __init__(self, url: str, lease_s: float) -> None:
        super().__init__(lease_s)
        self._client = Valkey.from_url(
            url,
            # Calls have time-outs of ours. On Python 3.11 the client's can swallow a cancellation.
            socket_timeout=None,
            socket_connect_timeout=_TIMEOUT_S,
            # A subscriber only reads, and would never notice a connection that died silently.
            health_check_interval=_TIMEOUT_S,
            # Once, for a pooled connection that a restart of the store has closed.
            retry=Retry(NoBackoff(), 1, (ValkeyConnectionError,)),
            retry_on_error=[ValkeyConnectionError],
        )
        script = files(__package__).joinpath("sessions.lua").read_text()
        self._script = self._client.register_script(script)
        self._replica = ""
        self._questions: dict[bytes, asyncio.Future[bytes]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def create(
        self, session_id: str, replica: str, saved: Saved, keep_s: float, max_sessions: int
    ) -> Lease:
        if not await self._run("create", keep_s, session_id, replica, max_sessions, *_flat(saved)):
            raise full(max_sessions)
        return Lease(session_id, 1, replica)

    async def count(self) -> int:
        return await self._run("count", 0)

    async def acquire(self, session_id: str, replica: str, *, force: bool = False) -> Grant | str:
        match await self._run("acquire", 0, session_id, replica, int(force)):
            case [b"granted", token, size_bytes, last_owner, numbered_until]:
                lease = Lease(session_id, token, replica)
                return Grant(lease, size_bytes, bool(last_owner), int(numbered_until))
            case [b"held", owner]:
                return owner.decode()
            case [b"expired"]:
                raise expired()
        raise not_found()

    async def owner(self, session_id: str) -> str | None:
        match await self._run("owner", 0, session_id):
            case [b"held", owner]:
                return owner.decode()
            case [b"free"]:
                return None
            case [b"expired"]:
                raise expired()
        raise not_found()

    async def watched_session(self, watch_id: str) -> str:
        if session_id := await self._run("watched", 0, watch_id):
            return session_id.decode()
        raise not_found()

    async def read(self, grant: Grant) -> Saved | None:
        match await self._run("read", 0, *grant.lease, reads_bytes=grant.size_bytes):
            case [bytes(record), pairs]:
                named = zip(pairs[::2], pairs[1::2], strict=True)
                return Saved(memoryview(record), {key.decode(): memoryview(v) for key, v in named})
        return None

    async def abandon(self, lease: Lease) -> None:
        await self._run("abandon", 0, *lease)

    async def renew(self, leases: list[Lease], keep_s: float) -> list[Renewal]:
        fields = [field for lease in leases for field in lease]
        return list(map(Renewal, await self._run("renew", keep_s, *fields)))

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
        arguments = *lease, version, base_version, int(release), *_flat(saved)
        return Renewal(await self._run("save", keep_s, *arguments))

    async def note_numbering(self, lease: Lease, next_frame: int) -> bool:
        return bool(await self._run("note_numbering", 0, *lease, next_frame))

    async def delete(self, lease: Lease) -> bool:
        return bool(await self._run("delete", _DELETED_S, *lease))

    async def session_ids(self) -> list[str]:
        return [session_id.decode() for session_id in await self._run("list", 0)]

    async def listen(self, replica: str, handler: Handler) -> None:
        self._replica = replica
        tried = asyncio.Event()
        self._spawn(self._keep_listening(handler, tried))
        await tried.wait()

    async def ask(self, replica: str, question: bytes) -> bytes | None:
        ticket = secrets.token_hex(8).encode()
        self._questions[ticket] = answer = asyncio.get_running_loop().create_future()
        try:
            heard = await self._post(replica, b"ask", ticket, question)
            return await answer if heard else None
        finally:
            del self._questions[ticket]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._client.aclose()

    async def _run(self, action: str, keep_s: float, *arguments: Any, reads_bytes: int = 0) -> Any:
        times_ms = [math.ceil(1000 * seconds) for seconds in (self.lease_s, keep_s, REMEMBERED_S)]
        size = reads_bytes + sum(
            len(one) for one in arguments if isinstance(one, bytes | memoryview)
        )
        async with self._reaching(_TIMEOUT_S + size / _SLOWEST_BYTES_A_SECOND):
            return await self._script(args=[action, *times_ms, *arguments])

    @asynccontextmanager
    async def _reaching(self, timeout_s: float | None = _TIMEOUT_S) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(timeout_s):
                yield
        except OutOfMemoryError:
            raise ProtocolError(ErrorCode.OVER_CAPACITY, "the session store is full") from None
        except (ValkeyError, OSError) as error:
            if not self.away:
                log.warning(
                    "the session store is away",
                    extra={"cause": str(error)[:200] or "it does not answer"},
                )
            self.away = True
            raise StoreAway from None
        if self.away:
            log.info("the session store is back")
        self.away = False

    async def _post(self, replica: str, kind: bytes, ticket: bytes, body: bytes) -> bool:
        """Say whether anyone was listening."""
        key = f"followspot:body:{secrets.token_hex(8)}" if len(body) > _INLINE_BYTES else ""
        parts = kind, ticket, self._replica.encode(), key.encode(), b"" if key else body
        if key:
            await self._run("leave_body", _BODY_S, key, body)
        async with self._reaching():
            return bool(await self._client.publish(_channel(replica), b" ".join(parts)))

    async def _keep_listening(self, handler: Handler, tried: asyncio.Event) -> None:
        while True:
            with suppress(StoreAway):
                async with self._reaching(None), self._client.pubsub() as subscription:
                    async with asyncio.timeout(_TIMEOUT_S):
                        await subscription.subscribe(_channel(self._replica))
                    while True:
                        async with asyncio.timeout(_LONGEST_S):
                            message = await subscription.get_message(timeout=_TIMEOUT_S)
                        tried.set()
                        if message and message["type"] == "message":
                            self._spawn(self._receive(message["data"], handler))
            tried.set()
            await asyncio.sleep(_RETRY_PAUSE_S)

    async def _receive(self, message: bytes, handler: Handler) -> None:
        kind, ticket, sender, key, body = message.split(b" ", 4)
        with suppress(StoreAway):
            if key:
                async with self._reaching(_BODY_S):
                    body = await self._client.getdel(key) or b""
            if kind == b"ask":
                await self._post(sender.decode(), b"answer", ticket, await handler(body))
            elif (answer := self._questions.get(ticket)) and not answer.done():
                answer.set_result(body)

    def _spawn(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def _flat(saved: Saved) -> list[str | memoryview]:
    pairs = ((name, part or "") for name, part in saved.parts.items())
    return [saved.record, *itertools.chain.from_iterable(pairs)]


def _channel(replica: str) -> str:
    return f"followspot:replica:{replica}"
