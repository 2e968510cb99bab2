"""Runs the service, with uvicorn for HTTP, on a thread of its own."""

import asyncio
import gc
import logging
import signal
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast

import uvicorn

from followspot_service.api.app import create_app
from followspot_service.api.socket_protocol import SocketProtocol
from followspot_service.logs import configure_logging
from followspot_service.service import Service
from followspot_service.settings import ServerSettings

log = logging.getLogger(__name__)

_CLOSING_S = 2.0
_POLL_S = 0.05
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, n)]


class Server:
    """Binds its port when made.

    Attributes:
        ready: done once the server takes work; holds the exception if it could not start.
        should_exit: set it, from any thread, to have the server stop.
    """

    def __init__(self, settings: ServerSettings) -> None:
        configure_logging(settings.log_level, settings.log_format)
        self._listener = _listen(settings.host, settings.port)
        self.port: int = self._listener.getsockname()[1]
        host = _WILDCARDS.get(settings.host, settings.host)
        self.url = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        self.ready: Future[None] = Future()
        self.should_exit = False
        self._fault: Exception | None = None
        self.service = Service(settings)
        self._sockets: set[SocketProtocol] = set()
        config = uvicorn.Config(
            create_app(self.service),
            ws=cast(Any, partial(SocketProtocol, settings, self.service.budget, self._sockets)),
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            forwarded_allow_ips=settings.trusted_proxies,
            timeout_graceful_shutdown=int(_CLOSING_S),
        )
        # Off the main thread uvicorn leaves signals alone, so sessions are saved before it stops.
        self.http = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._run_loop, name="followspot", daemon=True)

    def start(self) -> None:
        """Serve, and return once ready."""
        self._thread.start()
        self.ready.result()

    def stop(self) -> None:
        self.should_exit = True
        self._thread.join()

    def run(self) -> None:
        """Serve until a signal. Raises whatever kept the server from starting."""

        def ask_to_stop(*_: object) -> None:
            self.should_exit = True

        numbers = _SIGNALS if threading.current_thread() is threading.main_thread() else []
        handlers = {number: signal.signal(number, ask_to_stop) for number in numbers}
        try:
            self._thread.start()
            while self._thread.is_alive():
                self._thread.join(10 * _POLL_S)  # on Windows, a signal interrupts no wait
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        if self._fault:
            raise self._fault

    def _run_loop(self) -> None:
        try:
            with asyncio.Runner(loop_factory=self.http.config.get_loop_factory()) as runner:
                runner.run(self._serve())
        except Exception as error:
            self._fault = error
        finally:
            self.ready.cancel()

    async def _serve(self) -> None:
        serving = asyncio.create_task(self.http.serve([self._listener]))
        starting = asyncio.create_task(self._become_ready())
        try:
            while not (self.should_exit or serving.done()):
                await asyncio.sleep(_POLL_S)
            log.info("stopping")
            starting.cancel()
            await asyncio.wait([starting])
            await self.service.replica.drain()
            self.service.stopping.set()
            await self._close_sockets()
            self.http.should_exit = True
            await serving
        finally:
            await self.service.close()

    async def _become_ready(self) -> None:
        try:
            await self.service.start()
        except Exception as error:
            self.ready.set_exception(error)
            self._fault, self.should_exit = error, True
        else:
            log.info("ready", extra={"url": self.url, "workers": self.service.pool.count})
            self.ready.set_result(None)

    async def _close_sockets(self) -> None:
        """Cutting a socket that has unread frames resets it, and the close code would be lost."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_S):
                while self._sockets:
                    await asyncio.sleep(_POLL_S / 5)
        for open_socket in list(self._sockets):
            open_socket.abort()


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


@contextmanager
def running_server(settings: ServerSettings) -> Iterator[Server]:
    """A ready server on a thread. With `port=0`, its `url` has the port that was free."""
    server = Server(settings)
    try:
        server.start()
        yield server
    finally:
        server.stop()
