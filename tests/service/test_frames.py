"""Frames of every kind, through the socket and through REST."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

import followspot
from followspot import Box, Frame
from followspot_protocol import FrameHeader, Window
from tests.scenes import moving_target
from tests.service.offline import new_session, surroundings, take
from tests.service.wire import (
    BOX,
    BOXES,
    FRAMES,
    Remote,
    boxes_of,
    encode,
    http,
    library_boxes,
    raw,
    refusal,
    without_huffman_tables,
)

FEW = FRAMES[:6]


@pytest.fixture(params=["socket", "rest"])
def track(request, server):
    def replies(messages, **fields):
        remote = Remote.create(server, **fields)
        if request.param == "rest":
            return remote.post_frames(messages)
        with remote.stream() as socket:
            return socket.ask_each(messages)

    return replies


def grey(frame):
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def thermal(frame):
    pixels = 7900 + grey(frame).astype(np.uint16)
    pixels[0, 0] = 65535
    return pixels


def rotated_by_exif(frame):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(frame[..., ::-1])).save(file := io.BytesIO(), "JPEG", exif=exif)
    return file.getvalue()


def assert_follows(replies, truths):
    assert [reply["targets"][0]["status"] for reply in replies] == ["tracking"] * len(replies)
    assert Box(*boxes_of(replies)[-1]).iou(truths[len(replies) - 1]) > 0.7


@pytest.mark.parametrize("tracker", followspot.TRACKERS)
def test_every_tracker_gives_the_librarys_boxes(track, tracker):
    replies = track(map(encode, FEW), tracker=tracker, seed=5)
    assert [reply["frame"] for reply in replies] == list(range(len(FEW)))
    assert boxes_of(replies) == library_boxes(FEW, tracker=tracker, seed=5)


@pytest.mark.parametrize("send", [raw, encode])
@pytest.mark.parametrize(
    "convert", [grey, thermal, lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA)]
)
def test_every_pixel_layout_gives_the_librarys_boxes(track, send, convert):
    frames = list(map(convert, FEW))
    assert boxes_of(track(map(send, frames))) == library_boxes(frames)


@pytest.mark.parametrize(
    "send",
    [
        rotated_by_exif,
        lambda frame: encode(frame, ".jpg"),
        lambda frame: without_huffman_tables(encode(frame, ".jpg")),
        lambda frame: encode(frame, ".jpg", cv2.IMWRITE_JPEG_PROGRESSIVE, 1),
        lambda frame: encode(frame, ".webp", cv2.IMWRITE_WEBP_QUALITY, 90),
    ],
    ids=["exif", "jpeg", "webcam", "progressive", "webp"],
)
def test_lossy_files_are_tracked_upright(track, send):
    frames, truths = moving_target(5, (640, 360), step_xy=(4, 2))
    replies = track(map(send, frames))
    assert replies[-1]["size"] == [640, 360]
    assert_follows(replies, truths)


def test_full_decode_gives_the_librarys_boxes_on_large_jpegs(track):
    frames, truths = moving_target(5, (960, 540), start=(300, 100, 200, 240))
    jpegs = [encode(frame, ".jpg") for frame in frames]
    decoded = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in jpegs]
    exact = track(jpegs, box=truths[0], full_decode=True)
    assert boxes_of(exact) == library_boxes(decoded, truths[0])
    assert_follows(track(jpegs, box=truths[0]), truths)


def test_the_track_carries_on_at_a_new_resolution_and_in_grey(track):
    sizes = [(640, 480)] * 2 + [(1280, 960)] * 2 + [(480, 360)] * 2
    frames = [cv2.resize(frame, size) for frame, size in zip(FEW, sizes, strict=True)]
    frames[-1] = grey(frames[-1])
    replies = track([encode(frame, ".jpg") for frame in frames], box=BOXES[0].rescaled(2, 2))
    assert_follows(replies, [box.rescaled(1.5, 1.5) for box in BOXES])


def huge_jpeg():
    jpeg = bytearray(encode(FRAMES[0][:8, :8], ".jpg"))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 12000, 12000)
    return bytes(jpeg)


def huge_png():
    png = bytearray(encode(FRAMES[0][:8, :8]))
    struct.pack_into(">II", png, 16, 30000, 30000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    return bytes(png)


def huge_webp():
    webp = bytearray(encode(FRAMES[0][:8, :8], ".webp", cv2.IMWRITE_WEBP_QUALITY, 50))
    struct.pack_into("<HH", webp, 26, 16000, 16000)
    return bytes(webp)


BAD_FRAMES = [
    (b"", "bad_frame"),
    (b"not an image", "bad_frame"),
    (encode(FRAMES[0], ".jpg")[:-500], "bad_frame"),
    (encode(FRAMES[0], ".jpg")[:100], "bad_frame"),
    (encode(FRAMES[0], ".jpg")[:-5000] + b"\xff\xd9", "bad_frame"),
    (encode(FRAMES[0])[:-500], "bad_frame"),
    (encode(FRAMES[0], ".webp")[:-500], "bad_frame"),
    (raw(FRAMES[0])[:-1], "bad_frame"),
    (raw(FRAMES[0])[:20], "bad_frame"),
    (raw(FRAMES[0], timestamp_s=float("nan")), "bad_frame"),
    (raw(FRAMES[0], window=Window((100, 0), 1.0, (320, 240))), "bad_frame"),
    (raw(FRAMES[0], window=Window((0, 0), 1.0, (30000, 30000))), "too_large"),
    (huge_jpeg(), "too_large"),
    (huge_png(), "too_large"),
    (huge_webp(), "too_large"),
]


def test_a_bad_frame_uses_up_a_number_and_nothing_else(track):
    frames = FRAMES[: len(BAD_FRAMES)]
    pairs = zip(BAD_FRAMES, frames, strict=True)
    replies = track([message for (bad, _), frame in pairs for message in (bad, raw(frame))])
    assert [reply["frame"] for reply in replies] == list(range(2 * len(frames)))
    assert [reply["code"] for reply in replies[::2]] == [code for _, code in BAD_FRAMES]
    assert boxes_of(replies[1::2]) == library_boxes(frames)


@pytest.mark.parametrize(("channels", "quality"), [(3, 50), (3, 101), (4, 50)])
def test_each_kind_of_webp_is_measured_from_its_header(channels, quality):
    pixels = np.dstack([FRAMES[0], FRAMES[0]])[..., :channels]
    webp = encode(pixels, ".webp", cv2.IMWRITE_WEBP_QUALITY, quality)
    assert "is 320×240" in take(new_session(surroundings(max_pixels=76_799)), webp)["message"]


def test_rest_gives_a_bad_frame_its_status(server):
    remote = Remote.create(server)
    assert refusal(remote.post_frame(b"no")) == (422, "bad_frame")
    assert refusal(remote.post_frame(huge_jpeg())) == (413, "too_large")


def test_timestamps_reach_the_tracker_and_are_echoed(track):
    times_s = [10.0, 10.033, 10.066, 10.466, 10.482, 10.515]
    replies = track([raw(frame, timestamp_s=at) for frame, at in zip(FEW, times_s, strict=True)])
    assert [reply["timestamp_s"] for reply in replies] == times_s
    assert boxes_of(replies) == library_boxes(map(Frame, FEW, times_s))
    assert min(replies[-1]["timing_ms"].values()) > 0


@pytest.mark.parametrize(("timestamp", "unit"), [(1.8e15, "microseconds"), (1.8e18, "nanoseconds")])
def test_a_timestamp_in_another_unit_is_told_so(track, timestamp, unit):
    (reply,) = track([raw(FRAMES[0], timestamp_s=timestamp)])
    assert reply["code"] == "bad_frame" and unit in reply["message"]


@pytest.mark.parametrize(
    "body",
    [
        lambda frame: {"content": encode(frame)},
        lambda frame: {"content": raw(frame)},
        lambda frame: {"files": {"image": encode(frame)}},
    ],
    ids=["file", "raw", "form"],
)
def test_a_posted_frame_takes_its_number_and_time_from_the_query(server, body):
    url, stamps = f"{Remote.create(server).url}/frames", [(100, 9.5), (101, 9.6), (104, 10.1)]
    replies = [
        http.post(url, params={"frame": number, "timestamp_s": at}, **body(frame)).json()
        for frame, (number, at) in zip(FRAMES, stamps, strict=False)
    ]
    assert [(reply["frame"], reply["timestamp_s"]) for reply in replies] == stamps
    assert boxes_of(replies) == library_boxes(map(Frame, FRAMES, [9.5, 9.6, 10.1]))


@pytest.mark.parametrize("query", ["frame=4", "frame=-1", "timestamp=1", "timestamp_s=nan"])
def test_a_query_that_cannot_be_used_is_refused(server, query):
    url = f"{Remote.create(server).url}/frames?{query}"
    assert refusal(http.post(url, content=raw(FRAMES[0], frame=3))) == (422, "bad_request")


def test_a_gap_in_the_numbers_counts_as_time(track):
    replies = track([raw(FRAMES[number], frame=number) for number in (0, 1, 6, 7)])
    frames = [FRAMES[0], FRAMES[1], Frame(FRAMES[6], skipped_before=4), FRAMES[7]]
    assert boxes_of(replies) == library_boxes(frames)


def test_a_frame_sent_twice_is_tracked_once(track):
    replies = track([raw(FRAMES[number], frame=number) for number in (0, 1, 1, 0, 2, 5, 4)])
    assert replies[2:4] == [replies[1], replies[0]]
    assert boxes_of([replies[4]]) == library_boxes(FRAMES[:3])[2:]
    assert (replies[6]["code"], replies[6]["frame"]) == ("stale_frame", 4)


def test_a_box_outside_the_first_frame_waits_for_one_that_fits(track):
    replies = track([raw(FRAMES[0][:20, :20]), raw(FRAMES[0])])
    assert replies[0]["code"] == "bad_box" and "outside" in replies[0]["message"]
    assert boxes_of(replies[1:]) == [BOX]


def test_windows_are_tracked_with_several_in_flight(server):
    frames, truths = moving_target(16, (640, 360), step_xy=(3, 1))
    with Remote.create(server).stream() as socket:
        replies = [socket.ask(raw(frames[0]))]
        for first in range(1, 16, 3):
            x, y, w, h, _ = replies[-1]["region"].values()
            assert w * h < 640 * 360 / 3
            for frame in frames[first : first + 3]:
                window = Window((x, y), 1.0, (640, 360))
                socket.send(raw(frame[y : y + h + 8, x : x + w + 8], window=window))
            replies += [socket.receive() for _ in range(3)]
        assert_follows(replies, truths)
        elsewhere = raw(frames[-1][300:, 560:], window=Window((560, 300), 1.0, (640, 360)))
        missed = socket.ask_each([elsewhere] * 5)[-1]
    assert missed["targets"][0]["status"] != "tracking"
    assert (missed["region"]["w"], missed["region"]["h"]) == (640, 360)


def test_raw_4k_frames_pass(track):
    frames, truths = moving_target(2, (3840, 2160), start=(2000, 1000, 200, 240))
    assert_follows(track(map(raw, frames), box=truths[0]), truths)


def test_a_header_may_stand_before_an_image_file(track):
    (reply,) = track([FrameHeader(frame=40).pack() + encode(FRAMES[0])])
    assert (reply["frame"], boxes_of([reply])) == (40, [BOX])
