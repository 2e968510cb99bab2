"""WALSA and ASLA on generated scenes. What binds every tracker is in tests/library."""

import itertools

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import followspot
from followspot import Box, Frame, snapshot
from followspot.errors import SettingsError, SnapshotError
from tests.scenes import backdrop, moving_target, paste

FEW = {"particles": 100}
VARIANTS = {
    "default": ("walsa", {}),
    "paper": ("walsa", {"preset": "paper", **FEW}),
    "asla": ("asla", FEW),
}
variants = pytest.mark.parametrize(("name", "settings"), VARIANTS.values(), ids=VARIANTS)
BOX = Box(120, 90, 48, 48)


def started(frame, box, name="walsa", **settings):
    tracker = followspot.create(name, **settings)
    tracker.init(frame, box)
    return tracker


def settled(name="walsa", **settings):
    frame = paste(backdrop(), BOX)
    tracker = started(frame, BOX, name, **settings)
    for _ in range(12):
        tracker.update(frame)
    return tracker, frame


def test_the_paper_preset_holds_the_printed_constants():
    paper = followspot.create("walsa", preset="paper").settings
    assert (paper.particles, paper.position_sigma_px, paper.scale_sigma) == (600, 6, 0.01)
    assert (paper.error_penalty, paper.gate_low, paper.gate_high) == (0.01, 0.65, 0.85)
    assert followspot.create("walsa", preset="paper", particles=50).settings.particles == 50


@pytest.mark.parametrize(
    "settings", [{"particles": 10**6}, {"gate_low": 0.9, "gate_high": 0.5}, {"weight_sigma": 0}]
)
def test_unusable_settings_are_refused_by_name(settings):
    with pytest.raises(SettingsError, match=next(iter(settings))):
        followspot.create("walsa", **settings)


@pytest.mark.parametrize(
    ("preset", "search", "scoring", "context"),
    list(
        itertools.product(
            ("default", "paper"), ("screened", "exhaustive"), ("aligned", "reference"), (1, 0)
        )
    ),
)
def test_every_mix_of_parts_tracks_and_restores(preset, search, scoring, context):
    frames, boxes = moving_target(16)
    mix = {"preset": preset, "search": search, "scoring": scoring, "particles": 100}
    tracker = started(frames[0], boxes[0], spatial_context=context, temporal_context=context, **mix)
    for frame in frames[1:-1]:
        tracker.update(frame)
    twin = followspot.restore(tracker.snapshot())
    result = tracker.update(frames[-1])
    assert result.box.iou(boxes[-1]) > 0.6
    assert twin.update(frames[-1]) == result


@variants
def test_the_blas_thread_count_changes_nothing(name, settings):
    frames, boxes = moving_target(22)
    snapshots = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            tracker = started(frames[0], boxes[0], name, **settings)
            for frame in frames[1:]:
                tracker.update(frame)
        snapshots.append(tracker.snapshot())
    assert snapshots[0] == snapshots[1]
    assert len(snapshots[0]) < 700_000


@pytest.mark.parametrize(("weighting", "most"), [(True, 0.6), (False, 1.0)])
def test_covered_patches_lose_weight(weighting, most):
    tracker, frame = settled(patch_weighting=weighting)
    result = tracker.update(paste(frame, (110, 120, 70, 30), seed=7))
    top, _, bottom = tracker.inspect().patch_weights.sum(axis=1)
    assert result.box.iou(BOX) > 0.8
    assert bottom / top < most if weighting else bottom / top == pytest.approx(most)


@variants
def test_only_the_printed_trackers_learn_while_the_target_is_gone(name, settings):
    tracker, _ = settled(name, **settings)
    lessons = tracker.model.appearance.lessons
    statuses = [tracker.update(backdrop()).status for _ in range(2)]
    if settings:
        assert tracker.model.appearance.lessons == lessons + 2
    else:
        assert statuses == ["occluded", "occluded"]
        assert tracker.model.appearance.lessons == lessons


def test_a_target_that_is_gone_in_the_second_frame_is_missed():
    assert started(paste(backdrop(), BOX), BOX).update(backdrop()).status == "occluded"


@pytest.mark.parametrize("seed", range(3))
def test_a_lost_target_is_found_elsewhere(seed):
    tracker, _ = settled(seed=seed)
    assert "tracking" not in {tracker.update(backdrop()).status for _ in range(60)}
    assert tracker.result.status == "lost"
    elsewhere = Box(255, 20, 48, 48)
    frame = paste(backdrop(), elsewhere)
    for _ in range(60):
        result = tracker.update(frame)
    assert result.status == "tracking"
    assert result.box.iou(elsewhere) > 0.7


def test_motion_carries_across_a_gap_in_time():
    frames, boxes = moving_target(26, size_wh=(400, 240), start=(20, 80, 32, 32), step_xy=(8, 0))
    tracker = started(Frame(frames[0], 0.0), boxes[0])
    for index in (*range(1, 13), 25):
        result = tracker.update(Frame(frames[index], index / 30))
    assert result.box.iou(boxes[25]) > 0.7


def test_the_box_follows_size_and_shape():
    sides = np.geomspace((30, 30), (120, 80), 50)
    boxes = [Box.around(160, 120, *size) for size in (*sides, *sides[::-1])]
    background = backdrop()
    tracker = started(paste(background, boxes[0]), boxes[0])
    assert min(tracker.update(paste(background, box)).box.iou(box) for box in boxes) > 0.65


@variants
def test_extreme_stored_values_are_refused_or_harmless(name, settings):
    tracker, frame = settled(name, **settings | {"particles": 8})
    identity, arrays = snapshot.unpack(tracker.snapshot())
    accepted = 0
    for path in [path for path in arrays if path.startswith("model.")]:
        for value in (-4, 0, 2, 10**3, 10**6, 10**15):
            altered = np.full(arrays[path].shape, value).astype(arrays[path].dtype)
            try:
                twin = followspot.restore(snapshot.pack(identity, arrays | {path: altered}))
            except SnapshotError:
                continue
            accepted += 1
            for _ in range(3):
                result = twin.update(frame)
            assert np.isfinite((*result.box, result.score)).all(), (path, value)
    assert accepted > 20


@variants
def test_a_plain_target_is_followed_by_its_outline(name, settings):
    boxes = [Box(60 + 2 * index, 80 + index, 24, 30) for index in range(12)]
    frames = [cv2.rectangle(np.zeros((240, 320), np.uint8), box, 255, -1) for box in boxes]
    tracker = started(frames[0], boxes[0], name, **settings)
    assert [tracker.update(frame) for frame in frames[1:]][-1].box.iou(boxes[-1]) > 0.7
