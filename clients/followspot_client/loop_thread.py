"""An event loop on a thread of its own, for plain code to wait on."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from followspot_client.errors import FollowspotError

try:  # a relay spends much of its time in the loop
    from uvloop import new_event_loop
except ImportError:  # as on Windows
    from asyncio import new_event_loop  # type: ignore[assignment]

T = TypeVar("T")


class LoopThread:
    def __init__(self) -> None:
        self.stopped = False
        self._stopping = threading.Lock()
        started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

        async def serve() -> None:
            stop = asyncio.Event()
            started.set_result((asyncio.get_running_loop(), stop))
            await stop.wait()

        def run() -> None:
            with asyncio.Runner(loop_factory=new_event_loop) as runner:
                runner.run(serve())

        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()
        self._loop, self._stop = started.result()

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        with self._stopping:
            if self.stopped:
                work.close()
                raise FollowspotError("the session is closed")
            outcome = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return outcome.result()
        finally:
            outcome.cancel()  # after Ctrl-C

    def stop(self) -> None:
        """Cancels whatever still runs."""
        with self._stopping:
            self.stopped = True
            self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
