import asyncio

import numpy as np
import pytest

from followspot_client import SessionGoneError, connect, open_source, watch, watch_async
from tests.client.media import BOX, encoded, write_camera_video
from tests.client.relay import Relay
from tests.scenes import moving_target

FRAMES, _ = moving_target(10)


def test_a_watcher_gets_results_changes_and_every_kind_of_picture(server, tmp_path):
    video = list(open_source(write_camera_video(tmp_path / "a.mp4", FRAMES)))
    frames = [*video[:3], FRAMES[3], encoded(FRAMES[4], ".png"), FRAMES[5][..., 1]]
    with connect(server.url, BOX, tracker="walsa") as session:
        updates = watch(session.watch_link, frames=True)
        assert next(updates).reply.id == session.watch_id
        results = list(session.track(frames))
        session.label("car")
    *shown, labelled = updates
    assert [update.reply for update in shown] == [result.reply for result in results]
    assert (labelled.reply.target.label, labelled.frame, labelled.targets) == ("car", None, [])
    for update, result in zip(shown, results, strict=True):
        assert np.array_equal(update.picture.pixels, result.source.pixels)


def test_a_watcher_reconnects_and_is_told_what_it_missed(server):
    with Relay(server.port) as relay, connect(server.url, BOX, tracker="walsa") as session:
        updates = watch(relay.url, session.id)
        next(updates)
        session.update(FRAMES[0])
        assert next(updates).targets[0].box == BOX
        relay.disturb("cut")
        list(session.track(FRAMES[1:4]))
        skipped, state = next(updates), next(updates)
        session.update(FRAMES[4])
        assert (skipped.skipped, skipped.frame, state.reply.next_frame) == (True, 3, 4)
        assert next(updates).frame == 4
        updates.close()


def test_a_mistake_is_told_at_once(server):
    async def first(*arguments):
        return await anext(watch_async(*arguments))

    with pytest.raises(SessionGoneError):
        asyncio.run(first(server.url, "no-such-session"))
    with pytest.raises(ValueError, match="link"):
        asyncio.run(first(server.url))
