"""Two replicas on one real Valkey. tests/cluster adds the proxy, and kills processes."""

import asyncio
import json
import lzma
import signal
import socket as sockets
import threading
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from valkey import Valkey

from followspot import Box
from followspot_service.stores import open_store
from tests.programs import wait_until
from tests.service.processes import workers_held_up, workers_of
from tests.service.wire import (
    BOX,
    BOXES,
    FRAMES,
    TRACKER,
    Remote,
    boxes_of,
    encode,
    http,
    library_boxes,
    metric,
    raw,
    refusal,
)

MESSAGES = [raw(frame, frame=number) for number, frame in enumerate(FRAMES[:12])]


@pytest.fixture
def start_replica(valkey, start_server, monkeypatch):
    # A loaded machine must not make a living owner look dead.
    monkeypatch.setattr("followspot_service.ownership.replica._HANDOVER_S", 30)
    defaults = {"store": valkey.url, "checkpoint_interval_s": 600, "lease_s": 60}
    return lambda **settings: start_server(**defaults | settings)


def steal(valkey, remote):
    """Take the lease as a replica does when the owner seems dead, and then die too."""

    async def scenario():
        store = open_store(valkey.url, 0.001)
        await store.acquire(remote.id, "thief", force=True)
        await store.close()

    asyncio.run(scenario())


def test_any_replica_takes_any_call(start_replica):
    one, two = start_replica(), start_replica()
    here = Remote.create(one)
    there = here.through(two)
    with here.stream() as socket:
        replies = socket.ask_each(MESSAGES[:3]) + there.post_frames(MESSAGES[3:5])
        ack = http.put(f"{there.url}/targets/0/label", json={"label": "car"}).json()
        replies += socket.ask_each(MESSAGES[5:])
        assert (ack["stored_frame"], replies[-1]["targets"][0]["label"]) == (4, "car")
        assert there.state()["stream_url"].startswith(f"ws://127.0.0.1:{two.port}/")
        assert refusal(there.post_frame(b"bad")) == (422, "bad_frame")
        assert http.get(f"{there.url}/export").content.startswith(b"FSSN")
        assert http.delete(there.url).status_code == 204
        assert socket.close_code() == 4404
    assert boxes_of(replies) == library_boxes(FRAMES[:12])


def test_a_stream_moves_with_all_its_frames(start_replica):
    here = Remote.create(start_replica())
    with here.stream() as first:
        replies = first.ask_each(MESSAGES[:5])
        with here.through(start_replica()).stream() as second:
            assert second.ask(MESSAGES[4]) == replies[4]
            assert first.close_code() == 4409
            replies += second.ask_each(MESSAGES[5:])
    assert boxes_of(replies) == library_boxes(FRAMES[:12])


def test_a_stopping_replica_saves_before_it_closes(start_replica):
    one, two = start_replica(), start_replica()
    remote = Remote.create(one)
    with remote.stream() as socket:
        assert socket.ask_each(MESSAGES[:5])[-1]["stored_frame"] == 0
        one.should_exit = True
        assert socket.close_code() == 1012
        assert remote.through(two).state()["next_frame"] == 5


def test_a_fenced_owner_overwrites_nothing_and_a_resend_gets_the_same_boxes(valkey, start_replica):
    one, two = start_replica(), start_replica()
    remote = Remote.create(one)
    with remote.stream() as socket:
        before = socket.ask_each(MESSAGES[:4])
        socket.ask({"type": "label", "label": "stored"})
        socket.ask_each(MESSAGES[4:7])
        steal(valkey, remote)
        socket.send({"type": "label", "label": "too late"})
        assert socket.close_code() == 1012
    with remote.through(two).stream() as socket:
        assert socket.ask({"type": "state"})["next_frame"] == 4
        replies = socket.ask_each(MESSAGES)
    assert replies[:4] == before and replies[-1]["targets"][0]["label"] == "stored"
    assert boxes_of(replies) == library_boxes(FRAMES[:12])


