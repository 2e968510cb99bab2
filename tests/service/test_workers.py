"""Worker processes: their sessions, their deaths, and their end."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from followspot_service.workers.channel import Unpacker, pack
from tests.programs import wait_until
from tests.service.processes import worker_of, workers_of
from tests.service.wire import BOX, FRAMES, Remote, boxes_of, library_boxes, metric, raw

MESSAGES = [raw(frame, frame=number) for number, frame in enumerate(FRAMES)]
UNGUARDED_PROGRAM = """
import sys
from followspot_service import ServerSettings, running_server

with running_server(ServerSettings(port=0, workers=2, preload=[], weights=None)) as server:
    print("serving", flush=True)
    sys.stdin.read()
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_large_frame_crosses_as_it_is_in_pieces_of_any_size():
    frame, received = memoryview(MESSAGES[0]), []
    message = {"frame": frame, "small": memoryview(b"ab"), "empty": memoryview(b"")}
    head, raw_piece = pack(message)
    assert len(head) < 200 and raw_piece.obj is not None and len(raw_piece) == len(frame)
    unpacker, stream = Unpacker(received.append), (head + bytes(raw_piece)) * 2
    while stream:
        count = min(len(unpacker.space), 7001)
        unpacker.space[:count], stream = stream[:count], stream[count:]
        unpacker.filled(count)
    assert received == [message] * 2


def test_sessions_spread_and_their_metrics_add_up(start_server):
    server = start_server(workers=2)
    remotes = [Remote.create(server) for _ in range(4)]
    assert {worker_of(server, remote) for remote in remotes} == set(workers_of(server))
    for remote in remotes:
        assert boxes_of(remote.post_frames(MESSAGES[:5])) == library_boxes(FRAMES[:5])
    assert metric(server, 'frames_total{outcome="tracked"}') == 20
    assert metric(server, "frame_seconds_count") == 20
    assert (metric(server, "targets"), metric(server, "workers")) == (4, 2)
    assert metric(server, "history_bytes") == 20 * FRAMES[0].nbytes


def test_a_dead_workers_sessions_resume_and_the_others_notice_nothing(start_server):
    server = start_server(workers=2, checkpoint_interval_s=600)
    struck, spared = Remote.create(server), Remote.create(server)
    with struck.stream() as first, spared.stream() as other:
        replies, others = first.ask_each(MESSAGES[:4]), other.ask_each(MESSAGES[:8])
        stored_frame = first.ask({"type": "label", "label": "kept"})["stored_frame"]
        first.ask_each(MESSAGES[4:8])
        worker_of(server, struck).kill()
        assert first.close_code() == 1012
        with struck.stream() as second:
            replies += second.ask_each(MESSAGES[stored_frame + 1 :])
        others += other.ask_each(MESSAGES[8:])
    assert boxes_of(replies) == boxes_of(others) == library_boxes(FRAMES)
    assert replies[-1]["targets"][0]["label"] == "kept"
    wait_until(lambda: metric(server, "workers") == 2)
    assert metric(server, "workers_lost_total") == 1
    assert metric(server, 'frames_total{outcome="tracked"}') == 2 * len(FRAMES) + 4


def test_a_frame_that_keeps_killing_workers_is_refused_and_the_stream_goes_on(start_server):
    server = start_server(workers=2)
    remote = Remote.create(server)
    for _ in range(3):
        with remote.stream() as socket:
            socket.ask(MESSAGES[0])
            socket.ask({"type": "label", "label": "stored"})
            held, worker = server.service.replica.held[remote.id], worker_of(server, remote)
            worker.suspend()
            socket.send(MESSAGES[1])
            wait_until(lambda held=held: held.remote.awaits_worker)
            worker.kill()
            assert socket.close_code() == 1012
    with remote.stream() as socket:
        refused, tracked = socket.ask_each(MESSAGES[1:3])
    assert (refused["frame"], refused["code"]) == (1, "bad_frame")
    assert "crashes" in refused["message"] and tracked["targets"][0]["status"] == "tracking"


def test_a_call_outlives_the_only_worker_even_if_that_freezes(start_server, monkeypatch):
    server = start_server(workers=1)
    remote = Remote.create(server)
    replies = remote.post_frames(MESSAGES[:1])
    (frozen,) = workers_of(server)
    monkeypatch.setattr("followspot_service.workers.pool._FROZEN_WATCHES", 4)
    frozen.suspend()
    replies += remote.post_frames(MESSAGES[1:4])
    assert boxes_of(replies) == library_boxes(FRAMES[:4]) and has_ended(frozen)


def test_streams_move_to_an_idle_worker_with_their_recent_frames(start_server):
    server = start_server(workers=2)
    # With so many targets it is the worker that is busy, however slow the senders are.
    pair = [Remote.create(server, targets=[{"box": BOX}] * 15) for _ in range(3)][::2]
    assert len({worker_of(server, remote) for remote in pair}) == 1
    moved = threading.Event()

    def stream(remote):
        frames, replies = [], []
        with remote.stream() as socket:
            while not moved.is_set():
                frames.append(FRAMES[abs(len(frames) % 40 - 20)])
                replies.append(socket.ask(raw(frames[-1])))
            ack = socket.ask({"type": "correct", "box": BOX, "frame": max(len(frames) - 140, 0)})
        return frames, replies, ack

    with ThreadPoolExecutor(2) as pool:
        runs = pool.map(stream, pair)
        try:
            wait_until(lambda: metric(server, "sessions_moved_total"))
        finally:
            moved.set()
    assert len({worker_of(server, remote) for remote in pair}) == 2
    for frames, replies, ack in runs:
        assert boxes_of(replies) == library_boxes(frames) and ack["caught_up"]


@pytest.mark.parametrize("killed", [False, True], ids=["stopped", "killed"])
def test_no_worker_outlives_a_program_which_needs_no_main_guard(tmp_path, killed):
    (script := tmp_path / "program.py").write_text(UNGUARDED_PROGRAM)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script], **pipes) as program:
        assert program.stdout.readline().strip() == b"serving"
        workers = psutil.Process(program.pid).children(recursive=True)
        assert len(workers) >= 2
        program.kill() if killed else program.stdin.close()
        assert program.stdout.read() == b""
    wait_until(lambda: all(map(has_ended, workers)))


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
def test_a_signal_to_every_process_leaves_the_workers_for_the_front_to_stop(server):
    remote = Remote.create(server)
    with remote.stream() as socket:
        socket.ask(MESSAGES[0])
        for number in (signal.SIGINT, signal.SIGTERM):
            worker_of(server, remote).send_signal(number)
        assert socket.ask(MESSAGES[1])["type"] == "result"
