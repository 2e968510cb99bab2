import asyncio

import numpy as np
import pytest

from followspot import MultiTracker
from followspot_client import AsyncSession, BadBoxError, connect, watch
from tests.client.relay import Relay
from tests.multi.stage import Actor, detect, film, run

PAIR = [Actor((40, 80, 36, 48), (3, 0), looks=2), Actor((320, 160, 40, 40), (4, 0), looks=5)]
FRAMES = film(PAIR, 30)


def every_fifth(frame):
    return None if frame.index % 5 else np.array([(*row, 3) for row in detect(PAIR, frame.index)])


def check(results):
    boxes = [{target.id: target.box for target in result.targets} for result in results]
    expected = run(MultiTracker(), FRAMES, PAIR)
    assert boxes == [{key: result.box for key, result in one.items()} for one in expected]
    assert [key for result in results for key in result.ended] == [1]
    assert (results[0].matches.ids, results[1].matches) == ([0, 1], None)
    assert results[-1].targets[0].label == "3"


def test_track_with_a_detector_gives_the_librarys_tracks_and_a_watcher_sees_them(server):
    with connect(server.url, joint=True) as session:
        updates = watch(session.watch_link)
        next(updates)
        check(list(session.track(FRAMES, every_fifth)))
        told = [next(updates) for _ in range(36)]
    assert [one.reply.begun for one in told if one.reply.type == "matches"] == [[0, 1]] + [[]] * 5
    assert [one.frame for one in told if one.frame is not None] == list(range(30))
    updates.close()


def test_the_async_session_does_too(server):
    async def main():
        async with AsyncSession(server.url) as session:
            return [result async for result in session.track(FRAMES, every_fifth)]

    check(asyncio.run(main()))


def test_dropped_connections_repeat_no_detections(server):
    with Relay(server.port) as relay, connect(relay.url, joint=True) as session:
        results = []
        for result in session.track(FRAMES, every_fifth):
            results.append(result)
            if result.frame in (4, 12):
                relay.disturb("cut")
        assert session.reconnects
    check(results)


def test_late_detections_and_mistakes(server):
    with connect(server.url, joint=True) as session:
        first, *_ = session.track(FRAMES[:5])
        for rows in ([(1, 2, 3)], (60, 80, 40, 48), [(60, 80, -40, 48)]):
            with pytest.raises(BadBoxError):
                session.match(rows)
        reply = session.match(detect(PAIR, 0), frame=first)
        assert reply.ids == [0, 1]
        assert reply.targets[0].box == pytest.approx(PAIR[0].box(4), abs=3)
        assert session.update(FRAMES[5], detections=detect(PAIR, 5)).matches.ids == [0, 1]


def test_a_bad_frame_with_detections_spoils_nothing_else(server):
    with connect(server.url, joint=True) as session:
        frames = [b"\xff\xd8\xffcut short", *FRAMES[:2]]
        results = list(session.track(frames, lambda _: detect(PAIR, 0)))
    assert [(bool(one.error), len(one.targets)) for one in results] == [
        (True, 0),
        *[(False, 2)] * 2,
    ]
