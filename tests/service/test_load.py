"""Live mode, back-pressure and fairness. Workers are held up by events, not by the clock."""

import threading

import pytest

from followspot import Frame
from followspot_protocol import FrameHeader
from followspot_service.api.backlog import Backlog
from followspot_service.capacity import usable_cores
from followspot_service.sessions.reports import Summary, Tally
from followspot_service.workers.balance import moves
from followspot_service.workers.messages import Request
from followspot_service.workers.scheduler import Scheduler
from tests.programs import wait_until
from tests.service.offline import new_session, take
from tests.service.processes import workers_held_up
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


def until_read(socket):
    """The server reads in order, so a pong means that it has all that was sent before."""
    for _ in range(2):
        assert socket.connection.ping().wait(60)


def test_live_mode_tracks_the_newest_frame_and_tells_the_tracker_the_gap(start_server):
    server = start_server(workers=1)
    frames = [frame[:140, :120, 1] for frame in FRAMES]  # together they fit any socket's buffer
    with Remote.create(server).stream("live") as socket:
        first = socket.ask(raw(frames[0]))
        with workers_held_up(server):
            for message in [raw(frames[1]), b"never decoded", raw(frames[3])]:
                socket.send(message)
            socket.send({"type": "label", "label": "car"})
            socket.send(raw(frames[4]))
            until_read(socket)
        replies = [socket.receive() for _ in range(5)]
        corrected = socket.ask({"type": "correct", "box": BOX, "frame": 1})
    assert [reply["type"] for reply in replies] == ["skipped"] * 3 + ["ack", "result"]
    assert [reply.get("frame") for reply in replies] == [1, 2, 3, None, 4]
    expected = library_boxes([frames[0], Frame(frames[4], skipped_before=3)])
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
    backlog = Backlog(2**23)
    for number in range(30):
        backlog.add(FrameHeader(frame=number).pack() + bytes(2**23))
        assert not backlog.is_full
    assert [frame.dropped for frame in backlog.begin_batch()] == [False] + [True] * 28 + [False]
    backlog.end_batch(30)
    assert (bool(backlog), backlog.size_bytes) == (False, 0)


@pytest.mark.parametrize("mode", ["lossless", "live"])
def test_a_client_that_never_reads_is_held_back_and_can_be_taken_over(start_server, mode):
    server, targets = start_server(), [{"box": BOX, "label": "x" * 200}] * 40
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
            is_stuck = (one._paused and not one._writable.is_set() for one in list(server._sockets))
            return any(is_stuck) or len(sent) >= 5000

        thread = threading.Thread(target=flood)
        thread.start()
        wait_until(stalled)
        assert len(sent) < 5000
        with remote.stream() as fresh:
            assert fresh.ask({"type": "state"})["connected"]
        deaf.connection.socket.shutdown(2)
    thread.join()


class Rig:
    """A scheduler whose orders are lists of step lengths, on a clock that only they move."""

    def __init__(self, monkeypatch):
        self.now_s, self.done = 0.0, []
        monkeypatch.setattr("followspot_service.workers.scheduler.perf_counter", lambda: self.now_s)
        self.scheduler = Scheduler(self, lambda message: self.done.append(message.key))

    def perform(self, key, steps_s):
        for step_s in steps_s:
            yield
            self.now_s += step_s

    def summary(self, key):
        return Summary()

    def take_tally(self):
        return Tally.empty()

    def run(self, **orders):
        """Until the last of these is done. Gives all that were done meanwhile."""
        self.done.clear()
        for key, steps_s in orders.items():
            self.scheduler.receive(Request(key, steps_s, self.now_s))
        while key not in self.done:
            self.scheduler.run_slice()
        return self.done


def test_a_heavy_session_cannot_starve_a_light_one(monkeypatch):
    rig = Rig(monkeypatch)
    assert rig.run(heavy=[0.003] * 1000, light=[0.001]) == ["light"]
    for _ in range(20):
        assert rig.run(light=[0.001]) == ["light"]
    assert rig.now_s < 0.1


def test_whoever_used_the_least_time_goes_first(monkeypatch):
    rig = Rig(monkeypatch)
    rig.run(c=[0.003], a=[0.001], b=[0.002])
    assert rig.run(b=[0], a=[0], c=[0]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("first", "second", "moved"),
    [
        ([1, 1], [], 1),
        ([1] * 5, [1], 2),
        ([0.1] * 9, [0.1], 2),
        ([1, 1], [0.97], 0),
        ([1], [], 0),
        ([0.2, 0.2], [], 0),
        ([1, 0, 0], [0], 0),
    ],
)
def test_sessions_move_only_where_that_evens_the_load(first, second, moved):
    demands = {"first": dict(enumerate(first)), "second": dict(enumerate(second, 100))}
    assert [worker for _, worker in moves(demands)] == ["second"] * moved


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
