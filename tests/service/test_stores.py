"""One suite for both stores. Valkey is a real one."""

import asyncio
import signal

import pytest

from followspot_protocol import ProtocolError
from followspot_service.sessions.reports import Saved
from followspot_service.stores import open_store
from followspot_service.stores.base import Renewal, StoreAway

LONG_S, SHORT_S = 600, 0.02


@pytest.fixture(params=["memory", "valkey"])
def url(request):
    return "memory" if request.param == "memory" else request.getfixturevalue("valkey").url


def whole(record, **parts):
    return Saved(
        memoryview(record), {name: part and memoryview(part) for name, part in parts.items()}
    )


async def record_of(store, grant):
    return (await store.read(grant)).record


def on_each_store(lease_s=LONG_S):
    def decorate(scenario):
        async def run(url):
            store = open_store(url, lease_s)
            try:
                await scenario(store, await store.create("s", "a", whole(b"first"), LONG_S, 2))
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
    assert (
        await store.save(lease, 1, whole(b"\x00\xff second"), LONG_S, release=True) is Renewal.KEPT
    )
    grant = await store.acquire("s", "b")
    assert await record_of(store, grant) == b"\x00\xff second" and grant.lease.token > lease.token


@on_each_store()
async def test_a_former_owner_is_fenced_off(store, lease):
    grant = await store.acquire("s", "b", force=True)
    assert await store.save(lease, 9, whole(b"stale"), LONG_S) is Renewal.LOST
    assert not await store.delete(lease)
    assert await store.renew([lease, grant.lease], LONG_S) == [Renewal.LOST, Renewal.KEPT]
    again = await store.acquire("s", "a", force=True)
    assert await record_of(store, again) == b"first"
    assert await store.save(lease, 9, whole(b"stale"), LONG_S) is Renewal.LOST


@on_each_store(lease_s=SHORT_S)
async def test_a_lapsed_lease_is_regained_unless_another_took_it(store, lease):
    await asyncio.sleep(2 * SHORT_S)
    assert await store.renew([lease], LONG_S) == [Renewal.KEPT]
    await asyncio.sleep(2 * SHORT_S)
    assert await record_of(store, await store.acquire("s", "b")) == b"first"
    assert await store.renew([lease], LONG_S) == [Renewal.LOST]


@on_each_store()
async def test_a_late_save_does_not_undo_a_newer_one(store, lease):
    assert await store.save(lease, 2, whole(b"newer"), LONG_S) is Renewal.KEPT
    assert await store.save(lease, 1, whole(b"older"), LONG_S) is Renewal.KEPT
    assert await record_of(store, await store.acquire("s", "a")) == b"newer"


@on_each_store()
async def test_a_save_keeps_unchanged_parts_and_drops_unnamed_ones(store, lease):
    await store.save(lease, 1, whole(b"1", a=b"old", b=b"kept", c=b"gone"), LONG_S)
    await store.save(lease, 2, whole(b"2", a=b"new", b=None), LONG_S, base_version=1)
    assert await store.save(lease, 3, whole(b"3", c=None), LONG_S) is Renewal.NEEDS_SAVE
    grant = await store.acquire("s", "a")
    assert await store.read(grant) == whole(b"2", a=b"new", b=b"kept")
    assert (grant.size_bytes, await store.read(grant._replace(lease=lease))) == (8, None)


@on_each_store()
async def test_an_abandoned_session_is_free_at_once_and_known_for_an_orphan(store, lease):
    await store.abandon(lease)
    grant = await store.acquire("s", "b")
    assert grant.orphaned
    await store.save(grant.lease, 1, whole(b"last"), LONG_S, release=True)
    assert not (await store.acquire("s", "a")).orphaned


@on_each_store()
async def test_a_former_owner_does_not_bring_a_deleted_session_back(store, lease):
    assert await store.delete((await store.acquire("s", "b", force=True)).lease)
    assert await store.renew([lease], LONG_S) == [Renewal.LOST]
    assert await refusal(store.acquire("s", "a")) == "session_not_found"


@on_each_store()
async def test_a_released_lease_is_void(store, lease):
    await store.save(lease, 1, whole(b"last"), LONG_S, release=True)
    assert await store.renew([lease], LONG_S) == [Renewal.LOST]


@on_each_store()
async def test_expired_deleted_and_unknown_sessions_are_told_apart(store, lease):
    other = await store.create("t", "a", whole(b"-"), LONG_S, 2)
    assert await refusal(store.create("u", "a", whole(b"-"), LONG_S, 2)) == "over_capacity"
    assert sorted(await store.session_ids()) == ["s", "t"]
    await store.save(lease, 1, whole(b"-"), SHORT_S, release=True)
    assert await store.delete(other)
    await asyncio.sleep(2 * SHORT_S)
    assert await refusal(store.acquire("s", "b")) == "session_expired"
    assert await refusal(store.acquire("t", "b")) == "session_not_found"
    assert await store.session_ids() == []
    await store.create("u", "a", whole(b"-"), LONG_S, 1)


@on_each_store()
async def test_an_owner_that_was_cut_off_for_long_saves_again(store, lease):
    await store.renew([lease], SHORT_S)
    await asyncio.sleep(2 * SHORT_S)
    assert await store.renew([lease], LONG_S) == [Renewal.NEEDS_SAVE]
    assert await store.save(lease, 1, whole(b"again"), LONG_S) is Renewal.KEPT
    assert await record_of(store, await store.acquire("s", "a")) == b"again"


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
        first = await store.create("s", "a", whole(b"first"), LONG_S, 2)
        second = (await store.acquire("s", "b", force=True)).lease
        await store.save(second, 1, whole(b"second"), LONG_S)
        valkey.stop(signal.SIGKILL)
        with pytest.raises(StoreAway):
            await store.renew([second], LONG_S)
        valkey.start()
        assert await store.renew([first, second], LONG_S) == [Renewal.LOST, Renewal.KEPT]
        assert await record_of(store, await store.acquire("s", "b")) == b"second"
        await store.close()

    asyncio.run(scenario())


def test_a_call_to_valkey_ends_whenever_it_is_cancelled(valkey):
    """On Python 3.11 the client's own time-out swallows a cancellation that meets a write's end."""

    async def scenario():
        store = open_store(valkey.url, LONG_S)
        for turns in range(1, 8):
            await store.count()
            call = asyncio.create_task(store.count())
            for _ in range(turns):
                await asyncio.sleep(0)
            was_running = call.cancel()
            await asyncio.wait([call])
            assert call.cancelled() == was_running
        await store.close()

    asyncio.run(scenario())
