import os
import sys

import cv2
import numpy as np
import pytest

import followspot
from followspot import Box, Frame, WeightsError
from followspot.fused.propose.nanotrack import NanoTrackProposer
from followspot.fused.propose.nanotrack_model import NARROW_PX, SEARCH_PX, Network, load_network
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


def nanotrack_of(tracker):
    return next(one for one in tracker.model.proposers if isinstance(one, NanoTrackProposer))


@pytest.mark.parametrize("side_px", [SEARCH_PX, NARROW_PX])
@pytest.mark.parametrize(("stretch", "step_x", "step_y"), [(1, 8, 8), (0.5, 4, 16)])
def test_the_networks_answer_becomes_a_box_in_the_frames_pixels(
    weights, side_px, stretch, step_x, step_y
):
    # A crop for this box is enlarged so that grid points are those steps apart.
    around = Box.around(160, 120, 31.75 * stretch, 31.75 / stretch).grown(1 / 0.97)
    red = Box.around(160 + 3 * step_x, 120 - 2 * step_y, step_x, step_y)
    frame, (left, top, right, bottom) = GREY.copy(), red.index_xyxy
    frame[top:bottom, left:right] = (0, 0, 255)
    proposer = NanoTrackProposer.blank(load_network(weights), 4)
    proposer.stretch = stretch
    detections = proposer.look(Picture(Frame(frame), (320, 240), Levels()), around, side_px)
    box, log_odds = detections.near(around, reach=2)
    wanted = *red.center_xy, 30 * stretch, 34 / stretch
    assert (*box.center_xy, box.w, box.h) == pytest.approx(wanted, abs=0.2)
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
        follow(started(weights=folder, network_interval_frames=1), range(1, 7))[-1].score
        for folder in (weights, doubter)
    )
    assert doubted < believed


@pytest.mark.parametrize("interval", [1, 2, 4, 9])
def test_the_network_waits_no_longer_than_its_interval(weights, interval, monkeypatch):
    tracker = started(weights=weights, network_interval_frames=interval)
    frames, match = [], Network.match

    def counted(*arguments):
        frames.append(tracker.track.clock.frames_seen)
        return match(*arguments)

    monkeypatch.setattr(Network, "match", counted)
    follow(tracker, range(1, 40))
    assert interval - 3 <= np.diff([1, *frames, 40]).max() <= interval


def test_one_loaded_model_serves_every_tracker(weights):
    assert nanotrack_of(started(weights=weights)).network is load_network(str(weights))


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
    tracker = followspot.create(weights=REAL_WEIGHTS)
    tracker.init(frames[0], truth[0])
    second = Picture(Frame(frames[1]), (320, 240), Levels())
    box, log_odds = nanotrack_of(tracker).look(second, truth[0], SEARCH_PX).near(truth[0], reach=1)
    assert box.iou(truth[1]) > 0.7
    assert log_odds > 2
