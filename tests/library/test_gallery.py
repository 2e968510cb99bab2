import numpy as np
import pytest

import followspot
from followspot import Box, Frame
from followspot.gallery import INTERVAL_FRAMES, Gallery
from followspot.picture import Levels, Picture
from tests.scenes import backdrop, moving_target, paste, texture

SIZE_WH = (320, 240)


def picture_of(frame):
    frame = frame if isinstance(frame, Frame) else Frame(frame)
    return Picture(frame, frame.size_wh, Levels())


def views_of(tracker):
    track = followspot.restore(tracker.snapshot()).track
    return track.gallery.views(track.size_wh)


def difference(view, expected):
    return np.abs(view.picture.crop(view.box, (32, 32)) - expected.astype(float)).mean()


@pytest.mark.parametrize(
    "box", [Box(60, 80, 40, 48), Box(0, 0, 30, 30), Box(10, 100, 300, 16), Box(20, 10, 280, 220)]
)
def test_a_view_shows_the_target_at_its_box(box):
    picture, gallery = picture_of(paste(backdrop(), box)), Gallery()
    gallery.add(picture, box, 1)
    (view,) = gallery.views(SIZE_WH)
    assert view.box == box
    assert difference(view, picture.crop(box, (32, 32))) < 20
    assert difference(view, picture.crop(box.moved(box.w / 8, 0), (32, 32))) > 25


def test_a_view_from_a_window_holds_no_more_than_the_window():
    box, gallery = Box(60, 80, 40, 48), Gallery()
    window = Frame(paste(backdrop(), box)[60:150, 40:130], None, (40, 60), 1.0, SIZE_WH)
    gallery.add(picture_of(window), box, 1)
    (view,) = gallery.views(SIZE_WH)
    assert view.picture.extent == pytest.approx((40, 60, 90, 90), abs=1)
    assert difference(view, texture((32, 32), 2)) < 10


def test_the_first_view_stays_and_the_others_reach_back():
    picture, gallery = picture_of(backdrop()), Gallery()
    for number in range(47):
        gallery.add(picture, Box(number, 0, 20, 20), number)
    assert [view.box.x for view in gallery.views(SIZE_WH)] == [0, 27, 43, 46]


def test_doubtful_views_are_not_kept():
    picture, gallery = picture_of(backdrop()), Gallery()
    for number, score in enumerate([1.0, 0.6, 0.9]):
        gallery.offer(picture, Box(number, 0, 20, 20), score, number * INTERVAL_FRAMES)
    assert [view.box.x for view in gallery.views(SIZE_WH)] == [0, 2]


@pytest.mark.parametrize("name", followspot.TRACKERS)
def test_every_tracker_fills_the_gallery(name):
    frames, truth = moving_target(INTERVAL_FRAMES + 6)
    tracker = followspot.create(name)
    tracker.init(frames[0], truth[0])
    for frame in frames[1:]:
        tracker.update(frame)
    first, verified = views_of(tracker)
    assert first.box == truth[0]
    assert verified.box.iou(truth[INTERVAL_FRAMES]) > 0.7
    assert difference(first, texture((32, 32), 2)) < 10


def test_nothing_is_kept_while_the_target_is_away():
    (frame,), (box,) = moving_target(1)
    tracker = followspot.create()
    tracker.init(frame, box)
    for _ in range(INTERVAL_FRAMES + 6):
        tracker.update(backdrop())
    assert len(views_of(tracker)) == 1


@pytest.mark.parametrize(
    ("size_wh", "box"),
    [
        ((8, 8), (2, 2, 4, 4)),
        ((320, 240), (-636, -476, 640, 480)),
        ((32_000, 8), (31_996, 0, 64_000, 8)),
        ((32_000, 8), (-63_996, 0, 64_000, 8)),
    ],
)
def test_a_snapshot_opens_whatever_the_first_box(size_wh, box):
    tracker = followspot.create("asla")
    started = tracker.init(np.zeros(size_wh[::-1], np.uint8), box)
    assert followspot.restore(tracker.snapshot()).result == started
