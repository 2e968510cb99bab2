"""Runs the service on uvicorn: in the foreground, or on a thread of the caller's process."""

import asyncio
import gc
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import uvicorn

from followspot_service.api.app import create_app
from followspot_service.api.socket_protocol import SocketProtocol
from followspot_service.logs import configure_logging
from followspot_service.service import Service
from followspot_service.settings import ServerSettings

log = logging.getLogger(__name__)

_CLOSING_S = 2.0
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Server(uvicorn.Server):
    """Binds its port when made. `run` serves until a signal, or until `stop`.

    Attributes:
        ready: done once the server takes work; holds the exception if it could not start.
    """

    def __init__(self, settings: ServerSettings) -> None:
        configure_logging(settings)
        self._listener = _listen(settings.host, settings.port)
        self.port: int = self._listener.getsockname()[1]
        host = _WILDCARDS.get(settings.host, settings.host)
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        self.ready: Future[None] = Future()
        self.service = Service(settings)
        self._thread = threading.Thread(target=self.run, name="followspot-server", daemon=True)
        config = uvicorn.Config(
            create_app(self.service),
            ws=SocketProtocol,
            # A pong waits behind all the frames that a lossless sender has queued.
            ws_ping_timeout=None,
            ws_max_size=settings.max_message_bytes,
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            forwarded_allow_ips=settings.trusted_proxies,
            timeout_graceful_shutdown=int(_CLOSING_S),
        )
        super().__init__(config)

    def start(self) -> None:
        """Serve on a thread, and return once ready."""
        self._thread.start()
        self.ready.result()

    def stop(self) -> None:
        self.should_exit = True
        self._thread.join()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([self._listener])
        self._starting = asyncio.create_task(self._become_ready())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn would send 1012 at once, before any session is saved, so we go first."""
        log.info("stopping")
        self._starting.cancel()
        streams = any(held.stream for held in self.service.replica.held.values())
        await self.service.replica.drain()
        if streams:
            await self._let_clients_close()
        await super().shutdown([self._listener])
        await self.service.close()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn raises the signal again as it leaves, making a clean stop look like a failure."""
        with super().capture_signals():
            yield
            self._captured_signals.clear()

    async def _become_ready(self) -> None:
        try:
            await self.service.start()
        except Exception as error:
            self.ready.set_exception(error)
            self.should_exit = True
        else:
            log.info("ready", extra={"url": self.url, "workers": self.service.workers.count})
            self.ready.set_result(None)

    async def _let_clients_close(self) -> None:
        """Cutting a socket that has unread frames resets it, and the close code would be lost."""
        deadline = asyncio.get_running_loop().time() + _CLOSING_S
        while asyncio.get_running_loop().time() < deadline and any(
            isinstance(connection, SocketProtocol) for connection in self.server_state.connections
        ):
            await asyncio.sleep(0.02)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise OSError(f"cannot listen on {host}:{port}: {cause}; try another --port") from None
    # Plain asyncio turns on TCP_NODELAY only for sockets that name their protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, listener.detach())


def serve(settings: ServerSettings) -> None:
    """Serve until SIGTERM or SIGINT. Raises whatever kept the server from starting."""
    server = Server(settings)
    # Otherwise each full collection walks all that start-up made, and every stream pauses.
    server.ready.add_done_callback(lambda _: gc.freeze())
    server.run()
    if server.ready.done():
        server.ready.result()


@contextmanager
def running_server(settings: ServerSettings) -> Iterator[Server]:
    """A ready server on a thread. With `port=0`, its `url` has the port that was free."""
    server = Server(settings)
    try:
        server.start()
        yield server
    finally:
        server.stop()
