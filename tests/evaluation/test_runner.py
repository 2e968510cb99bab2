import numpy as np
import pytest

import followspot
from followspot.evaluation import Run, run
from tests.evaluation.footage import BOXES, FRAMES


def test_a_run_gives_the_librarys_own_answers():
    tracker = followspot.create("walsa")
    results = [tracker.init(FRAMES[0], BOXES[0]), *map(tracker.update, FRAMES[1:])]
    trajectory = run(followspot.create("walsa"), FRAMES, BOXES[0])
    assert trajectory.boxes_xywh.tolist() == [list(result.box) for result in results]
    assert trajectory.scores.tolist() == [result.score for result in results]
    assert trajectory.statuses.tolist() == [result.status for result in results]


@pytest.mark.parametrize(
    ("update_s", "tracked"),
    [
        (0.09, list(range(1, 12))),
        (0.13, [1, 2, 3, 4, 6, 7, 8, 10, 11]),  # lateness adds up until a frame has to go
        (0.27, [1, 3, 6, 9, 11]),
    ],
)
def test_in_real_time_a_slow_tracker_takes_the_newest_frame(update_s, tracked):
    readings = iter(np.arange(100) * update_s)
    tracker = followspot.create("walsa")
    one_pass = Run(tracker, BOXES[0], real_time_fps=10, timer_s=lambda: next(readings))
    for frame in FRAMES:
        one_pass.feed(frame)
    trajectory = one_pass.trajectory()

    assert np.flatnonzero(~np.isnan(trajectory.update_s)).tolist() == tracked
    for dropped in set(range(1, 12)).difference(tracked):
        assert (trajectory.boxes_xywh[dropped] == trajectory.boxes_xywh[dropped - 1]).all()
    assert tracker.track.clock.timestamp_s == pytest.approx(1.1)


@pytest.mark.parametrize("fps", [0, -1, np.nan, np.inf])
def test_an_impossible_rate_is_refused(fps):
    with pytest.raises(ValueError, match="real_time_fps"):
        Run(followspot.create("walsa"), BOXES[0], fps)
