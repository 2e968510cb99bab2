"""The memory budget. benchmarks/service_budget.py measures what the processes really take."""

import asyncio
import socket as sockets
from contextlib import contextmanager

import cv2
import httpx
import numpy as np
import pytest
from websockets.frames import Frame, Opcode

from followspot_protocol import ProtocolError
from followspot_service.api.intake import PROGRESS_BYTES
from followspot_service.budget import Budget
from followspot_service.capacity import usable_memory_bytes
from tests.programs import wait_until
from tests.service.processes import change_settings
from tests.service.units import encode_units, framed
from tests.service.wire import (
    BOX,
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

MIB = 2**20
MESSAGES = list(map(raw, FRAMES[:6]))
CROWD = {"box": BOX, "tracker": TRACKER, "targets": [{"box": BOX}] * 6}


@pytest.fixture
def start_small(start_server, monkeypatch):
    """A server with this much beyond what it takes when idle. Only its estimates count."""
    monkeypatch.setattr("followspot_service.workers.pool._unforeseen_bytes", lambda _: 0)

    def start(room_bytes, **settings):
        server = start_server(workers=1, preload=[TRACKER], max_memory_bytes=2**32, **settings)
        server.service.budget.set_aside(2**32 - room_bytes)
        return server

    return start


def create_until_refused(server):
    remotes = []
    while (response := http.post(f"{server.url}/sessions", json=CROWD)).is_success:
        remotes.append(Remote(server, response.json()["id"]))
        assert len(remotes) < 20
    assert refusal(response) == (503, "over_capacity")
    return remotes


@contextmanager
def stalled_upload(server, size, path="/sessions"):
    with sockets.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n"
        connection.sendall(head.encode() + bytes(100))
        yield connection


def test_past_the_budget_new_work_is_refused_and_running_streams_go_on(start_small, monkeypatch):
    monkeypatch.setattr("followspot_service.ownership.replica._EVICT_AFTER_S", 600)
    server = start_small(100 * MIB)
    running = Remote.create(server)
    with running.stream() as socket:
        crowds = create_until_refused(server)
        assert len(crowds) >= 2
        while (added := socket.ask({"type": "add", "box": BOX}))["type"] == "ack":
            pass
        assert added["code"] == "over_capacity"
        assert refusal(http.get(f"{server.url}/vacancy")) == (503, "over_capacity")
        assert http.get(f"{server.url}/readyz").is_success
        assert boxes_of(socket.ask_each(MESSAGES)) == library_boxes(FRAMES[:6])
    assert all(crowd.post_frame(MESSAGES[0]).is_success for crowd in crowds)
    assert metric(server, "memory_bytes") < metric(server, "max_memory_bytes")
    http.delete(crowds[0].url)
    wait_until(lambda: http.get(f"{server.url}/vacancy").is_success)


def test_idle_sessions_move_out_to_the_store_to_make_room(valkey, start_small, monkeypatch):
    monkeypatch.setattr("followspot_service.ownership.replica._EVICT_AFTER_S", 0)
    server, crowds = start_small(100 * MIB, store=valkey.url), []
    for _ in range(8):
        crowds.append(Remote.create(server, **CROWD))
        crowds[-1].post_frame(MESSAGES[0]).raise_for_status()
    assert metric(server, "sessions") < 8 and metric(server, "sessions_evicted_total") > 0
    for crowd in crowds:
        assert boxes_of(crowd.post_frames(MESSAGES[1:2]), 6) == library_boxes(FRAMES[:2])[1:]


def test_sessions_parked_in_memory_count_and_can_be_deleted_when_it_is_full(
    start_small, monkeypatch
):
    monkeypatch.setattr("followspot_service.ownership.replica._EVICT_AFTER_S", 0)
    server, crowds = start_small(50 * MIB), []
    while (response := http.post(f"{server.url}/sessions", json=CROWD)).is_success:
        crowds.append(Remote(server, response.json()["id"]))
        crowds[-1].post_frame(MESSAGES[0]).raise_for_status()
        assert len(crowds) < 20
    assert refusal(response) == (503, "over_capacity") and metric(server, "sessions") == 0
    assert all(http.delete(crowd.url).status_code == 204 for crowd in crowds)
    assert server.service.replica.store.unloaded_bytes == 0


def test_stalled_uploads_leave_room_for_frames_and_time_out(start_small):
    server = start_small(200 * MIB, stall_timeout_s=600)
    remote, idle_bytes = Remote.create(server), metric(server, "memory_bytes")
    with stalled_upload(server, 25 * MIB) as first:
        wait_until(lambda: metric(server, "memory_bytes") > idle_bytes + 25 * MIB)
        with stalled_upload(server, 25 * MIB) as second:
            assert second.recv(12) == b"HTTP/1.1 503"
        assert remote.post_frame(MESSAGES[0]).is_success
        change_settings(server, stall_timeout_s=0.1)
        first.sendall(bytes(PROGRESS_BYTES))
        assert first.recv(12) == b"HTTP/1.1 408"
    wait_until(lambda: metric(server, "memory_bytes") < idle_bytes + 25 * MIB)
    with stalled_upload(server, 10**12, "/sessions/import") as hopeless:
        assert hopeless.recv(12) == b"HTTP/1.1 413"


def test_a_stalled_message_closes_its_socket_and_a_quiet_socket_stays(start_small):
    server = start_small(200 * MIB)
    first, second = Remote.create(server), Remote.create(server)
    change_settings(server, stall_timeout_s=0.5)
    with first.stream() as quiet, second.stream() as stalled:
        quiet.ask({"type": "state"})
        before = metric(server, "memory_bytes")
        stalled.connection.socket.sendall(
            Frame(Opcode.BINARY, bytes(9 * MIB)).serialize(mask=True)[:MIB]
        )
        assert stalled.close_code() == 1012
        wait_until(lambda: metric(server, "memory_bytes") < before + MIB)
        assert quiet.ask({"type": "state"})["connected"]


def test_a_message_that_finds_no_memory_asks_for_a_reconnect(start_small):
    remote = Remote.create(start_small(50 * MIB))
    with remote.stream() as socket:
        socket.send(bytes(30 * MIB))
        assert socket.close_code() == 1012
    assert remote.post_frame(MESSAGES[0]).json()["frame"] == 0


def test_a_frame_that_the_budget_cannot_decode_is_refused_from_its_header(start_small):
    picture = cv2.copyMakeBorder(FRAMES[0], 0, 3760, 0, 3680, cv2.BORDER_CONSTANT)
    remote = Remote.create(start_small(150 * MIB))
    refused = remote.post_frame(encode(picture))
    assert refusal(refused) == (413, "too_large") and "MAX_MEMORY" in refused.json()["message"]
    assert boxes_of(remote.post_frames([encode(picture, ".jpg")])) == [BOX]


def test_a_decoder_counts_against_the_memory_budget(start_small, monkeypatch):
    monkeypatch.setattr("followspot_service.ownership.replica._EVICT_AFTER_S", 600)
    server = start_small(400 * MIB)
    (large,) = framed(encode_units([cv2.resize(FRAMES[0], (1920, 1080))], preset="ultrafast"))
    *others, last = remotes = [Remote.create(server) for _ in range(16)]
    first, *_, refused = [remote.post_frame(large) for remote in remotes]
    assert first.is_success and refusal(refused) == (503, "over_capacity")
    assert metric(server, "memory_bytes") <= metric(server, "max_memory_bytes")
    for other in others:
        http.delete(other.url)
    assert last.post_frame(large).is_success


def test_histories_share_their_part_of_the_budget(start_small):
    server = start_small(80 * MIB)
    frame = raw(np.tile(FRAMES[0], (2, 2, 1)))
    first, second = Remote.create(server), Remote.create(server)
    for remote in (first, second):
        remote.post_frames([frame] * 15)
        assert 4 * MIB < metric(server, "history_bytes") <= 10 * MIB

    def second_keeps_a_frame():
        number = second.post_frame(frame).json()["frame"]
        return http.put(
            f"{second.url}/targets/0/box", json={"box": BOX, "frame": number}
        ).is_success

    wait_until(second_keeps_a_frame)


def test_work_waits_its_turn_for_memory_and_only_a_save_may_pass_the_budget():
    async def scenario():
        budget, peaks = Budget(1000, 0, lambda: 0), []

        async def work(size, essential=False):
            with budget.scratch() as scratch:
                await budget.borrow(scratch, size, essential=essential)
                peaks.append(budget.used_bytes)
                await asyncio.sleep(0)

        await asyncio.gather(*(work(400) for _ in range(5)), work(1200, essential=True))
        with pytest.raises(ProtocolError, match="more than the server can give"):
            await work(1200)
        return peaks, budget.used_bytes

    peaks, left = asyncio.run(scenario())
    assert (max(peaks[:5]), peaks[5], left) == (800, 1200, 0)


@pytest.mark.parametrize(
    ("name", "text", "limited"),
    [
        ("memory.max", "1000000\n", True),
        ("memory.max", "max\n", False),
        ("memory/memory.limit_in_bytes", "1000000\n", True),
        ("memory/memory.limit_in_bytes", "9223372036854771712\n", False),
    ],
)
def test_the_default_budget_respects_a_containers_limit(tmp_path, name, text, limited):
    unlimited = usable_memory_bytes(tmp_path)
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text(text)
    assert usable_memory_bytes(tmp_path) == (1_000_000 if limited else unlimited)


def test_a_caller_who_stops_reading_an_export_does_not_hold_it(start_small):
    server = start_small(1000 * MIB, checkpoint_interval_s=600)
    remote = Remote.create(server, targets=[{"box": BOX}] * 63)
    remote.post_frame(MESSAGES[0])
    idle_bytes = metric(server, "memory_bytes")
    change_settings(server, stall_timeout_s=0.1)
    with http.stream("GET", f"{remote.url}/export") as response:
        wait_until(lambda: metric(server, "memory_bytes") < idle_bytes + MIB)
        with pytest.raises(httpx.TransportError):
            response.read()
