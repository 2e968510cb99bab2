"""Tracks that the caller places, and the full trackers that follow them."""

import pytest

import followspot
from followspot import MultiTracker, snapshot
from tests.multi.stage import BACKDROP, Actor, detect, film, ids_on, run
from tests.scenes import paste

WALKER = Actor((40, 80, 36, 48), (3, 0), looks=2)
OTHER = Actor((300, 160, 40, 40), (-2, 0), looks=5)
PAIR = [WALKER, OTHER]
FRAMES = film(PAIR, 30)


def marked(actors, frame, *arguments, **settings):
    tracks = MultiTracker(*arguments, **settings)
    assert [tracks.mark(frame, actor.box(0)) for actor in actors] == list(range(len(actors)))
    return tracks


def full_trackers(tracks):
    _, arrays = snapshot.unpack(tracks.snapshot())
    return [followspot.restore(arrays[key].tobytes()) for key in arrays if ".trackers." in key]


@pytest.mark.parametrize("slots", [0, 1, 4])
def test_marked_twins_cross_without_a_detector(slots):
    twins = [WALKER, Actor((220, 90, 36, 48), (-3, 0), WALKER.looks)]
    frames = film(twins, 60)
    tracks = marked(twins, frames[0], full_trackers=slots)
    for frame in frames[1:]:
        results = tracks.update(frame)
    assert ids_on(results, twins, 59) == [[0], [1]]
    assert len(full_trackers(tracks)) == min(slots, 2)


@pytest.mark.parametrize("slots", [0, 4])
def test_one_that_vanishes_does_not_take_its_twin_and_is_found_again(slots):
    twins = [Actor((100, 80, 36, 48), (0, 0), 2), Actor((146, 80, 36, 48), (0, 0), 2)]
    both, one = film(twins, 1)[0], film(twins[1:], 1)[0]
    tracks = marked(twins, both, full_trackers=slots, forget_after_frames=5)
    for frame in [both] * 5 + [one] * 20:
        results = tracks.update(frame)
        assert ids_on(results, twins, 0)[1] == [1]
    assert results[0].status != "tracking"
    for _ in range(10):
        results = tracks.update(both)
    assert ids_on(results, twins, 0) == [[0], [1]]


def test_a_marked_track_takes_detections_and_outlives_their_silence():
    tracks = marked([WALKER], FRAMES[0])
    assert tracks.match(FRAMES[0], detect(PAIR, 0), ["cat", "dog"]) == [0, 1]
    for frame in FRAMES[1:]:
        results = tracks.update(frame, [])
    assert list(results) == [0] and ids_on(results, [WALKER], 29) == [[0]]
    tracks.remove(0)
    assert tracks.results == {}


def test_a_mark_on_a_past_frame_catches_up_and_replaces_a_detected_track():
    tracks = MultiTracker()
    run(tracks, FRAMES[:9], PAIR)
    assert tracks.mark(FRAMES[2], WALKER.box(2), frames_ago=6, since=FRAMES[3:9]) == 2
    assert ids_on(tracks.results, PAIR, 8) == [[2], [1]]


def test_a_correction_keeps_the_id_and_the_velocity():
    tracks = marked([WALKER], FRAMES[0])
    for frame in FRAMES[1:15]:
        tracks.update(frame)
    assert tracks.mark(FRAMES[14], WALKER.box(14).xyxy, "xyxy", corrects=0) == 0
    assert tracks.results[0].box == pytest.approx(WALKER.box(14))
    assert tracks.results[0].velocity_xy == pytest.approx((90, 0), abs=30)


def test_an_adopted_tracker_goes_on():
    lone, tracks = followspot.create("walsa"), MultiTracker()
    lone.init(FRAMES[0], WALKER.box(0))
    tracks.update(FRAMES[0])
    assert tracks.adopt(lone) == 0
    for frame in FRAMES[1:10]:
        results = tracks.update(frame)
    assert ids_on(results, [WALKER], 9) == [[0]]
    assert [tracker.name for tracker in full_trackers(tracks)] == ["walsa"]


def test_the_named_tracker_follows_only_while_detections_are_rare():
    tracks = MultiTracker("fused", rigid=True)
    run(tracks, FRAMES[:15], PAIR, every=100)
    assert [tracker.settings.rigid for tracker in full_trackers(tracks)] == [True, True]
    history = run(tracks, FRAMES, PAIR, every=3, first=15)
    assert ids_on(history[-1], PAIR, 29) == [[0], [1]]
    assert full_trackers(tracks) == []


def test_a_full_tracker_follows_a_change_of_size():
    tracks, box = MultiTracker(), WALKER.box(20)
    tracks.mark(paste(BACKDROP, box), box)
    for _ in range(40):
        box = box.grown(1.012)
        results = tracks.update(paste(BACKDROP, box))
    assert results[0].box.iou(box) > 0.7
