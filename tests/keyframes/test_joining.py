"""Passes made by hand, so that what is right is known whichever tracker is the default."""

import numpy as np
import pytest

from followspot import Box, Status
from followspot.keyframes import Keyframe, Origin, Point, Stretch, join

TIMES_S = {frame: frame / 25 for frame in range(101)}


def true(frame):
    return Box(10 + 2 * frame, 50 + 20 * np.sin(frame / 10), 40, 30)


def keyframe(frame):
    return Keyframe(frame, true(frame))


def made(box=true, unseen=(), status=Status.OCCLUDED, frames=range(101)):
    return [
        Point(n, Box(300, 300, 9, 9), 0.05, status)
        if n in unseen
        else Point(n, box(n), 0.99, Status.TRACKING)
        for n in frames
    ]


def worst_iou(points):
    return min(point.box.iou(true(point.frame)) for point in points)


BETWEEN = Stretch(keyframe(0), keyframe(100))


def test_true_passes_stay_true_with_the_keyframe_exact_and_the_velocity_unlagged():
    points = join(BETWEEN, TIMES_S, made(), made()[::-1])
    assert [point.frame for point in points] == list(range(100))
    assert (points[0].box, points[0].origin) == (true(0), Origin.KEYFRAME)
    assert worst_iou(points) > 0.9999
    assert points[30].velocity_xy == pytest.approx((50, 50 * np.cos(3)), abs=0.1)
    assert not any(point.doubtful for point in points)


@pytest.mark.parametrize("strays_forwards", [True, False])
def test_a_pass_that_strays_with_confidence_is_overruled_even_near_its_keyframe(strays_forwards):
    def stray(n):
        return true(n).moved(0, 90 * (n > 10 if strays_forwards else n < 90))

    passes = (made(stray), made()) if strays_forwards else (made(), made(stray))
    assert worst_iou(join(BETWEEN, TIMES_S, *passes)) > 0.99


def test_drift_is_less_than_from_the_nearest_keyframe():
    forward = made(lambda n: true(n).grown(1 + n / 200))
    backward = made(lambda n: true(n).grown(1 + (100 - n) / 200))
    assert worst_iou(forward[:51]) < 0.65
    assert worst_iou(join(BETWEEN, TIMES_S, forward, backward)) > 0.72
    assert worst_iou(join(BETWEEN, TIMES_S, forward, made())) > 0.85


def test_where_both_stray_and_nothing_tells_which_is_right_the_frames_are_doubtful():
    forward = made(lambda n: true(n).moved(0, 90 * (n > 60)))
    backward = made(lambda n: true(n).moved(0, -90 * (n < 90)))
    doubtful = [p.frame for p in join(BETWEEN, TIMES_S, forward, backward) if p.doubtful]
    assert 75 in doubtful


def test_each_pass_serves_up_to_where_the_target_hides_and_the_gap_is_filled():
    points = join(BETWEEN, TIMES_S, made(unseen=range(60, 101)), made(unseen=range(66)))
    filled = [point for point in points if point.origin == Origin.INTERPOLATED]
    assert [point.frame for point in filled] == list(range(60, 66))
    assert all(point.status == Status.OCCLUDED and point.doubtful for point in filled)
    assert worst_iou(points) > 0.95


def test_a_gap_is_short_by_its_time_and_filled_by_it():
    forward = made(unseen=(3, 4), frames=range(7))
    onward = Stretch(keyframe(0), None)
    uneven_s = dict(enumerate([0, 0.1, 0.2, 0.3, 1.1, 1.2, 1.3]))
    assert [p.box.x for p in join(onward, uneven_s, forward)[2:6]] == pytest.approx(
        [14, 14.6, 19.4, 20]
    )
    slow = join(onward, {frame: float(frame) for frame in range(7)}, forward)
    assert (slow[3].origin, slow[3].box) == (Origin.TRACKED, forward[3].box)


def test_absence_lasts_until_the_pass_from_the_next_box_still_holds_the_target():
    backward = made(unseen=range(40, 70), status=Status.LOST)
    points = join(Stretch(Keyframe(0, None), keyframe(100)), TIMES_S, backward=backward)
    assert points[:70] == [Point.absent(frame) for frame in range(70)]
    assert worst_iou(points[70:]) > 0.9999


@pytest.mark.parametrize(
    "stretch", [Stretch(None, Keyframe(9, None)), Stretch(Keyframe(0, None), None)]
)
def test_with_no_box_on_either_side_every_frame_is_absent(stretch):
    assert join(stretch, dict.fromkeys(range(9))) == [Point.absent(frame) for frame in range(9)]


def test_longer_passes_give_the_same_and_unfinished_ones_what_they_have():
    inner = Stretch(keyframe(20), keyframe(60))
    assert join(inner, TIMES_S, made(), made()) == join(
        inner, TIMES_S, *[made(frames=range(20, 61))] * 2
    )
    begun = join(inner, TIMES_S, made(frames=range(20, 23)))
    assert [point.frame for point in begun] == [20, 21, 22]
