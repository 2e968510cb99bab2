"""In a worker: reads requests between slices of work, for as long as the front lives."""

import gc
import os
import select
import socket
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

from followspot_service.capacity import return_free_memory
from followspot_service.logs import configure_logging
from followspot_service.sessions.session import Surroundings
from followspot_service.workers.channel import Unpacker, pack
from followspot_service.workers.host import Host
from followspot_service.workers.messages import Ask, Done, Launch, ReturnMemory
from followspot_service.workers.scheduler import Scheduler

_POLL_S = 0.5


def work(launch: Launch) -> None:
    """Ends by raising `ConnectionError`."""
    configure_logging(launch.log_level, launch.log_format)
    threading.Thread(target=_end_with, args=[launch.front_pid], daemon=True).start()
    front = socket.create_connection(("127.0.0.1", launch.port))
    front.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    front.sendall(launch.token)

    def send(message: Ask | Done) -> None:
        for piece in pack(message):
            front.sendall(piece)

    scheduler = Scheduler(Host(Surroundings(launch.weights, launch.limits), launch.preload), send)

    def receive(message: Any) -> None:
        return_free_memory() if isinstance(message, ReturnMemory) else scheduler.receive(message)

    unpacker = Unpacker(receive)

    def take_turn() -> None:
        while not scheduler.has_work or select.select([front], [], [], 0)[0]:
            if not (count := front.recv_into(unpacker.space)):
                raise ConnectionResetError
            unpacker.filled(count)
        scheduler.run_slice()

    take_turn()
    # That was the warm-up. Otherwise each full collection walks all it made, and streams pause.
    gc.collect()
    gc.freeze()
    return_free_memory()
    while True:
        take_turn()


def _end_with(front_pid: int) -> None:
    """The socket tells of the front's end only between steps, and compiling takes a minute."""
    with suppress(psutil.NoSuchProcess):
        front = psutil.Process(front_pid)
        while front.is_running():
            time.sleep(_POLL_S)
    os._exit(0)
