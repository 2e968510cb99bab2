"""A tracker's score on the real clips."""

from itertools import islice

import followspot
from followspot.evaluation import mean_scores, run, score
from followspot_cli.evaluate.datasets import find_clips
from tests.scenes import CLIPS


def mean_auc(name, settings, clips, frames):
    """Over the first `frames` frames of these OTB clips."""
    scores = []
    for clip in find_clips(CLIPS / "otb", clips):
        pixels = (frame.pixels for frame in islice(clip.frames(), frames))
        trajectory = run(followspot.create(name, **settings), pixels, clip.truth_xywh[0])
        scores.append(score(trajectory, clip.truth_xywh[:frames]))
    assert len(scores) == len(clips)
    return mean_scores(scores).auc
