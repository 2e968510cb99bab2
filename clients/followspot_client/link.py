"""Carries a ledger's messages over a WebSocket, and reconnects."""

import asyncio
import logging
import random
import time
from contextlib import suppress

from websockets import ConnectionClosed, InvalidMessage, InvalidStatus
from websockets.asyncio.client import ClientConnection, connect

from followspot_client import errors
from followspot_client.endpoint import Endpoint
from followspot_client.ledger import Ledger
from followspot_client.refusals import error_for, error_for_response
from followspot_protocol import CloseCode, ErrorCode, parse_reply

logger = logging.getLogger("followspot_client")

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.02, 0.5


class Link:
    """One stream, over as many connections as it takes.

    Attributes:
        reconnects: how many connections followed the first.
        bytes_sent: in messages, resent ones included.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        session_id: str,
        ledger: Ledger,
        reply_timeout_s: float,
        reconnect_timeout_s: float,
    ) -> None:
        self.reconnects = self.bytes_sent = 0
        self._endpoint, self._session_id, self._ledger = endpoint, session_id, ledger
        self._reply_timeout_s, self._reconnect_timeout_s = reply_timeout_s, reconnect_timeout_s
        self._has_work = asyncio.Event()
        self._socket: ClientConnection | None = None
        self._was_connected = False
        self._watchdog: asyncio.TimerHandle | None = None
        self._stalls = 0
        self._failing_since: float | None = None

    def wake(self) -> None:
        """Call after adding to the ledger."""
        self._has_work.set()
        if self._watchdog is None:
            self._watch()

    def restart(self) -> None:
        if self._socket:
            self._socket.transport.abort()

    async def run(self) -> None:
        """Ends only by raising what cannot be mended."""
        while True:
            try:
                await self._converse()
            except (ConnectionClosed, InvalidStatus, InvalidMessage, OSError) as fault:
                await self._recover_from(fault)

    async def _converse(self) -> None:
        async with connect(
            self._endpoint.stream_url(self._session_id, self._ledger.mode),
            additional_headers=self._endpoint.headers,
            ssl=self._endpoint.tls,
            compression=None,
            open_timeout=self._reply_timeout_s * 2**self._stalls,
            ping_timeout=None,  # a server that holds a sender back answers pings late
            close_timeout=1.0,
        ) as socket:
            self._connected(socket)
            sender = asyncio.create_task(self._send_all(socket))
            try:
                while True:
                    if self._ledger.receive(parse_reply(await socket.recv(decode=False))):
                        self._failing_since, self._stalls = None, 0
                    self._watch()
            finally:
                sender.cancel()
                self._socket = None
                self._watch()
                if self._ledger.unanswered:  # a closing handshake would queue behind the frames
                    socket.transport.abort()

    def _connected(self, socket: ClientConnection) -> None:
        if self._was_connected:
            self.reconnects += 1
            self._ledger.reconnected()
            if not self._ledger.can_resend_all:
                logger.warning("reconnected without some unsaved frames: later boxes may differ")
        if not self._ledger.unanswered:
            self._failing_since = None
        self._socket, self._was_connected = socket, True
        self._watch()

    async def _send_all(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):  # the receiver learns of it too
            while True:
                self._has_work.clear()
                while (message := self._ledger.next_message()) is not None:
                    self.bytes_sent += len(message)
                    await socket.send(message)
                await self._has_work.wait()

    def _watch(self) -> None:
        """A frozen server closes nothing, so silence has to count as a drop."""
        if self._watchdog:
            self._watchdog.cancel()
        self._watchdog = None
        if self._socket and self._ledger.unanswered:
            # The wait doubles, so that a server or a network that is merely slow gets through.
            wait_s = self._reply_timeout_s * 2**self._stalls
            self._watchdog = asyncio.get_running_loop().call_later(wait_s, self._stalled)

    def _stalled(self) -> None:
        self._stalls += 1
        self.restart()

    async def _recover_from(self, fault: Exception) -> None:
        if final := self._final_error(fault):
            raise final from None
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
            logger.warning("lost the connection to %s; reconnecting", self._endpoint.name)
        failing_s = now - self._failing_since
        if failing_s >= self._reconnect_timeout_s:
            raise errors.ConnectionFailedError(
                f"{self._endpoint.name} did not come back within {self._reconnect_timeout_s:g} s "
                f"({str(fault) or 'no answer'})"
            ) from None
        pause_s = min(_FIRST_PAUSE_S + failing_s / 4, _LONGEST_PAUSE_S)
        await asyncio.sleep(pause_s * random.uniform(0.5, 1))

    def _final_error(self, fault: Exception) -> errors.FollowspotError | None:
        """None if another attempt may succeed."""
        if isinstance(fault, InvalidStatus):
            response = fault.response
            error = error_for_response(response.status_code, {}, bytes(response.body))
            return None if isinstance(error, errors.BusyError) else error
        code = fault.rcvd.code if isinstance(fault, ConnectionClosed) and fault.rcvd else None
        if code == CloseCode.SESSION_ENDED:
            return error_for(ErrorCode.SESSION_NOT_FOUND, "the session was deleted")
        if code == CloseCode.TOO_LARGE:
            return error_for(ErrorCode.TOO_LARGE, "a message was too large: send JPEG or PNG")
        if code == CloseCode.TAKEN_OVER:
            return errors.TakenOverError("a newer connection took the session over")
        return None
