"""One suite for both stores. Valkey is a real one."""

import asyncio
import signal

import pytest

from followspot_protocol import ProtocolError
from followspot_service.stores import open_store
from followspot_service.stores.base import Renewal, StoreAway

LONG_S, SHORT_S = 600, 0.02


@pytest.fixture(params=["memory", "valkey"])
def url(request):
    return "memory" if request.param == "memory" else request.getfixturevalue("valkey").url


def on_each_store(lease_s=LONG_S):
    def decorate(scenario):
        async def run(url):
            store = open_store(url, lease_s)
            try:
                await scenario(store, await store.create("s", "a", b"first", LONG_S, 2))
            finally:
                await store.close()

        return lambda url: asyncio.run(run(url))

    return decorate


async def refusal(call):
    with pytest.raises(ProtocolError) as refused:
        await call
    return refused.value.code


@on_each_store()
async def test_a_running_lease_keeps_others_out(store, lease):
    assert await store.acquire("s", "b") == "a"
    assert await store.save(lease, 1, b"\x00\xff second", LONG_S, release=True)
    grant = await store.acquire("s", "b")
    assert grant.data == b"\x00\xff second" and grant.lease.token > lease.token


@on_each_store()
async def test_a_former_owner_is_fenced_off(store, lease):
    grant = await store.acquire("s", "b", force=True)
    assert not await store.save(lease, 9, b"stale", LONG_S)
    assert not await store.delete(lease)
    assert await store.renew([lease, grant.lease], LONG_S) == [Renewal.LOST, Renewal.KEPT]
    again = await store.acquire("s", "a", force=True)
    assert again.data == b"first"
    assert not await store.save(lease, 9, b"stale", LONG_S)


@on_each_store(lease_s=SHORT_S)
async def test_a_lapsed_lease_is_regained_unless_another_took_it(store, lease):
    await asyncio.sleep(2 * SHORT_S)
    assert await store.renew([lease], LONG_S) == [Renewal.KEPT]
    await asyncio.sleep(2 * SHORT_S)
    assert (await store.acquire("s", "b")).data == b"first"
    assert await store.renew([lease], LONG_S) == [Renewal.LOST]


@on_each_store()
async def test_a_late_save_does_not_undo_a_newer_one(store, lease):
    assert await store.save(lease, 2, b"newer", LONG_S)
    assert await store.save(lease, 1, b"older", LONG_S)
    assert (await store.acquire("s", "a")).data == b"newer"


@on_each_store()
async def test_a_released_lease_is_void(store, lease):
    await store.save(lease, 1, b"last", LONG_S, release=True)
    assert await store.renew([lease], LONG_S) == [Renewal.LOST]


@on_each_store()
async def test_expired_deleted_and_unknown_sessions_are_told_apart(store, lease):
    other = await store.create("t", "a", b"", LONG_S, 2)
    assert await refusal(store.create("u", "a", b"", LONG_S, 2)) == "over_capacity"
    assert sorted(await store.session_ids()) == ["s", "t"]
    await store.save(lease, 1, b"", SHORT_S, release=True)
    assert await store.delete(other)
    await asyncio.sleep(2 * SHORT_S)
    assert await refusal(store.acquire("s", "b")) == "session_expired"
    assert await refusal(store.acquire("t", "b")) == "session_not_found"
    assert await store.session_ids() == []
    await store.create("u", "a", b"", LONG_S, 1)


@on_each_store()
async def test_an_owner_that_was_cut_off_for_long_saves_again(store, lease):
    await store.renew([lease], SHORT_S)
    await asyncio.sleep(2 * SHORT_S)
    assert await store.renew([lease], LONG_S) == [Renewal.NEEDS_SAVE]
    assert await store.save(lease, 1, b"again", LONG_S)
    assert (await store.acquire("s", "a")).data == b"again"


@on_each_store()
async def test_replicas_ask_each_other(store, lease):
    async def reverse(question):
        return question[::-1]

    await store.listen("a", reverse)
    assert await store.ask("a", b"x y\n") == b"\ny x"
    assert await store.ask("a", b"1" + bytes(2**21)) == bytes(2**21) + b"1"
    assert await store.ask("nobody", b"") is None


def test_a_restart_rolls_back_neither_data_nor_a_token(valkey):
    async def scenario():
        store = open_store(valkey.url, LONG_S)
        first = await store.create("s", "a", b"first", LONG_S, 2)
        second = (await store.acquire("s", "b", force=True)).lease
        await store.save(second, 1, b"second", LONG_S)
        valkey.stop(signal.SIGKILL)
        with pytest.raises(StoreAway):
            await store.renew([second], LONG_S)
        valkey.start()
        assert await store.renew([first, second], LONG_S) == [Renewal.LOST, Renewal.KEPT]
        assert (await store.acquire("s", "b")).data == b"second"
        await store.close()

    asyncio.run(scenario())
