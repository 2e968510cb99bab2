"""In the front: one worker process, and the connection to it.

Workers are plain subprocesses. `multiprocessing` would run the caller's main module again in each.
They connect over loopback, which works alike on every system and needs no room in /dev/shm.
"""

import asyncio
import os
import pickle
import secrets
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, cast

import psutil

from followspot_protocol import ErrorCode, ProtocolError
from followspot_service.settings import ServerSettings
from followspot_service.workers.channel import Unpacker, pack
from followspot_service.workers.messages import (
    Append,
    Ask,
    Done,
    Launch,
    Request,
    ReturnMemory,
    Verdict,
)

_POLL_S = 0.5


class WorkerLost(ProtocolError):
    """The worker died, and with it all that its sessions had not stored."""

    def __init__(self) -> None:
        super().__init__(ErrorCode.OWNER_UNAVAILABLE, "the worker that had this call died")


class Resident(Protocol):
    def receive(self, message: Ask | Done) -> None: ...

    def lose_worker(self) -> None: ...


class WorkerProcess(asyncio.BufferedProtocol):
    """Attributes:
    residents: who gets the messages for each key.
    ended: done once the connection is.
    """

    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self.residents: dict[int, Resident] = {}
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._child = child
        self._unpacker = Unpacker(lambda message: self.residents[message.key].receive(message))

    @classmethod
    async def start(cls, settings: ServerSettings) -> "WorkerProcess":
        variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", __package__ or ""]
        token = secrets.token_bytes(16)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            child = subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | variables)
            worker = cls(child)
            try:
                assert child.stdin
                with child.stdin:
                    launch = _launch(settings, listener.getsockname()[1], token)
                    pickle.dump(launch, child.stdin)
                connection = await _accept(listener, token, lambda: child.poll() is None)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await asyncio.get_running_loop().create_connection(lambda: worker, sock=connection)
            except BaseException:
                worker.stop()
                raise
        return worker

    def send(self, message: Request | Append | Verdict | ReturnMemory) -> None:
        if not self._transport.is_closing():
            self._transport.writelines(pack(message))  # at once, or the worker wakes twice

    def stop(self) -> int:
        """Gives the exit status. A worker holds nothing that a gentler end would save."""
        with suppress(psutil.Error):  # on Windows, a virtual environment's launcher is in between
            if self._child.poll() is None:
                for descendant in psutil.Process(self._child.pid).children():
                    descendant.kill()
        self._child.kill()
        return self._child.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._unpacker.space

    def buffer_updated(self, nbytes: int) -> None:
        self._unpacker.filled(nbytes)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ended.done():
            self.ended.set_result(None)
        for resident in list(self.residents.values()):
            resident.lose_worker()


def _launch(settings: ServerSettings, port: int, token: bytes) -> Launch:
    """A worker gets no key and no password."""
    logging = settings.log_level, settings.log_format
    work = settings.weights, settings.preload, settings.limits
    return Launch(*work, *logging, os.getpid(), port, token)


async def _accept(
    listener: socket.socket, token: bytes, is_alive: Callable[[], bool]
) -> socket.socket:
    """Any local program can connect, and nothing that it sends may be unpickled."""
    loop = asyncio.get_running_loop()
    while is_alive():
        accepting = asyncio.ensure_future(loop.sock_accept(listener))
        try:
            while is_alive() and not accepting.done():
                await asyncio.wait([accepting], timeout=_POLL_S)
        finally:
            accepting.cancel()
            await asyncio.wait([accepting])
        if accepting.cancelled():
            break
        connection, _ = accepting.result()
        with suppress(OSError):  # which includes the time-out
            offered = await asyncio.wait_for(loop.sock_recv(connection, len(token)), 10 * _POLL_S)
            if secrets.compare_digest(offered, token):
                return connection
        connection.close()
    raise OSError("a worker process ended as it started: its own output has the cause")
