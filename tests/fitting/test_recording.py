"""The parts of `training` that need no PyTorch: its labels, folds and recordings."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from followspot import Box, state
from followspot.fused.layers import read_fitted
from tests.scenes import CLIPS, backdrop, moving_target, needs_clips
from training import disturbances
from training.crops import Track, crops_along
from training.footage import FOLDS, Footage, folded_clips
from training.outline_examples import batches
from training.recording import Recorder, tracker_with
from training.storage import write_fitted

FRAMES, BOXES = moving_target(40)
FOOTAGE = Footage.of(FRAMES, np.array(BOXES, float))
STRANGER = [backdrop(seed=seed) for seed in (5, 6)]


@pytest.mark.parametrize("disturbance", disturbances.WEIGHTS, ids=lambda kind: kind.__name__)
def test_a_disturbance_changes_a_copy_and_keeps_the_first_box(disturbance):
    originals = [frame.copy() for frame in FRAMES]
    outcomes = [disturbance(FOOTAGE, STRANGER, np.random.default_rng(seed)) for seed in range(6)]
    for footage in outcomes:
        assert len(footage.frames) == len(footage.boxes) == len(footage.visible)
        assert footage.boxes[0, 2:] == pytest.approx(BOXES[0][2:])
        assert footage.visible[0] == 1
    assert any(not np.array_equal(footage.frames, FRAMES) for footage in outcomes)
    assert np.array_equal(FRAMES, originals)


@pytest.mark.parametrize("disturbance", disturbances.WEIGHTS, ids=lambda kind: kind.__name__)
def test_a_gap_in_the_truth_stays_unseen(disturbance):
    boxes = FOOTAGE.boxes.copy()
    boxes[1] = np.nan
    footage = disturbance(Footage.of(FRAMES, boxes), STRANGER, np.random.default_rng(0))
    assert np.isfinite(footage.visible).all()
    assert not footage.visible[np.isnan(footage.boxes[:, 0])].any()


@pytest.mark.parametrize("disturbance", [disturbances.cover, disturbances.cut, disturbances.shake])
def test_nothing_happens_during_the_lead(disturbance):
    footage = disturbance(replace(FOOTAGE, lead=20), STRANGER, np.random.default_rng(0))
    assert np.array_equal(footage.frames[:20], FRAMES[:20])
    assert not np.array_equal(footage.frames[20:], FRAMES[20:])


def test_an_outline_examples_sides_are_where_its_maps_show_them():
    frame = np.full((240, 320, 3), 60, np.uint8)
    frame[100:130, 140:190] = (0, 0, 230)
    still = Footage.of([frame] * 6, np.tile((140.0, 100, 50, 30), (6, 1)))
    columns = zip(*crops_along(still, 6, np.random.default_rng(0)), strict=True)
    track = Track(*map(np.array, columns), fold=0, whole=True)
    batch = next(batches([track, track._replace(whole=False)], 40))
    errors = []
    for maps, places in zip(batch.maps, batch.places, strict=True):
        luma = np.abs(maps[..., 0] - maps[24, 24, 0])
        drawn = Box(*cv2.boundingRect((luma < luma.max() / 2).astype(np.uint8)))
        errors.append(np.abs(np.array(drawn.xyxy) - 48 * places).max())
    assert np.median(errors) < 1.5  # a share of them have their box drawn elsewhere on purpose


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("move", [disturbances.zoom_and_roll, disturbances.pan_away])
def test_the_truth_moves_with_the_camera(move, seed):
    black = np.zeros((240, 320, 3), np.uint8)
    black[100:140, 140:180] = 255
    still = Footage.of([black] * 40, np.tile((140.0, 100, 40, 40), (40, 1)))
    moved = move(still, STRANGER, np.random.default_rng(seed))
    for frame, box, visible in zip(moved.frames, moved.boxes, moved.visible, strict=True):
        area = np.count_nonzero(frame[..., 0] > 127)
        assert area == pytest.approx(visible * box[2] * box[3], rel=0.15, abs=60)
        if visible > 0.99:
            middle_yx = np.argwhere(frame[..., 0] > 127).mean(axis=0) + 0.5
            assert middle_yx[::-1] == pytest.approx(Box(*box).center_xy, abs=2)


@needs_clips
def test_clips_of_one_video_share_a_fold():
    fold = {clip.name: fold for _, clip, fold in folded_clips(CLIPS)}
    assert fold["uav-group2_1"] == fold["uav-group2_2"] == fold["uav-group2_3"]
    assert (fold["Suv"], fold["Panda"]) == (fold["tld-car"], fold["tld-panda"])
    assert np.bincount(list(fold.values()), minlength=FOLDS).min() > 25


def test_the_truth_does_not_steer_a_recorded_run(tmp_path):
    write_fitted(read_fitted(), tmp_path)
    fitted = read_fitted(tmp_path)
    recorder = Recorder(fitted, None, np.random.default_rng(0))
    table = recorder.record(FOOTAGE)
    tracker = tracker_with(fitted)
    tracker.init(FRAMES[0], recorder.model.first_box)
    for frame in FRAMES[1:]:
        tracker.update(frame)
    np.testing.assert_equal(state.flatten(tracker.model), state.flatten(recorder.model))
    assert table["candidates"].sum() == len(table["candidate_features"])
    assert table["candidate_overlaps"].max() > 0.8
