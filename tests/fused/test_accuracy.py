"""Committed scores on a few real clips, a little under those measured."""

import os

import pytest

import followspot
from followspot.evaluation.metrics import mean_scores, score
from followspot.evaluation.runner import run
from followspot_cli.evaluate.datasets import find_clips
from tests.scenes import CLIPS, needs_clips

NAMES = ("Crossing", "David3", "Subway", "Man", "tld-pedestrian2", "vot-ball", "wild-2")
REAL_WEIGHTS = os.environ.get("FOLLOWSPOT_WEIGHTS")
needs_weights = pytest.mark.skipif(not REAL_WEIGHTS, reason="FOLLOWSPOT_WEIGHTS is not set")


def mean_of(names, **arguments):
    def score_of(clip):
        frames = (frame.pixels for frame in clip.frames())
        trajectory = run(followspot.create(**arguments), frames, clip.truth_xywh[0])
        return score(trajectory, clip.truth_xywh)

    return mean_scores([score_of(clip) for clip in find_clips(CLIPS, names)])


@needs_clips
@pytest.mark.parametrize("weights", [None, pytest.param(REAL_WEIGHTS, marks=needs_weights)])
def test_accuracy_and_honesty_hold(weights):
    scores = mean_of(NAMES, weights=weights)
    assert scores.auc > 0.73
    assert scores.confidently_wrong < 0.03
    assert scores.false_alarms < 0.03


@needs_clips
@needs_weights
def test_the_network_follows_changes_of_shape_better():
    names = ("Diving", "uav-car16_1", "wild-3")
    assert mean_of(names, weights=REAL_WEIGHTS).auc > mean_of(names).auc + 0.02
