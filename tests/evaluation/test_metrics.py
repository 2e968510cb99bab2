import numpy as np
import pytest
from got10k.experiments import ExperimentUAV123
from hypothesis import given, settings
from hypothesis import strategies as st

from followspot.evaluation import Trajectory, calibration, mean_scores, score

NO_BOX = [np.nan] * 4
BOX = [0, 0, 100, 100]


def trajectory(boxes, **extras):
    extras = {name: np.array(values) for name, values in extras.items()}
    return Trajectory(np.array(boxes, float), **extras)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.5, 5, 40]), st.booleans())
def test_curves_equal_the_got10k_toolkits(seed, jitter_px, whole_pixels):
    random = np.random.default_rng(seed)
    truth = random.uniform(5, 120, (80, 4))
    boxes = np.abs(truth + random.normal(0, jitter_px, truth.shape))
    if whole_pixels:  # these land exactly on thresholds
        truth, boxes = truth.round(), boxes.round()
    truth[1:][random.random(79) < 0.1] = np.nan
    toolkit = object.__new__(ExperimentUAV123)  # its constructor wants the data set on disk
    toolkit.nbins_iou, toolkit.nbins_ce = 21, 51
    overlaps, errors_px = toolkit._calc_metrics(boxes, truth)
    success, precision = toolkit._calc_curves(overlaps, errors_px)

    scores = score(Trajectory(boxes), truth)

    np.testing.assert_array_equal(scores.success_curve, success)
    np.testing.assert_array_equal(scores.precision_curve, precision)
    assert scores.center_error_px == pytest.approx(errors_px.mean())


def test_a_perfect_tracker_scores_twenty_of_twenty_one():
    truth = np.random.default_rng(0).uniform(5, 500, (200, 4))
    scores = score(Trajectory(truth), truth)
    assert (scores.auc, scores.precision) == (pytest.approx(20 / 21), 1)


def test_overlap_must_exceed_its_threshold_and_distance_may_equal_its_own():
    scores = score(trajectory([[0, 0, 50, 100], [12, 16, 100, 100]]), np.array([BOX, BOX]))
    assert scores.success_curve[9:11].tolist() == [1, 0.5]
    assert (scores.precision_curve[19], scores.precision) == (0, 0.5)


def test_a_missing_answer_is_a_miss_and_a_missing_target_is_left_out():
    scores = score(trajectory([BOX, NO_BOX, BOX]), np.array([BOX, BOX, NO_BOX]))
    assert (scores.auc, scores.precision) == (pytest.approx(10 / 21), 0.5)
    assert scores.center_error_px == 0
    assert scores.confidently_wrong is scores.fps is None


def test_status_figures_are_shares_of_all_frames():
    far, half = [500, 0, 100, 100], [0, 0, 50, 100]
    frames = [
        (BOX, BOX, "tracking"),
        (far, BOX, "tracking"),  # confidently wrong
        (BOX, NO_BOX, "tracking"),  # confidently wrong
        (BOX, NO_BOX, "lost"),
        (far, BOX, "lost"),
        (BOX, BOX, "occluded"),  # a false alarm
        (half, BOX, "occluded"),
        ([0, 0, 5, 100], BOX, "tracking"),
    ]
    boxes, truth, statuses = zip(*frames, strict=True)
    scores = score(trajectory(boxes, statuses=statuses), np.array(truth))
    assert (scores.confidently_wrong, scores.false_alarms) == (2 / 8, 1 / 8)


def test_speed_counts_the_frames_that_were_tracked():
    run = trajectory([BOX] * 4, update_s=[np.nan, 0.01, np.nan, 0.03])
    scores = score(run, np.array([BOX] * 4))
    assert (scores.fps, scores.dropped) == (pytest.approx(50), 0.25)


def test_every_clip_weighs_the_same():
    long = score(trajectory([BOX] * 90), np.array([BOX] * 90))
    short = score(trajectory([BOX, NO_BOX]), np.array([BOX] * 2))
    assert mean_scores([long, short]).precision == 0.75


@pytest.mark.parametrize("truth", [[BOX], [NO_BOX, NO_BOX]])
def test_truth_that_does_not_fit_is_refused(truth):
    with pytest.raises(ValueError, match="true box"):
        score(trajectory([BOX, BOX]), np.array(truth))


def test_calibration_pools_runs_without_their_first_frames():
    first = trajectory([BOX] * 4, scores=[0.5, 1.0, 0.9, 0.1]), np.array([BOX, BOX, NO_BOX, NO_BOX])
    second = trajectory([BOX, [0, 0, 30, 100]], scores=[0.5, 0.95]), np.array([BOX, BOX])
    unscored = trajectory([BOX, BOX]), np.array([BOX, BOX])
    low, high = calibration([first, second, unscored])
    assert low == (0.1, 0.2, 1, 0.1, 0, 1)
    assert high == pytest.approx((0.9, 1, 3, 0.95, 1 / 3, 1 / 3))
    assert calibration([unscored]) == []
