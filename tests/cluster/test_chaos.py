"""Workers and replicas are killed at random, among frames, corrections and live streams."""

import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import cv2
import httpx
import psutil
import pytest

from followspot_client import connect
from followspot_protocol import parse_reply
from tests.cluster.stack import Replica, http
from tests.programs import free_port, wait_until
from tests.scenes import moving_target

FRAMES, BOXES = moving_target(41)
FILES = [cv2.imencode(".png", frame)[1].tobytes() for frame in FRAMES]
OPTIONS = {"box": list(BOXES[0]), "tracker": "walsa"}
KILLS, FRAMES_BETWEEN = 8, 25


class RestSession:
    """Numbers no frames and resends none. It tries a failed call again, and knows of no crash.

    So a frame whose answer was lost may be taken twice. The box is then in its first reply.
    """

    def __init__(self, url):
        self.url = f"{url}/sessions"
        self.url += "/" + self._call("POST", "", json=OPTIONS).id
        self.numbers, self._box_frame = [], None

    def update(self, image):
        reply = self._call("POST", "/frames", content=image)
        self.numbers.append(reply.frame)
        if self._box_frame not in (None, reply.frame):
            reply = self._call("POST", f"/frames?frame={self._box_frame}", content=image)
        assert not reply.faults, "an acknowledged box was lost"
        self._box_frame = None
        return reply

    def correct(self, box):
        self._box_frame = self._call("PUT", "/targets/0/box", json={"box": box}).next_frame

    def label(self, label):
        self._call("PUT", "/targets/0/label", json={"label": label})

    def _call(self, method, path, **body):
        def answer():
            with suppress(httpx.TransportError):
                response = http.request(method, self.url + path, **body)
                return response.status_code not in (502, 503, 504) and response
            return None

        return parse_reply(wait_until(answer, 120).raise_for_status().content)


@contextmanager
def rest_session(url):
    yield (session := RestSession(url))
    assert session.numbers == sorted(set(session.numbers))


def play(open_session, seed, results, goes_on):
    """Each correction has a box of its own, which a tracker gives back only on its first frame."""
    chance, label, given = random.Random(seed), None, []
    with open_session() as session:
        while goes_on():
            index, draw, waiting = 40 - abs(len(results) % 80 - 40), chance.random(), None
            if draw < 0.12:
                waiting = tuple(side + chance.random() for side in BOXES[index])
                session.correct(waiting)
            elif draw < 0.16:
                session.label(label := f"after {len(results)}")
            results.append(session.update(FILES[index]).targets)
            if waiting:
                assert results[-1][0].box == waiting, "an acknowledged box missed its frame"
                given.append(waiting)
            for target in results[-1]:
                assert target.label == label, "an acknowledged label was lost"
                placed_again = target.box in given and target.score == 1 and not waiting
                assert not placed_again, "a box landed on another frame"


def survive(url, kill):
    stream = partial(connect, url, **OPTIONS, reconnect_timeout_s=120)
    openers = [partial(stream, mode="lossless"), partial(stream, mode="live")]
    openers.append(partial(rest_session, url))
    chance, stop, results = random.Random(0), threading.Event(), [[] for _ in openers]
    with ThreadPoolExecutor(len(openers)) as pool:
        runs = [
            pool.submit(play, opener, seed, results[seed], lambda: not stop.is_set())
            for seed, opener in enumerate(openers)
        ]

        def advance():
            goals = [len(one) + chance.randrange(1, FRAMES_BETWEEN) for one in results]
            wait_until(
                lambda: (
                    any(run.done() for run in runs)
                    or all(len(one) >= goal for one, goal in zip(results, goals, strict=True))
                ),
                timeout_s=120,
            )

        try:
            for _ in range(KILLS):
                advance()
                kill(chance)
            advance()
        finally:
            stop.set()
    for run in runs:
        run.result()
    undisturbed = []
    play(openers[0], 0, undisturbed, lambda: len(undisturbed) < len(results[0]))
    assert results[0] == undisturbed


def kill_a_worker(replica, chance):
    wait_until(lambda: replica.metric("workers") == replica.workers)
    workers = psutil.Process(replica.child.pid).children()
    lost = replica.metric("workers_lost_total")
    chance.choice(workers).kill()
    wait_until(lambda: replica.metric("workers_lost_total") > lost)


@pytest.mark.timeout(600)
def test_one_server_with_sessions_in_memory(tmp_path):
    server = Replica(tmp_path, "127.0.0.1", free_port(), "memory", ["walsa"], workers=2)
    server.start()
    try:
        survive(server.url, partial(kill_a_worker, server))
    finally:
        server.stop()


@pytest.mark.timeout(600)
def test_replicas_behind_the_proxy(stack):
    def kill(chance):
        stack.heal()
        if chance.random() < 0.5:
            stack.busiest().stop(signal.SIGKILL)
        else:
            kill_a_worker(stack.busiest(), chance)

    survive(stack.url, kill)
