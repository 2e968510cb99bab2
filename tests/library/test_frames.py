import cv2
import numpy as np
import pytest

import followspot
from followspot import Frame, FrameError
from tests.scenes import backdrop, moving_target, paste

every_tracker = pytest.mark.parametrize("name", followspot.TRACKERS)
FRAMES, TRUTH = moving_target(14)


def follow(name, frames, box=TRUTH[0]):
    tracker = followspot.create(name)
    tracker.init(frames[0], box)
    return [tracker.update(frame) for frame in frames[1:]]


def grey(frame):
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def read_only(frame):
    frame = frame.copy()
    frame.flags.writeable = False
    return frame


LAYOUTS = {
    "bgra": lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
    "reversed channels": lambda frame: frame[..., ::-1].copy()[..., ::-1],
    "every other column": lambda frame: frame.repeat(2, axis=1)[:, ::2],
    "column-major": np.asfortranarray,
    "read-only": read_only,
}


@every_tracker
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_give_the_plain_frames_results(name, layout):
    assert follow(name, [layout(frame) for frame in FRAMES[:5]]) == follow(name, FRAMES[:5])


@every_tracker
@pytest.mark.parametrize(
    "convert", [grey, lambda f: grey(f)[..., None], lambda f: f * np.uint16(257)]
)
def test_grey_and_16_bit_frames_are_tracked(name, convert):
    assert follow(name, [convert(frame) for frame in FRAMES])[-1].box.iou(TRUTH[-1]) > 0.6


@every_tracker
def test_a_faint_thermal_target_is_tracked_beside_a_saturated_pixel(name):
    random, frames = np.random.default_rng(0), []
    for box in TRUTH:
        frame = random.normal(7900, 6, (240, 320))
        x, y, w, h = map(int, box)
        frame[y : y + h, x : x + w] += 170 + grey(paste(backdrop(), box))[y : y + h, x : x + w] / 4
        frame[75, 70] = 65535
        frames.append(frame.astype(np.uint16))
    assert follow(name, frames)[-1].box.iou(TRUTH[-1]) > 0.6


@every_tracker
@pytest.mark.parametrize("factor", [0.5, 2])
def test_the_track_carries_on_in_a_new_resolution(name, factor):
    resized = [cv2.resize(frame, None, fx=factor, fy=factor) for frame in FRAMES[6:]]
    last = follow(name, FRAMES[:6] + resized)[-1]
    assert last.box.iou(TRUTH[-1].rescaled(factor, factor)) > 0.6
    assert last.status == "tracking"


@every_tracker
def test_the_track_carries_on_when_colour_turns_to_grey(name):
    last = follow(name, FRAMES[:6] + [grey(frame) for frame in FRAMES[6:]])[-1]
    assert last.box.iou(TRUTH[-1]) > 0.6
    assert last.status == "tracking"


@every_tracker
def test_the_named_region_is_all_that_a_tracker_needs(name):
    frames, truth = moving_target(10, (1280, 720), (500, 300, 120, 100), (6, 3))
    tracker = followspot.create(name)
    result = tracker.init(frames[0], truth[0])
    for frame in frames[1:]:
        x, y, w, h, scale = result.region
        assert w * h * scale**2 < 1280 * 720 / 5
        window = cv2.resize(
            frame[y : y + h, x : x + w], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
        )
        result = tracker.update(Frame(window, None, (x, y), scale, (1280, 720)))
    assert result.box.iou(truth[-1]) > 0.7


@every_tracker
@pytest.mark.parametrize("rate", [10, 29.97])
def test_even_timestamps_give_the_same_boxes_as_none(name, rate):
    stamped = [Frame(frame, round(5 + index / rate, 3)) for index, frame in enumerate(FRAMES[:7])]
    with_time, without = follow(name, stamped), follow(name, FRAMES[:7])
    assert [result.box for result in with_time] == [result.box for result in without]


@pytest.mark.parametrize("name", ["fused", "walsa", "wdd"])
@pytest.mark.parametrize("stamped", [True, False])
def test_motion_uses_the_time_elapsed(name, stamped):
    frames, truth = moving_target(26, (640, 240), (30, 80, 36, 36), (8, 0))
    kept = [*range(12), 23, 24]
    sent = [
        Frame(frames[index], index / 30 if stamped else None, skipped_before=index - before - 1)
        for before, index in zip([-1, *kept], kept, strict=False)
    ]
    after_gap = follow(name, sent, truth[0])[-2]
    assert after_gap.box.iou(truth[23]) > 0.5
    assert after_gap.velocity_xy == pytest.approx((240, 0), abs=50)


def test_time_outs_use_the_time_elapsed():
    empty = backdrop()
    sent = [Frame(FRAMES[0], 0), Frame(empty, 0.1), Frame(empty, 0.2), Frame(empty, 5)]
    assert [result.status for result in follow("fused", sent)][1:] == ["occluded", "lost"]


@every_tracker
def test_a_bad_frame_is_as_if_it_had_not_come(name):
    tracker = followspot.create(name)
    tracker.init(FRAMES[0], TRUTH[0])
    shapes = [(0, 0, 3), (5,), (9, 9, 2), (3, 240, 320)]
    for bad in (None, b"jpeg", FRAMES[0] / 255, *(np.zeros(shape, np.uint8) for shape in shapes)):
        with pytest.raises(FrameError):
            tracker.update(bad)
    assert tracker.update(FRAMES[1]) == follow(name, FRAMES[:2])[0]


@pytest.mark.parametrize(
    "fields",
    [
        {"timestamp_s": float("nan")},
        {"scale": 0, "full_size_wh": (320, 240)},
        {"scale": 0.5},
        {"origin_xy": (float("inf"), 0), "full_size_wh": (320, 240)},
        {"full_size_wh": (0, 240)},
        {"skipped_before": -1},
    ],
)
def test_bad_numbers_beside_the_pixels_are_refused(fields):
    with pytest.raises(FrameError):
        Frame(FRAMES[0], **fields)


@pytest.mark.parametrize(
    ("timestamp", "cause"),
    [
        (1_800_000_000_000_000, "microseconds: divide it by 1,000,000$"),
        (np.int64(1_800_000_000_000_000_000), "nanoseconds: divide it by 1,000,000,000$"),
        (10**400, "seconds within"),
    ],
    ids=["µs", "ns", "huge"],
)
def test_a_timestamp_in_the_wrong_unit_is_told_so(timestamp, cause):
    with pytest.raises(FrameError, match=cause):
        Frame(FRAMES[0], timestamp)
