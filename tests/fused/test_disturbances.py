"""What cameras do to a generated scene, and the status that must follow."""

import cv2
import numpy as np
import pytest

import followspot
from followspot import Box, state
from followspot.fused.decide import decide
from followspot.fused.measure.stage import measure
from followspot.fused.propose.stage import propose
from followspot.picture import Levels, Picture
from followspot_client import connect
from tests.scenes import backdrop, paste, texture

BACKGROUND = backdrop((640, 480))
START = Box(100, 200, 44, 52)
SETTLED = START.moved(30, 0)


def settled():
    tracker = followspot.create()
    tracker.init(paste(BACKGROUND, START), START)
    for step in range(1, 31):
        tracker.update(paste(BACKGROUND, START.moved(step, 0)))
    return tracker


def changes(results):
    return np.count_nonzero(np.diff([result.status == "tracking" for result in results]))


@pytest.mark.parametrize("grey", [False, True])
def test_a_target_gone_with_a_cut_is_lost_at_once_and_its_box_stays(grey):
    tracker, scene = settled(), texture((640, 480), 11, (40, 30))
    scene = cv2.cvtColor(scene, cv2.COLOR_BGR2GRAY) if grey else scene
    results = [tracker.update(np.roll(scene, 2 * step, axis=1)) for step in range(40)]
    assert results[0].status != "tracking"
    assert {result.status for result in results[2:]} == {"lost"}
    assert len({result.box for result in results[2:]}) == 1


def test_a_target_that_has_left_the_picture_is_lost_at_once():
    tracker, box = settled(), SETTLED
    while box.x + box.w > 0:
        box = box.moved(-4, 0)
        tracker.update(paste(BACKGROUND, box))
    assert {tracker.update(BACKGROUND).status for _ in range(3, 30)} == {"lost"}


@pytest.mark.parametrize("growth", [0.72, 0.88, 1.13, 1.4])
def test_a_target_that_comes_back_at_another_size_is_found(growth):
    tracker, back = settled(), SETTLED.moved(90, -60).grown(growth)
    assert [tracker.update(BACKGROUND).status for _ in range(20)][-1] != "tracking"
    result = [tracker.update(paste(BACKGROUND, back)) for _ in range(30)][-1]
    assert result.status == "tracking"
    assert result.box.iou(back) > 0.7


def test_a_hidden_target_is_waited_for_and_comes_back_without_flicker():
    tracker, clear = settled(), paste(BACKGROUND, SETTLED)
    covered = paste(clear, SETTLED.grown(1.6), seed=9)
    hidden = [tracker.update(covered) for _ in range(20)]
    back = [tracker.update(clear) for _ in range(30)]
    assert {result.status for result in hidden[2:]} == {"occluded"}
    assert changes(hidden + back) <= 2
    assert back[-1].status == "tracking"


def test_repeated_frames_do_not_unsettle_the_status():
    tracker = settled()
    boxes = [SETTLED.moved(12 * (step // 4), 4 * (step // 4)) for step in range(60)]
    results = [tracker.update(paste(BACKGROUND, box)) for box in boxes]
    assert {result.status for result in results} == {"tracking"}
    assert results[-1].box.iou(boxes[-1]) > 0.75


def test_the_box_keeps_up_with_a_twofold_zoom_in_fifteen_frames():
    tracker, frame = settled(), paste(BACKGROUND, SETTLED)
    for factor in 2 ** np.minimum(np.arange(1, 21) / 15, 1):
        zoom = cv2.getRotationMatrix2D(SETTLED.center_xy, 0, factor)
        result = tracker.update(cv2.warpAffine(frame, zoom, (640, 480)))
    assert result.status == "tracking"
    assert result.box.iou(SETTLED.grown(2)) > 0.75


def test_the_box_follows_a_change_of_shape():
    tracker = settled()
    for stretch in np.geomspace(1, 1.6, 40):
        box = Box.around(*SETTLED.center_xy, SETTLED.w * stretch, SETTLED.h / stretch)
        result = tracker.update(paste(BACKGROUND, box))
    assert result.box.iou(box) > 0.7


def test_a_twin_that_walks_behind_never_takes_the_box():
    def scene(box):
        return paste(paste(BACKGROUND, box.moved(-70, 0)), box)

    tracker = followspot.create()
    tracker.init(scene(START), START)
    for step in range(1, 120):
        box = START.moved(3 * step, 10 * np.sin(step / 7))
        assert tracker.update(scene(box)).box.iou(box) > 0.5


@pytest.mark.parametrize("windows", [False, True])
def test_the_service_notices_a_distant_twin_too(server, windows):
    with_twin = paste(backdrop((1280, 720)), START.moved(250, 0))
    frames = [paste(with_twin, START.moved(0, step / 2)) for step in range(100)] + [with_twin] * 60
    with connect(server.url, START, windows=windows, encoding="jpeg") as session:
        results = list(session.track(frames))
    assert results[99].status == "tracking"
    assert "tracking" not in [result.status for result in results[104:]]


def test_the_whole_picture_is_asked_for_now_and_then_unless_lookalikes_are_off():
    def whole_share(**settings):
        tracker, frame = followspot.create(**settings), paste(BACKGROUND, START)
        tracker.init(frame, START)
        return np.mean([tracker.update(frame).region[:4] == (0, 0, 640, 480) for _ in range(100)])

    assert 0 < whole_share() < 0.1
    assert whole_share(lookalikes=False) == 0


def test_rigid_keeps_the_first_aspect():
    tracker = followspot.create(rigid=True)
    tracker.init(paste(BACKGROUND, START), START)
    for stretch in np.geomspace(1, 1.4, 30):
        box = tracker.update(paste(BACKGROUND, START._replace(w=START.w * stretch))).box
        assert box.w / box.h == pytest.approx(START.w / START.h)


@pytest.mark.parametrize("shown", [BACKGROUND, paste(BACKGROUND, SETTLED)], ids=["gone", "there"])
def test_only_learning_changes_the_model(shown):
    tracker = settled()
    model, picture = tracker.model, Picture(followspot.Frame(shown), (640, 480), Levels())
    before = {key: array.copy() for key, array in state.flatten(model).items()}
    search, proposals = propose(model, tracker.settings, picture, tracker._expect(1))
    decide(tracker.fitted, search, measure(model, search, proposals), model.trend)
    np.testing.assert_equal(state.flatten(model), before)
