import math

import numpy as np
import pytest

import followspot
from followspot import Box, BoxError
from tests.scenes import backdrop, moving_target, paste, texture

pytestmark = pytest.mark.parametrize("name", followspot.TRACKERS)


def follow(name, frames, box, **options):
    tracker = followspot.create(name)
    tracker.init(frames[0], box, **options)
    return [tracker.update(frame) for frame in frames[1:]]


@pytest.mark.parametrize(
    "box", [(60.25, 80.5, 39.5, 47.75), *(np.array((60, 80, 40, 48), kind) for kind in "Bif")]
)
def test_any_kind_of_number_is_tracked(name, box):
    frames, truth = moving_target(8)
    last = follow(name, frames, box)[-1]
    assert last.box.iou(truth[-1]) > 0.6
    assert all(type(value) is float for value in (*last.box, last.score))


@pytest.mark.parametrize("box", [(20, 200, 600, 8), (300, 20, 6, 440), (4, 4, 620, 464)])
def test_thin_and_huge_boxes_are_tracked(name, box):
    background = backdrop((640, 480))
    x, y, w, h = box
    frames = [background.copy() for _ in range(7)]
    for shift, frame in enumerate(frames):
        sprite = texture((w, h), 2, (min(w // 3, 24), min(h // 3, 24)))
        frame[y + shift : y + shift + h, x + shift : x + shift + w] = sprite
    last = follow(name, frames, box)[-1]
    assert last.box.iou(Box(*box).moved(6, 6)) > 0.5


def test_a_box_partly_outside_is_tracked(name):
    frames, truth = moving_target(10, start=(-10, 80, 48, 48), step_xy=(1, 1))
    assert follow(name, frames, truth[0])[-1].box.iou(truth[-1]) > 0.55


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((10, 10, 0, 20), "zero or negative"),
        ((10, 10, 20, -5), "zero or negative"),
        ((math.nan, 10, 20, 20), "finite"),
        ((10, 10, math.inf, 20), "finite"),
        ((10, 10, 2, 2), "too small"),
        ((318, 10, 30, 30), "too small"),
        ((400, 10, 20, 20), "wholly outside"),
        ((-50, -50, 20, 20), "wholly outside"),
        ((0, 0, 5000, 20), "twice the size"),
        ((0.1, 0.2, 0.3, 0.4), "normalised"),
        ((10, 10, 20), "four numbers"),
        ("1234", "four numbers"),
        (None, "four numbers"),
    ],
)
def test_a_bad_box_is_refused_and_changes_nothing(name, box, cause):
    frames, truth = moving_target(1)
    tracker = followspot.create(name)
    tracker.init(frames[0], truth[0])
    before = tracker.snapshot()
    with pytest.raises(BoxError, match=cause):
        tracker.init(frames[0], box)
    assert tracker.snapshot() == before


@pytest.mark.parametrize(
    ("box", "box_format"),
    [
        ((80, 60, 120, 120), "xyxy"),
        ((0.25, 0.25, 0.125, 0.25), "xywh_normalized"),
        ((0.25, 0.25, 0.375, 0.5), "xyxy_normalized"),
    ],
)
def test_declared_formats_are_converted(name, box, box_format):
    frame = paste(backdrop(), (80, 60, 40, 60))
    assert followspot.create(name).init(frame, box, box_format).box == (80, 60, 40, 60)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_area_gives_finite_results(name, level):
    results = follow(name, [np.full((120, 160, 3), level, np.uint8)] * 14, (40, 40, 30, 30))
    assert all(np.isfinite(result.box).all() and 0 <= result.score <= 1 for result in results)
