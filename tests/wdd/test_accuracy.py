"""Accuracy on real clips stays above committed scores, a little under those measured."""

from tests.accuracy import mean_auc
from tests.scenes import needs_clips


@needs_clips
def test_the_default_preset():
    clips = ("Couple", "Crossing", "Deer", "Dog", "Human8", "Man", "Subway")
    assert mean_auc("wdd", {}, clips, frames=120) > 0.64


@needs_clips
def test_the_paper_preset():
    assert mean_auc("wdd", {"preset": "paper"}, ("Crossing", "Man"), frames=30) > 0.73
