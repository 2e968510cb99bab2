"""Carries a ledger's messages over a WebSocket, and reconnects."""

import asyncio
import logging
from contextlib import suppress

from websockets import ConnectionClosed
from websockets.asyncio.client import ClientConnection, connect

from followspot_client.endpoint import Endpoint
from followspot_client.ledger import Ledger
from followspot_client.retries import SOCKET_FAULTS, Retries
from followspot_protocol import parse_reply

logger = logging.getLogger("followspot_client")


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
        self._reply_timeout_s = reply_timeout_s
        self._retries = Retries(endpoint.name, reconnect_timeout_s)
        self._has_work = asyncio.Event()
        self._socket: ClientConnection | None = None
        self._was_connected = False
        self._watchdog: asyncio.TimerHandle | None = None
        self._stalls = 0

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
            except SOCKET_FAULTS as fault:
                await self._retries.pause_after(fault)

    async def _converse(self) -> None:
        async with connect(
            self._endpoint.socket_url(
                f"/sessions/{self._session_id}/stream?mode={self._ledger.mode}"
            ),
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
                        self._retries.succeed()
                        self._stalls = 0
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
            self._retries.succeed()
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