@pytest.mark.parametrize("setting", [{"checkpoint_frames": 3}, {"checkpoint_interval_s": 0.1}])
def test_what_is_reported_as_stored_survives(valkey, start_replica, setting):
    remote = Remote.create(start_replica(**setting))
    remote.post_frames(MESSAGES[:4])
    wait_until(lambda: remote.state()["stored_frame"] == 3)
    steal(valkey, remote)
    replies = remote.through(start_replica()).post_frames(map(raw, FRAMES[4:12]))
    assert boxes_of(replies) == library_boxes(FRAMES[:12])[4:]


@pytest.mark.parametrize("numbered", [False, True], ids=["REST", "live"])
def test_a_box_that_had_its_frame_is_not_placed_again_after_a_crash(
    valkey, start_replica, numbered
):
    messages = MESSAGES if numbered else list(map(raw, FRAMES[:12]))
    remote = Remote.create(start_replica(), box=[250, 20, 40, 40], tracker="fused")
    remote.post_frames(messages[:2])
    http.put(f"{remote.url}/targets/0/box", json={"box": BOXES[2]}).raise_for_status()
    remote.post_frames(messages[2:9])
    steal(valkey, remote)
    replies = remote.through(start_replica()).post_frames(messages[9:])
    assert [reply["frame"] for reply in replies] == [9, 10, 11]
    assert Box(*boxes_of(replies)[-1]).iou(BOXES[11]) > 0.8


def test_a_box_whose_frame_may_have_died_with_its_replica_goes_on_no_other(valkey, start_replica):
    one, two = start_replica(), start_replica()
    resent, moved_on = remotes = [Remote.create(one).through(two) for _ in range(2)]
    for remote in remotes:
        steal(valkey, remote)
    assert boxes_of(resent.post_frames(MESSAGES[:1])) == [BOX]
    for reply in moved_on.post_frames(MESSAGES[5:7]):
        assert reply["code"] == "bad_box" and "was for frame 0" in reply["message"]
    http.put(f"{moved_on.url}/targets/0/box", json={"box": BOXES[7]}).raise_for_status()
    assert boxes_of(moved_on.post_frames(MESSAGES[7:8])) == [list(BOXES[7])]


def test_a_box_given_between_two_crashes_goes_on_the_next_posted_frame(valkey, start_replica):
    one, two = start_replica(), start_replica()
    remote = Remote.create(one)
    remote.post_frames(map(raw, FRAMES[:5]))
    steal(valkey, remote)
    http.put(f"{remote.through(two).url}/targets/0/box", json={"box": BOXES[5]}).raise_for_status()
    steal(valkey, remote)
    (reply,) = remote.through(start_replica()).post_frames([raw(FRAMES[5])])
    assert (reply["frame"], boxes_of([reply])) == (5, [list(BOXES[5])])


@contextmanager
def given_up_call(server, remote, method, path, body):
    """Hangs up at the end, and waits until the server knows."""
    with sockets.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        head = f"{method} /sessions/{remote.id}/{path} HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Content-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        yield
        connection.shutdown(sockets.SHUT_WR)
        assert connection.recv(1) == b""


@contextmanager
def without_a_worker(server):
    """As while a dead one is replaced. Gives a semaphore that counts the sessions that wait."""
    pool, waiting, back = server.service.pool, threading.Semaphore(0), threading.Event()
    new_session = pool.new_session

    async def delayed():
        waiting.release()
        while not back.is_set():
            await asyncio.sleep(0.01)
        return await new_session()

    pool.new_session = delayed
    try:
        yield waiting
    finally:
        back.set()


def test_a_call_that_was_given_up_does_not_undo_later_ones(valkey, start_replica):
    """A proxy cuts the calls of a replica that has no worker, and callers go on elsewhere."""
    slow, other = start_replica(), start_replica()
    calls = {
        Remote.create(slow): ("PUT", "targets/0/box", json.dumps({"box": BOXES[1]}).encode()),
        Remote.create(slow): ("POST", "frames", raw(FRAMES[1])),
        Remote.create(slow): ("DELETE", "targets/0", b""),
    }
    for remote in calls:
        remote.post_frame(raw(FRAMES[0]))
    with without_a_worker(slow) as waiting:
        workers_of(slow)[0].kill()
        wait_until(lambda: metric(slow, "sessions") == 0)
        for remote, call in calls.items():
            with given_up_call(slow, remote, *call):
                assert waiting.acquire(timeout=60)
            steal(valkey, remote)
            remote.through(other).post_frames(map(raw, FRAMES[1:3]))
    wait_until(lambda: not slow.http.server_state.tasks)
    for remote in calls:
        replies = remote.through(other).post_frames(map(raw, FRAMES[3:5]))
        assert boxes_of(replies) == library_boxes(FRAMES[:5])[3:]


