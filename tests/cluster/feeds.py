"""Cameras that stream a generated clip in lossless mode for as long as they are left to."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import cv2

from followspot_client import connect
from tests.programs import wait_until
from tests.scenes import moving_target

RATE_HZ = 30


class Feed:
    """Attributes:
    answers: each result's frame number and targets, in the order that they came.
    answered_at: when each came, by `time.monotonic`.
    """

    def __init__(self, tracker, seed, size_wh=(320, 240)):
        frames, boxes = moving_target(40, size_wh, start=(60 + 9 * seed, 80, 40, 48))
        there = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames]
        self.jpegs = there + there[-2:0:-1]
        self.options = {"box": boxes[0], "tracker": tracker, "seed": seed, "mode": "lossless"}
        self.answers, self.answered_at = [], []
        self.session = None

    def stream(self, url, stop):
        def paced():
            for jpeg in itertools.cycle(self.jpegs):
                if stop.wait(1 / RATE_HZ):
                    return
                self.sent += 1
                yield jpeg

        self.sent = 0
        with connect(url, **self.options) as self.session:
            for result in self.session.track(paced()):
                self.answers.append((result.frame, result.targets))
                self.answered_at.append(time.monotonic())

    def undisturbed_answers(self, url):
        """For as many frames as `stream` sent."""
        frames = itertools.islice(itertools.cycle(self.jpegs), self.sent)
        with connect(url, **self.options) as session:
            return [(result.frame, result.targets) for result in session.track(frames)]


@contextmanager
def streaming(url, feeds):
    """Gives `advance(count)`, which returns once every feed has that many more answers."""
    stop = threading.Event()
    with ThreadPoolExecutor(len(feeds)) as pool:
        runs = [pool.submit(feed.stream, url, stop) for feed in feeds]

        def advance(count):
            goals = [(feed, len(feed.answers) + count) for feed in feeds]

            def reached():
                for run in runs:
                    if run.done():
                        run.result()
                return all(len(feed.answers) >= goal for feed, goal in goals)

            wait_until(reached, timeout_s=90)

        try:
            yield advance
        finally:
            stop.set()
        for run in runs:
            run.result()
