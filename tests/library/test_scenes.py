import gc
import sys
import tracemalloc

import numpy as np
import pytest
from scipy.stats import theilslopes

import followspot
from followspot import Box
from tests.scenes import backdrop, paste

honest_trackers = pytest.mark.parametrize("name", ["fused", "walsa", "wdd"])
BACKGROUND = backdrop((640, 480))
START = Box(100, 200, 44, 52)
MAX_LEAKED_BYTES = 50


def settled(name, background=BACKGROUND):
    """A tracker that has followed the target for a while, and the target's last box."""
    tracker = followspot.create(name)
    tracker.init(paste(background, START), START)
    for step in range(1, 31):
        result = tracker.update(paste(background, START.moved(step, 0)))
    assert result.status == "tracking"
    return tracker, START.moved(30, 0)


@honest_trackers
@pytest.mark.parametrize("covered", [False, True])
def test_a_missing_target_is_reported_within_five_frames(name, covered):
    tracker, box = settled(name)
    frame = paste(BACKGROUND, box.grown(1.6), seed=9) if covered else BACKGROUND
    statuses = [tracker.update(frame).status for _ in range(20)]
    assert "tracking" not in statuses[4:]


@honest_trackers
def test_a_target_that_walks_out_is_reported_within_five_frames(name):
    tracker, box = settled(name)
    while box.x + box.w > 0:
        box = box.moved(-4, 0)
        tracker.update(paste(BACKGROUND, box))
    assert "tracking" not in [tracker.update(BACKGROUND).status for _ in range(20)][4:]


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_it_is_found_again_elsewhere_and_larger(seed):
    tracker = followspot.create()
    tracker.init(paste(BACKGROUND, START, seed), START)
    for step in range(20):
        tracker.update(paste(BACKGROUND, START.moved(step, 0), seed))
    away = [tracker.update(BACKGROUND) for _ in range(150)]
    assert away[-1].status == "lost"
    assert away[-1].region[:4] == (0, 0, 640, 480)
    back = Box(520, 60, START.w * 1.2, START.h * 1.2)
    results = [tracker.update(paste(BACKGROUND, back, seed)) for _ in range(30)]
    assert results[-1].status == "tracking"
    assert results[-1].box.iou(back) > 0.75


@pytest.mark.parametrize("twin_xy", [(190, 200), (420, 330)])
@pytest.mark.parametrize("twin_speed", [0, 0.6])
def test_a_twin_seen_beside_the_target_is_not_adopted(twin_xy, twin_speed):
    def scene(index, target):
        frame = paste(BACKGROUND, Box(*twin_xy, START.w, START.h).moved(twin_speed * index, 0))
        return paste(frame, target) if target else frame

    tracker = followspot.create()
    tracker.init(scene(0, START), START)
    for index in range(1, 30):
        tracker.update(scene(index, START.moved(0, index)))
    statuses = [tracker.update(scene(index, None)).status for index in range(30, 150)]
    assert "tracking" not in statuses[4:]
    back = Box(60, 40, START.w, START.h)
    results = [tracker.update(scene(index, back)) for index in range(150, 185)]
    assert results[-1].status == "tracking"
    assert results[-1].box.iou(back) > 0.7


@honest_trackers
def test_a_covered_lens_loses_the_target_until_it_clears(name):
    tracker, box = settled(name)
    noise = np.random.default_rng(0).integers(0, 6, (4, *BACKGROUND.shape), np.uint8)
    for index in range(300):
        result = tracker.update(noise[index % 4])
    assert result.status == "lost"
    assert result.box.iou(box) > 0.1
    results = [tracker.update(paste(BACKGROUND, box)) for _ in range(15)]
    assert results[-1].status == "tracking"
    assert results[-1].box.iou(box) > 0.6


def test_the_box_follows_fourfold_growth_and_back():
    tracker = followspot.create()
    small = Box.around(320, 240, 40, 48)
    tracker.init(paste(BACKGROUND, small), small)
    for factors in (np.geomspace(1, 4, 50), np.geomspace(4, 1, 50)):
        for factor in factors:
            result = tracker.update(paste(BACKGROUND, small.grown(factor)))
        assert result.box.iou(small.grown(factors[-1])) > 0.75


def leaked_bytes_a_frame(update):
    """The median slope between samples, which working arrays that come and go do not move."""
    frames = [paste(BACKGROUND, START.moved(abs(step), 0)) for step in range(-3, 3)]
    held = np.zeros(40)
    tracemalloc.start()
    try:
        for sample in range(len(held)):
            for frame in frames:
                update(frame)
            gc.collect()
            held[sample] = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    return theilslopes(held[10:]).slope / len(frames)


@pytest.mark.parametrize("name", followspot.TRACKERS)
def test_memory_stays_flat(name):
    tracker = followspot.create(name)
    tracker.init(paste(BACKGROUND, START), START)
    first_size = len(tracker.snapshot())
    assert leaked_bytes_a_frame(tracker.update) < MAX_LEAKED_BYTES
    assert len(tracker.snapshot()) == first_size


@pytest.mark.parametrize("name", ["fused", "wdd"])
def test_a_leak_of_100_bytes_a_frame_would_show(name):
    tracker, leaked = followspot.create(name), []
    tracker.init(paste(BACKGROUND, START), START)

    def update(frame):
        tracker.update(frame)
        leaked.append(bytes(100 - sys.getsizeof(b"") - 8))  # with its place in the list, 100

    assert leaked_bytes_a_frame(update) > MAX_LEAKED_BYTES


@pytest.mark.parametrize("pixels_a_frame", [2, 6])
def test_a_cover_that_slides_in_is_not_learned(pixels_a_frame):
    tracker, box = settled("fused")
    clear = paste(BACKGROUND, box)
    cover = box.grown(1.8)
    for offset in range(66, -1, -pixels_a_frame):
        covered = paste(clear, cover.moved(offset, 0), seed=9)
        tracker.update(covered)
    assert "tracking" not in [tracker.update(covered).status for _ in range(20)]
    result = [tracker.update(clear) for _ in range(10)][-1]
    assert result.status == "tracking"
    assert result.box.iou(box) > 0.75


@pytest.mark.parametrize(
    "relight",
    [lambda frame: frame // 2, lambda frame: frame.mean(axis=2).astype(np.uint8)],
    ids=["dimmed", "grey"],
)
def test_a_change_of_light_on_a_steady_target_is_not_a_cover(relight):
    tracker, box = settled("fused")
    results = [tracker.update(relight(paste(BACKGROUND, box))) for _ in range(20)]
    assert {result.status for result in results} == {"tracking"}
    assert results[-1].box.iou(box) > 0.8