def test_a_call_that_was_given_up_before_its_turn_is_dropped(start_server):
    server = start_server()
    remote = Remote.create(server)
    held = server.service.replica.held[remote.id]
    with remote.stream() as socket:
        with workers_held_up(server):
            socket.send(MESSAGES[0])
            wait_until(held.turn.locked)
            with given_up_call(server, remote, "DELETE", "targets/0", b""):
                wait_until(lambda: held.turn._waiters)
        replies = [socket.receive(), socket.ask(MESSAGES[1])]
    assert boxes_of(replies) == library_boxes(FRAMES[:2])


def test_a_stream_that_waited_for_a_worker_does_not_end_its_successor(valkey, start_replica):
    slow, other = start_replica(), start_replica()
    remote = Remote.create(other)
    with ExitStack() as streams:
        with without_a_worker(slow) as waiting:
            old = streams.enter_context(remote.through(slow).stream())
            old.send(raw(FRAMES[9]))
            assert waiting.acquire(timeout=60)
            steal(valkey, remote)
            new = streams.enter_context(remote.stream())
            replies = new.ask_each(MESSAGES[:2])
        assert old.close_code() == 1012
        replies += new.ask_each(MESSAGES[2:4])
    assert boxes_of(replies) == library_boxes(FRAMES[:4])


def test_streams_carry_on_while_the_store_is_away(valkey, start_replica):
    one = start_replica(checkpoint_interval_s=0.1, lease_s=0.3)
    remote = Remote.create(one)
    with remote.stream() as socket:
        replies = socket.ask_each(MESSAGES[:3])
        valkey.stop(signal.SIGKILL)
        replies += socket.ask_each(MESSAGES[3:6])
        new = http.post(f"{one.url}/sessions", json={"box": BOX, "tracker": TRACKER})
        assert refusal(new) == (503, "store_unavailable") and "Retry-After" in new.headers
        assert socket.ask({"type": "remove", "target": 0})["code"] == "store_unavailable"
        wait_until(lambda: metric(one, "checkpoint_failures_total") > 1)
    with remote.stream() as socket:
        replies += socket.ask_each(MESSAGES[6:])
        assert (replies[-1]["stored_frame"] or 0) <= 2
        valkey.start()
        wait_until(lambda: remote.state()["stored_frame"] == 11)
        assert remote.through(start_replica()).state()["next_frame"] == 12
    assert boxes_of(replies) == library_boxes(FRAMES[:12])


@pytest.fixture
def admin(valkey):
    with Valkey("127.0.0.1", valkey.port) as client:
        yield client


def test_a_correction_after_a_handover_says_that_it_could_not_catch_up(start_replica):
    here = Remote.create(start_replica())
    image = b64encode(encode(FRAMES[3])).decode()
    command = {"type": "correct", "box": BOXES[3], "frame": 3, "image": image}
    with here.stream() as socket:
        socket.ask_each(MESSAGES[:8])
        assert socket.ask(command)["caught_up"]
    with here.through(start_replica()).stream() as socket:
        behind = socket.ask(command)
        socket.ask_each(MESSAGES[8:])
        jumped = socket.ask(command)
        assert socket.ask({"type": "correct", "box": BOXES[8], "frame": 8})["caught_up"]
    assert (behind["caught_up"], behind["target"]["status"]) == (False, "lost")
    assert not jumped["caught_up"] and Box(*jumped["target"]["box"]).iou(BOXES[11]) > 0.5


