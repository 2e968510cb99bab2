"""Real programs for tests to run, on loopback."""

import os
import shutil
import socket
import subprocess
import time

import pytest


def find_program(*names):
    """The first of these on PATH. A missing program skips the test, except in CI."""
    for name in names:
        if path := shutil.which(name):
            return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{' or '.join(names)} is not on PATH")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_s=60.0):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s: {condition}"
        time.sleep(0.02)
    return value


class Valkey:
    """A store that keeps its data across `stop` and `start`."""

    def __init__(self, folder):
        self._program, self._folder = find_program("valkey-server", "redis-server"), folder
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --appendfsync always"
        command = [self._program, *options.split(), "--save", "", "--dir", self._folder]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "the store did not start"
        try:
            with socket.create_connection(("127.0.0.1", self.port)) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith(b"+PONG")
        except OSError:
            return False
