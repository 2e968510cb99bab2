import os
import sys

import cv2
import numpy as np
import pytest

import followspot
from followspot import Box, Frame, WeightsError
from followspot.fused.learned import LearnedProposer
from followspot.fused.network import load_network
from followspot.fused.pose import Pose
from followspot.picture import Levels, Picture
from tests.fused.tiny_network import write_tiny_network
from tests.scenes import backdrop, moving_target, texture

REAL_WEIGHTS = os.environ.get("FOLLOWSPOT_WEIGHTS")
GREY = cv2.cvtColor(backdrop()[..., 0], cv2.COLOR_GRAY2BGR)
START = Box(60, 80, 40, 44)


@pytest.fixture
def weights(tmp_path):
    return write_tiny_network(tmp_path / "tiny")


def red_target(box):
    x, y, w, h = map(round, box)
    frame = GREY.copy()
    frame[y : y + h, x : x + w] = texture((w, h), 5, high=50)
    frame[y : y + h, x : x + w, 2] += 205
    return frame


def follow(tracker, steps):
    return [tracker.update(red_target(START.moved(2 * step, step))) for step in steps]


def started(**arguments):
    tracker = followspot.create("fused", **arguments)
    tracker.init(red_target(START), START)
    return tracker


def test_the_networks_answer_becomes_a_box_in_the_frames_pixels(weights):
    # This box's search crop is half of 255 pixels wide, so grid points are 8 pixels apart.
    around = Pose(160, 120, 31.75, 31.75)
    frame = GREY.copy()
    frame[100:108, 180:188] = (0, 0, 255)
    proposer = LearnedProposer.blank(load_network(weights))
    opinions = proposer.look(Picture(Frame(frame), (320, 240), Levels()), around.box)
    pose, log_odds, _ = opinions.near(around, reach=2)
    assert pose[:4] == pytest.approx((184, 104, 30, 34), abs=0.2)
    assert 5.5 < log_odds <= 7  # the crop's interpolation softens the red square's rim


def test_the_whole_path_tracks_loses_and_finds_again(weights):
    tracker = started(weights=weights)
    assert follow(tracker, range(1, 15))[-1].box.iou(START.moved(28, 14)) > 0.75
    assert [tracker.update(GREY).status for _ in range(15)][-1] != "tracking"
    back = Box(230, 30, 40, 44)
    result = [tracker.update(red_target(back)) for _ in range(15)][-1]
    assert result.status == "tracking"
    assert result.box.iou(back) > 0.7


def test_the_networks_opinion_reaches_the_score(weights, tmp_path):
    doubter = write_tiny_network(tmp_path / "doubter", log_odds_on_red=-5)
    believed, doubted = (
        min(result.score for result in follow(started(weights=folder), range(1, 7)))
        for folder in (weights, doubter)
    )
    assert 1 - doubted > 5 * (1 - believed)


def test_one_loaded_model_serves_every_tracker(weights):
    assert started(weights=weights).model.learned.network is load_network(str(weights))


def test_a_snapshot_needs_the_same_weights_and_holds_no_path(weights, tmp_path):
    tracker = started(weights=weights)
    follow(tracker, range(1, 5))
    data = tracker.snapshot()
    assert tracker.weights_sha256.encode() in data
    assert weights.name.encode() not in data
    restored = followspot.restore(data, weights=weights)
    assert follow(restored, range(5, 12)) == follow(tracker, range(5, 12))
    with pytest.raises(WeightsError, match="name their folder"):
        followspot.restore(data)
    with pytest.raises(WeightsError, match="other model weights"):
        followspot.restore(data, weights=write_tiny_network(tmp_path / "other", 3))


def test_a_snapshot_made_without_weights_goes_on_without_them(weights):
    assert followspot.restore(started().snapshot(), weights=weights).weights_sha256 is None


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: folder.rename(folder.with_name("moved")), "does not exist"),
        (lambda folder: (folder / "nanotrack_head.onnx").unlink(), "nanotrack_head.* holds 0"),
        (lambda folder: (folder / "nanotrack_head_sim.onnx").touch(), "holds 2"),
        (lambda folder: (folder / "nanotrack_head.onnx").write_text("<html>"), "do not load"),
        (lambda folder: write_tiny_network(folder, side_count=3), "other shapes"),
    ],
)
def test_wrong_files_are_named_at_once(weights, spoil, cause):
    spoil(weights)
    with pytest.raises(WeightsError, match=cause):
        followspot.create(weights=weights)


def test_a_missing_extra_says_what_to_install(weights, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(WeightsError, match="learned"):
        followspot.create(weights=weights)


@pytest.mark.skipif(not REAL_WEIGHTS, reason="FOLLOWSPOT_WEIGHTS is not set")
def test_the_real_network_finds_a_moved_target_by_itself():
    frames, truth = moving_target(2, step_xy=(20, -12))
    first, second = (Picture(Frame(frame), (320, 240), Levels()) for frame in frames)
    pose = Pose(*truth[0].center_xy, *truth[0][2:])
    proposer = LearnedProposer.blank(load_network(REAL_WEIGHTS))
    proposer.start(first, pose)
    opinion = proposer.look(second, pose.box).near(pose, reach=1)
    assert opinion.pose.box.iou(truth[1]) > 0.7
    assert np.isfinite(opinion.log_odds) and opinion.log_odds > 2
