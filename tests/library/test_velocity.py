import numpy as np
import pytest

import followspot
from followspot import Box, Frame
from followspot.clock import Clock
from followspot.velocity import Velocity
from tests.scenes import moving_target, paste

FRAMES, TRUTH = moving_target(30, start=(40, 80, 40, 48), step_xy=(4, 0))


def in_bursts(size, apart_s, first=0):
    """Timestamps of 30 frames a second, delivered `size` at a time."""
    return [n // size * size / 30 + n % size * apart_s for n in range(first, first + 30)]


def speeds(timestamps_s, positions):
    """Pixels a second, after each frame, of a box that is measured without error."""
    clock, velocity, answers = Clock(), Velocity(), []
    boxes = [Box(x, 0, 9, 9) for x in positions]
    clock.advance(timestamps_s[0])
    for timestamp_s, before, after in zip(timestamps_s[1:], boxes, boxes[1:], strict=False):
        tick = clock.advance(timestamp_s)
        velocity.scale(tick.step_growth)
        velocity.observe(before, after, tick)
        answers.append(velocity.per_second_xy(clock.step_s)[0])
    return answers


def followed(timestamps_s, name="fused"):
    tracker = followspot.create(name)
    tracker.init(Frame(FRAMES[0], timestamps_s[0]), TRUTH[0])
    stamped = map(Frame, FRAMES[1:], timestamps_s[1:])
    return tracker, [tracker.update(frame) for frame in stamped]


@pytest.mark.parametrize("first", [0, 1])
def test_frames_stamped_in_pairs_are_tracked_as_if_evenly_spaced(first):
    _, paired = followed(in_bursts(2, 0.001, first))
    _, even = followed([None] * 30)
    assert [result.box for result in paired] == [result.box for result in even]
    assert max(result.velocity_xy[0] for result in paired) < 160
    assert [result.velocity_xy[0] for result in paired[6:]] == pytest.approx([120] * 23, rel=0.15)


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("apart_s", [0, 0.001, 0.008])
def test_bursts_give_the_true_speed(size, apart_s):
    answers = speeds(in_bursts(size, apart_s), range(0, 120, 4))
    assert answers[14:] == pytest.approx([120] * 15, rel=0.02)


@pytest.mark.parametrize(
    "intervals_s",
    [
        [1 / 1000] * 30,
        [1 / 240] * 12 + [0.1] + [1 / 240] * 17,
        [1 / 30] * 12 + [1 / 10] * 18,
        [1 / 10] * 12 + [1 / 30] * 18,
        [1 / 30, 2 / 30] * 15,
    ],
    ids=["fast camera", "fast camera with a gap", "slower", "faster", "every third dropped"],
)
def test_true_capture_times_give_the_true_speed(intervals_s):
    timestamps_s = np.cumsum([0, *intervals_s])
    answers = speeds(timestamps_s, 120 * timestamps_s)
    assert answers[9:] == pytest.approx([120] * 21, rel=0.2)  # steps come in quarters
    assert answers[-1] == pytest.approx(120, rel=0.01)


def test_a_move_over_a_long_pause_is_not_a_dash():
    timestamps_s = np.cumsum([0] + [1 / 30] * 9 + [60])
    assert speeds(timestamps_s, 2 * timestamps_s)[-1] <= 2


def test_a_clock_that_stops_leaves_the_usual_interval():
    clock = Clock()
    ticks = [clock.advance(min(index, 12) / 10) for index in range(40)]
    assert ticks[-1][:2] == pytest.approx((0.1, 1))


@pytest.mark.parametrize("rate", [10, 29.97, 240])
def test_the_velocity_a_step_is_the_same_at_any_even_rate(rate):
    stamped, _ = followed([5 + index / rate for index in range(8)], "walsa")
    plain, _ = followed([None] * 8, "walsa")
    assert stamped.track.velocity.per_step_xy.tolist() == plain.track.velocity.per_step_xy.tolist()
    assert stamped.track.velocity.predict(TRUTH[7], 3) == pytest.approx(TRUTH[10], abs=3)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_correction_near_the_old_box_keeps_the_velocity(factor):
    tracker, _ = followed([index / 10 for index in range(10)])
    frame = Frame(FRAMES[10].repeat(factor, 0).repeat(factor, 1), 1.0)
    corrected = tracker.init(frame, TRUTH[10].rescaled(factor, factor), corrects=tracker)
    assert corrected.velocity_xy == pytest.approx((40 * factor, 0), abs=6 * factor)


def test_another_object_or_a_plain_init_starts_at_rest():
    tracker, _ = followed([None] * 10)
    elsewhere = Box(220, 30, 40, 48)
    frame = paste(FRAMES[10], elsewhere, seed=9)
    assert followspot.create().init(frame, elsewhere, corrects=tracker).velocity_xy == (0, 0)
    assert tracker.init(frame, TRUTH[10]).velocity_xy == (0, 0)
