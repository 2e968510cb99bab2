"""Accuracy on real clips stays above committed scores, each about 0.04 under its measured one."""

import pytest

from tests.accuracy import mean_auc
from tests.scenes import needs_clips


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
    assert mean_auc(name, settings, clips, frames) > least_auc
