"""Real programs for tests to run, on loopback."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from pathlib import Path

import pytest
import valkey

DOCKER = Path(__file__).parents[1] / "docker"
IN_CI = os.environ.get("CI") == "true"  # where what is missing fails a test, and does not skip it


def find_program(*names):
    """The first of these on PATH. A missing program skips the test, except in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if IN_CI else pytest.skip
    return give_up(f"{' or '.join(names)} is not on PATH")


def _listener(port):
    with suppress(OSError):
        return socket.create_server(("127.0.0.1", port))
    return None


def _own_ports():
    """Below those that the system gives out. Holding a block's first keeps other test runs off."""
    for first in range(20_000, 32_000, 500):
        if claim := _listener(first):
            with claim:
                for port in itertools.cycle(range(first + 1, first + 500)):
                    if probe := _listener(port):
                        probe.close()
                        yield port


_PORTS = _own_ports()


def free_port():
    """It stays free until it is used, and across a restart."""
    return next(_PORTS)


def on_its_own_thread(encode):
    """x265 leaves its thread's x87 registers full, and LAPACK then computes nonsense there."""

    @wraps(encode)
    def apart(*arguments, **options):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(encode, *arguments, **options).result()

    return apart


def wait_until(condition, timeout_s=60.0):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s: {condition}"
        time.sleep(0.02)
    return value


class Process:
    """A program that can be started again after it was stopped or killed."""

    def __init__(self, command, log, variables=None):
        self.command = [str(part) for part in command]
        self.log = log
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("FOLLOWSPOT_")}
        self.environment = inherited | (variables or {})
        self.child = None

    def launch(self):
        if self.child is None or self.child.poll() is not None:
            with self.log.open("ab") as log:
                self.child = subprocess.Popen(
                    self.command, env=self.environment, stdout=log, stderr=log
                )

    def start(self):
        self.launch()
        wait_until(lambda: self.child.poll() is not None or self.ready(), timeout_s=240)
        assert self.child.poll() is None, self.log.read_text()

    def send(self, number):
        self.child.send_signal(number)

    def stop(self, number=signal.SIGTERM):
        """Gives the exit status."""
        if self.child:
            self.send(number)
            return self.child.wait(60)
        return None


class Valkey(Process):
    """A store with the compose stack's settings, which keeps its data across a restart."""

    def __init__(self, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        program = find_program("valkey-server", "redis-server")
        place = ["--bind", "127.0.0.1", "--port", self.port, "--dir", folder]
        super().__init__([program, DOCKER / "valkey.conf", *place], folder / "valkey.log")

    def ready(self):
        try:
            with valkey.Valkey("127.0.0.1", self.port) as client:
                return client.ping()
        except valkey.ConnectionError:
            return False
