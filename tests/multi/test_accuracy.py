import runpy

import numpy as np
import pytest

from tests.scenes import CLIPS, needs_clips


@needs_clips
@pytest.mark.parametrize(("every", "floor"), [(1, 0.9), (5, 0.8)])
def test_identities_hold_in_a_real_crowd(every, floor):
    yardstick, video = runpy.run_path(CLIPS.parent / "crowd.py"), CLIPS / "crowd" / "pets.mp4"
    truth = np.loadtxt(video.with_suffix(".tracks"), delimiter=",")
    scores = [
        yardstick["idf1"](yardstick["followspot_step"](), yardstick["play"](video), truth, every, n)
        for n in range(2)
    ]
    assert np.mean(scores) > floor
