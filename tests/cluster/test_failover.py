"""Whatever happens to the stack, each frame gets one result: that of an undisturbed run."""

import signal
from contextlib import contextmanager

import pytest

from tests.cluster.feeds import Feed, streaming
from tests.cluster.stack import http
from tests.programs import wait_until

# Enough for a checkpoint to have been made, and for frames after it that are not stored yet.
FRAMES_BEFORE = 75
FRAMES_AFTER = 20


@pytest.fixture
def feeds():
    return [Feed("fused", 0), Feed("walsa", 1), Feed("fused", 2)]


@contextmanager
def unharmed(stack, feeds):
    with streaming(stack.url, feeds) as advance:
        advance(FRAMES_BEFORE)
        yield advance
        advance(FRAMES_AFTER)
    for feed in feeds:
        assert [frame for frame, _ in feed.answers] == list(range(feed.sent))
        assert all(len(targets) == 1 for _, targets in feed.answers)
        assert feed.answers == feed.undisturbed_answers(stack.url)


def reconnects(feeds):
    return [feed.session.reconnects for feed in feeds]


def new_session(url):
    return http.post(f"{url}/sessions", json={"box": [60, 80, 40, 48]})


def test_rolling_restart(stack, feeds):
    with unharmed(stack, feeds) as advance:
        for replica in stack.replicas:
            assert replica.stop() == 0
            advance(FRAMES_AFTER)
            stack.heal()
    assert all(reconnects(feeds))


def test_owner_killed(stack, feeds):
    with unharmed(stack, feeds):
        stack.busiest().stop(signal.SIGKILL)
    assert any(reconnects(feeds))


def test_owner_frozen_then_woken(stack, feeds):
    with unharmed(stack, feeds) as advance:
        frozen = stack.busiest()
        frozen.send(signal.SIGSTOP)
        advance(FRAMES_BEFORE)
        frozen.send(signal.SIGCONT)
        wait_until(lambda: frozen.stream_count() == 0)
        # Resuming from the store shows that the woken owner has written nothing over it.
        stack.heal()
        stack.busiest().stop(signal.SIGKILL)
    assert max(reconnects(feeds)) >= 2


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_valkey_restart(stack, feeds, how):
    with unharmed(stack, feeds) as advance:
        stack.store.stop(how)
        advance(FRAMES_AFTER)
        refusal = new_session(stack.url)
        assert (refusal.status_code, refusal.json()["code"]) == (503, "store_unavailable")
        stack.store.start()
        wait_until(lambda: new_session(stack.url).is_success)
        advance(FRAMES_BEFORE)
        assert not any(reconnects(feeds))
        stack.busiest().stop(signal.SIGKILL)
    assert any(reconnects(feeds))
