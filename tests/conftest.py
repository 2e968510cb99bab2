"""Real servers on free loopback ports."""

from contextlib import ExitStack

import pytest

from tests.programs import Valkey, free_port


def _running_server(**settings):
    from followspot_service import ServerSettings, running_server

    # A busy test machine must not count as an overloaded server.
    defaults = {"preload": [], "log_level": "warning", "max_wait_ms": 60_000}
    defaults |= {"port": free_port(), "workers": 1, "weights": None}
    return running_server(ServerSettings(**defaults | settings))


@pytest.fixture(scope="session")
def server():
    """One server with sessions in memory, shared by all tests."""
    # A client takes a first frame that waits for a compiler for a dropped connection.
    with _running_server(preload=["fused", "walsa"]) as running:
        yield running


@pytest.fixture
def start_server():
    """Starts servers with the given settings, and stops them after the test."""
    with ExitStack() as servers:
        yield lambda **settings: servers.enter_context(_running_server(**settings))


@pytest.fixture
def valkey(tmp_path):
    """Name it before `start_server`, so that it outlives the servers that use it."""
    store = Valkey(tmp_path)
    store.start()
    yield store
    store.stop()
