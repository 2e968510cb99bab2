"""Accuracy on real clips stays above committed scores, each about 0.04 under its measured one."""

from itertools import islice

import pytest

import followspot
from followspot.evaluation import mean_scores, run, score
from followspot_cli.evaluate.datasets import find_clips
from tests.scenes import CLIPS, needs_clips


@needs_clips
@pytest.mark.parametrize(
    ("name", "settings", "clips", "frames", "least_auc"),
    [
        ("walsa", {}, ("Couple", "Crossing", "Deer", "Dog", "Human8", "Subway"), 175, 0.67),
        ("walsa", {"preset": "paper"}, ("Car4", "Man"), 30, 0.82),
        ("asla", {}, ("Car4", "Man"), 60, 0.82),
    ],
    ids=["default", "paper", "asla"],
)
def test_mean_auc(name, settings, clips, frames, least_auc):
    scores = []
    for clip in find_clips(CLIPS / "otb", clips):
        pixels = (frame.pixels for frame in islice(clip.frames(), frames))
        trajectory = run(followspot.create(name, **settings), pixels, clip.truth_xywh[0])
        scores.append(score(trajectory, clip.truth_xywh[:frames]))
    assert len(scores) == len(clips)
    assert mean_scores(scores).auc > least_auc
