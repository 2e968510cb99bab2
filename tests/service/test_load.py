"""Live mode, back-pressure and fairness. Workers are held up by events, not by the clock."""

import asyncio
import threading
import time
from contextlib import contextmanager

import pytest

from followspot import Frame
from followspot_protocol import FrameHeader
from followspot_service.sessions.backlog import Backlog
from followspot_service.workers import Share, Workers, in_one_step, usable_cores
from tests.programs import wait_until
from tests.service.offline import finish, new_session, take
from tests.service.wire import (
    BOX,
    FRAMES,
    TRACKER,
    Remote,
    boxes_of,
    http,
    library_boxes,
    metric,
    raw,
    refusal,
)


@contextmanager
def worker_held_up(server):
    entered, released = threading.Event(), threading.Event()

    async def hold():
        await server.service.workers.run(in_one_step(lambda: entered.set() or released.wait()))

    thread = threading.Thread(target=asyncio.run, args=[hold()])
    thread.start()
    entered.wait()
    try:
        yield
    finally:
        released.set()
        thread.join()


def until_read(socket):
    """The server reads in order, so a pong means that it has all that was sent before."""
    for _ in range(2):
        assert socket.connection.ping().wait(60)


def test_live_mode_tracks_the_newest_frame_and_tells_the_tracker_the_gap(start_server):
    server = start_server(workers=1)
    with Remote.create(server).stream("live") as socket:
        first = socket.ask(raw(FRAMES[0]))
        with worker_held_up(server):
            for message in [raw(FRAMES[1]), b"never decoded", raw(FRAMES[3])]:
                socket.send(message)
            socket.send({"type": "label", "label": "car"})
            socket.send(raw(FRAMES[4]))
            until_read(socket)
        replies = [socket.receive() for _ in range(5)]
        corrected = socket.ask({"type": "correct", "box": BOX, "frame": 1})
    assert [reply["type"] for reply in replies] == ["skipped"] * 3 + ["ack", "result"]
    assert [reply.get("frame") for reply in replies] == [1, 2, 3, None, 4]
    expected = library_boxes([FRAMES[0], Frame(FRAMES[4], skipped_before=3)])
    assert boxes_of([first, replies[-1]]) == expected
    assert corrected["type"] == "ack"
    assert metric(server, 'frames_total{outcome="skipped"}') == 3


def test_live_mode_does_not_skip_the_frame_that_a_box_belongs_to():
    session = new_session()
    kinds = [take(session, raw(frame), stale=True)["type"] for frame in FRAMES[:2]]
    assert kinds == ["result", "skipped"]


def test_a_box_that_never_fits_does_not_stop_live_mode_from_skipping():
    session = new_session(box=[900, 900, 40, 40])
    kinds = [take(session, raw(frame), stale=True)["type"] for frame in FRAMES[:2]]
    assert kinds == ["error", "skipped"]


def test_a_backlog_of_large_frames_keeps_only_their_headers():
    backlog, session = Backlog(2**23), new_session()
    take(session, raw(FRAMES[0]))
    assert all(backlog.add(FrameHeader(frame=n).pack() + bytes(2**23)) for n in range(1, 30))
    assert backlog.add(raw(FRAMES[1], frame=30))
    answers = finish(backlog.take_frames(session))
    assert ["skipped" in answer.text for answer in answers] == [True] * 29 + [False]
    assert session.history.size_bytes < 3 * 2**23


@pytest.mark.parametrize("mode", ["lossless", "live"])
def test_a_client_that_never_reads_is_held_back_and_can_be_taken_over(server, mode):
    targets = [{"box": BOX, "label": "x" * 200}] * 40
    remote = Remote.create(server, targets=targets)
    command = '{"type": "state"}' + " " * 20_000
    with remote.stream(mode, max_queue=1) as deaf:
        sent = []

        def flood():
            with pytest.raises(Exception, match=r"close|sent"):
                while True:
                    deaf.send(command)
                    sent.append(True)

        def stalled():
            before = len(sent)
            time.sleep(0.3)
            return len(sent) == before or before > 5000

        thread = threading.Thread(target=flood)
        thread.start()
        wait_until(stalled)
        assert len(sent) < 5000
        with remote.stream() as fresh:
            assert fresh.ask({"type": "state"})["connected"]
        deaf.connection.socket.shutdown(2)
    thread.join()


def test_a_heavy_session_cannot_starve_a_light_one():
    async def scenario():
        workers, done = Workers(1), threading.Event()

        def heavy():
            while not done.wait(0.001):
                yield

        hog = workers.run(heavy(), Share())
        light = Share()
        answers = [await workers.run(in_one_step(abs, -n), light) for n in range(20)]
        done.set()
        await hog
        workers.stop()
        return answers

    assert asyncio.run(asyncio.wait_for(scenario(), 60)) == list(range(20))


def test_whoever_used_the_least_time_goes_first():
    async def scenario():
        workers, gate, order = Workers(1), threading.Event(), []
        jobs = [workers.run(in_one_step(gate.wait))]
        jobs += [workers.run(in_one_step(order.append, s), Share(s)) for s in (3.0, 1.0, 2.0)]
        gate.set()
        await asyncio.gather(*jobs)
        workers.stop()
        return order

    assert asyncio.run(scenario()) == [1.0, 2.0, 3.0]


def test_a_busy_server_refuses_new_sessions_and_serves_the_running_ones(start_server):
    server = start_server(max_wait_ms=1e-6)
    with Remote.create(server).stream("live") as socket:

        def refused():
            assert socket.ask_each([raw(FRAMES[0])] * 10)[-1]["type"] == "result"
            response = http.post(f"{server.url}/sessions", json={"box": BOX, "tracker": TRACKER})
            return response.status_code != 201 and refusal(response)

        assert wait_until(refused) == (503, "over_capacity")
    wait_until(lambda: metric(server, "load") < 1)
    Remote.create(server)


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_the_pool_respects_a_containers_quota(tmp_path, files, limited):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (1 if limited else unlimited)