def test_a_change_writes_only_itself(admin, start_replica):
    def written_by(method, path, **fields):
        before = admin.info("stats")["total_net_input_bytes"]
        http.request(method, f"{remote.url}/targets{path}", json=fields).raise_for_status()
        return admin.info("stats")["total_net_input_bytes"] - before

    remote = Remote.create(start_replica(), targets=[{"box": BOX}] * 7)
    replies = remote.post_frames(MESSAGES[:1])
    one_target = len(http.get(f"{remote.url}/export").content) / 8
    assert written_by("PUT", "/3/label", label="car") < one_target / 10
    assert written_by("DELETE", "/4") < one_target / 10
    assert 0.9 < written_by("POST", "", box=BOX, frame=0) / one_target < 1.1
    assert admin.hlen(f"followspot:parts:{remote.id}") == 8 + 1
    with remote.through(start_replica()).stream() as socket:
        replies += socket.ask_each(MESSAGES[1:3])
    assert boxes_of(replies, 7) == library_boxes(FRAMES[:3])
    assert [target["id"] for target in replies[-1]["targets"]] == [0, 1, 2, 3, 5, 6, 7, 8]


def test_a_full_store_refuses_only_new_sessions(admin, start_replica):
    one, two = start_replica(lease_s=0.3), start_replica()
    running, parked = Remote.create(one), Remote.create(one)
    admin.config_set("maxmemory", 1)
    new = http.post(f"{one.url}/sessions", json={"box": BOX, "tracker": TRACKER})
    assert refusal(new) == (503, "over_capacity") and "full" in new.json()["message"]
    with running.stream() as socket:
        replies = socket.ask_each(MESSAGES[:3])
        assert socket.ask({"type": "label", "label": "car"})["stored_frame"] == 2
        replies += running.through(two).post_frames([MESSAGES[3]])
        assert http.get(f"{running.through(two).url}/export").is_success
    with running.through(two).stream() as socket:
        replies += socket.ask_each(MESSAGES[4:])
    assert boxes_of(replies) == library_boxes(FRAMES[:12])
    assert http.delete(parked.url).status_code == 204


@pytest.mark.parametrize("noticed_by", ["a renewal", "a change"])
def test_an_owner_stores_its_session_again_in_a_store_that_lost_it(
    valkey, admin, start_replica, noticed_by
):
    one = start_replica(lease_s=0.3 if noticed_by == "a renewal" else 60)
    remote = Remote.create(one)
    with remote.stream() as socket:
        replies = socket.ask_each(MESSAGES[:4])
        socket.ask({"type": "label", "label": "first"})
        admin.flushall()
        if noticed_by == "a change":
            assert socket.ask({"type": "label", "label": "second"})["type"] == "ack"
        wait_until(lambda: admin.exists(f"followspot:data:{remote.id}"))
        assert socket.ask(MESSAGES[4])["type"] == "result"
        steal(valkey, remote)
    replies += remote.through(start_replica()).post_frames(MESSAGES[4:])
    assert boxes_of(replies) == library_boxes(FRAMES[:12])


def test_a_session_that_was_stored_in_format_1_goes_on(admin, start_replica):
    sample = Path(__file__).parent / "samples" / "format-1-tracking.session.xz"
    data = lzma.decompress(sample.read_bytes())
    admin.set("followspot:data:old", data, ex=600)
    lease = {"token": 3, "owner": "", "leased_until": 0, "version": 9}
    admin.hset("followspot:lease:old", mapping=lease)
    first, second = start_replica(), start_replica()
    imported = http.post(f"{first.url}/sessions/import", content=data).json()
    with Remote(first, "old").stream() as socket:
        assert socket.ask(MESSAGES[0])["targets"][0]["box"] == BOX
        assert socket.ask({"type": "add", "box": BOX, "request_id": "r1"})["target"]["id"] == 1
        socket.ask({"type": "label", "label": "renamed"})
    for session_id, label in [("old", "renamed"), (imported["id"], "first")]:
        with Remote(second, session_id).stream() as socket:
            replies = socket.ask_each(MESSAGES[4:8])
        assert [target["label"] for target in replies[-1]["targets"]] == [label, "waiting"]
        assert Box(*boxes_of(replies, 0)[-1]).iou(BOXES[7]) > 0.8
        assert boxes_of(replies, 1) == library_boxes(FRAMES[4:8], BOXES[4], "asla", seed=3)
