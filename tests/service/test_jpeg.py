"""Partial decoding, against libjpeg's decoding of the whole picture."""

import io
import random
import re
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from followspot import TRACKERS, FrameError, Region
from followspot.frame import DeferredPixels
from followspot_protocol import FrameHeader, ProtocolError
from followspot_service.decoding import jpeg as partial_decoding
from followspot_service.decoding.images import Payload
from tests.scenes import moving_target, texture
from tests.service.offline import new_session, take
from tests.service.wire import boxes_of, encode, without_huffman_tables

SIZE_WH = 651, 397
noise = np.random.default_rng(0).integers(0, 256, (*SIZE_WH[::-1], 3), np.uint8)
PICTURE = cv2.addWeighted(texture(SIZE_WH, 3, (40, 30)), 0.8, noise, 0.2, 0)


def sampled(name):
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}")
    return encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor)


def by_pillow(**options):
    Image.fromarray(PICTURE).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def by_ffmpeg(pixel_format, **options):
    encoder = av.CodecContext.create("mjpeg", "w")
    (encoder.width, encoder.height), encoder.pix_fmt = SIZE_WH, pixel_format
    encoder.options = options
    frame = av.VideoFrame.from_ndarray(PICTURE, "bgr24").reformat(format=pixel_format)
    return bytes(encoder.encode(frame)[0])


def before_restarts(jpeg, stray):
    head, scan = jpeg.split(b"\xff\xda")
    return head + b"\xff\xda" + re.sub(rb"(?=\xff[\xd0-\xd7])", stray, scan)


RESTARTS = encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, 7)
PARTIAL = {name: sampled(name) for name in ("420", "422", "440", "444")} | {
    "grey": encode(PICTURE[..., 0], ".jpg"),
    "best": encode(noise, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 100),
    "worst": encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 3),
    "optimised": encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_OPTIMIZE, 1),
    "restarts": RESTARTS,
    "zeros before restarts": before_restarts(RESTARTS, bytes(3)),
    "fill before restarts": before_restarts(RESTARTS, b"\xff\xff"),
    "ffmpeg": by_ffmpeg("yuvj420p"),
    "ffmpeg in slices": by_ffmpeg("yuvj420p", slices="4"),
    "webcam": without_huffman_tables(encode(PICTURE, ".jpg")),
    "padded": encode(PICTURE, ".jpg") + bytes(100),
    "stray bytes": encode(PICTURE, ".jpg")[:-2] + bytes(40) + b"\xff\xd9",
    "rgb": by_pillow(keep_rgb=True),
}
regions = st.builds(
    Region,
    st.integers(-20, 620),
    st.integers(-20, 370),
    st.integers(40, 300),
    st.integers(40, 300),
    st.sampled_from([1, 1 / 2, 1 / 3, 1 / 4, 1 / 9]),
)


def unread_parts(jpeg, *needs):
    return Payload(FrameHeader(), memoryview(jpeg), list(needs), SIZE_WH, 10**6).decode()[1]


def parts(jpeg, *needs):
    return [replace(frame, pixels=frame.pixels[:, :]) for frame in unread_parts(jpeg, *needs)]


def assert_has_libjpegs_pixels(frame, jpeg):
    width, height = (-(-side // round(1 / frame.scale)) for side in frame.size_wh)
    colours = "GRAY" if frame.pixels.ndim == 2 else "BGR"
    whole = simplejpeg.decode_jpeg(jpeg, colours, min_width=width, min_height=height, strict=False)
    left, top = (int(start * frame.scale) for start in frame.origin_xy)
    rows, columns = frame.pixels.shape[:2]
    assert np.array_equal(np.atleast_3d(frame.pixels), whole[top:, left:][:rows, :columns])


@pytest.mark.parametrize("kind", PARTIAL)
@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(regions)
def test_a_part_has_the_pixels_of_the_whole(kind, need):
    (frame,) = parts(PARTIAL[kind], need)
    assert frame.scale >= need.scale and frame.size_wh == SIZE_WH
    rows, columns = frame.pixels.shape[:2]
    left, top = frame.origin_xy
    assert left <= max(need.x, 0) and left + columns / frame.scale >= min(need.x + need.w, 651)
    assert top <= max(need.y, 0) and top + rows / frame.scale >= min(need.y + need.h, 397)
    assert columns / frame.scale < need.w + 40
    assert_has_libjpegs_pixels(frame, PARTIAL[kind])


def some_span(length, chance):
    start = chance.choice([0, length - 1, *(chance.randrange(length) for _ in range(4))])
    return slice(
        start, start + chance.choice([1, 3, length // 3, length // 2]), chance.randint(1, 2)
    )


@pytest.mark.parametrize("kind", PARTIAL)
def test_a_part_gives_the_same_pixels_however_it_is_read(kind):
    chance = random.Random(kind)
    for _ in range(40):
        corner = chance.choice([(0, 0), (170, 90), (351, 147)])
        need = Region(*corner, 300, 250, chance.choice([1, 1 / 2, 1 / 4, 1 / 8]))
        (whole,), (unread,) = parts(PARTIAL[kind], need), unread_parts(PARTIAL[kind], need)
        assert isinstance(unread.pixels, DeferredPixels)
        assert unread.pixels.shape == whole.pixels.shape
        for _ in range(2):
            key = tuple(some_span(length, chance) for length in whole.pixels.shape[:2])
            assert np.array_equal(unread.pixels[key], whole.pixels[key])


@pytest.mark.parametrize("tracker", TRACKERS)
def test_decoding_only_what_is_read_changes_no_box(tracker, monkeypatch):
    frames, boxes = moving_target(12, (1280, 720), (500, 300, 80, 96))
    jpegs, decode_jpeg = [encode(frame, ".jpg") for frame in frames], partial_decoding.decode_jpeg

    def track():
        session, sizes = new_session(box=list(boxes[0]), tracker=tracker), []

        def counted(*arguments, **options):
            sizes.append((pixels := decode_jpeg(*arguments, **options)).size)
            return pixels

        monkeypatch.setattr(partial_decoding, "decode_jpeg", counted)
        return boxes_of([take(session, jpeg) for jpeg in jpegs]), sum(sizes)

    found, decoded = track()
    monkeypatch.setattr(partial_decoding, "_LEAST_DEFERRED_TILES", 10**9)
    expected, all_decoded = track()
    assert found == expected
    assert decoded < all_decoded if tracker == "fused" else decoded < 1.2 * all_decoded


@pytest.mark.parametrize("interval_tiles", [0, 41])
def test_the_lanes_find_nearly_every_block(interval_tiles):
    from followspot_service.decoding import huffman

    data = encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, interval_tiles)
    head = partial_decoding.Head(data)
    ends, index = np.zeros(head.interval_count, np.int64), np.empty((25, 41, 6, 3), np.int32)
    bits = huffman.unescape(np.frombuffer(data, np.uint8)[head.end :], ends)
    tables = partial_decoding._step_tables(*head.coding)
    assert huffman.index_blocks(bits, ends, *tables, head.interval_tiles, index)
    bounds = np.zeros(huffman._LANES + 1, np.int64)
    hints = np.zeros(huffman._LANES * huffman._LANE_HINTS, np.uint64)
    span_bits = huffman._share_out(0, 10**6, ends, bounds)
    found = hints[: huffman._scout(bits, *tables, bounds, hints)] >> huffman._POSITION
    block_ends = index[..., 2][index[..., 2] < span_bits]
    assert len(block_ends) > 500 and np.isin(block_ends, found).mean() > 0.85


def test_a_scan_marker_in_a_thumbnail_or_a_comment_does_not_end_the_head():
    jpeg = by_pillow(comment=b"\xff\xda\0\2")
    (frame,) = parts(jpeg, Region(100, 100, 200, 150, 1))
    assert frame.pixels.shape[1] < 240
    assert_has_libjpegs_pixels(frame, jpeg)


def test_one_need_does_not_change_what_another_gets():
    need = Region(100, 100, 200, 150, 0.5)
    (alone,) = parts(PARTIAL["420"], need)
    together, whole, _ = parts(PARTIAL["420"], need, None, Region(0, 300, 50, 50, 1))
    np.testing.assert_array_equal(alone.pixels, together.pixels)
    assert whole.pixels.shape == PICTURE.shape


@pytest.mark.parametrize("kind", PARTIAL)
def test_a_whole_decode_equals_opencvs(kind):
    expected = cv2.imdecode(np.frombuffer(PARTIAL[kind], np.uint8), cv2.IMREAD_ANYCOLOR)
    np.testing.assert_array_equal(parts(PARTIAL[kind], None)[0].pixels.squeeze(), expected)


@pytest.mark.parametrize("jpeg", [by_pillow(progressive=True), sampled("411")], ids=["prog", "411"])
def test_other_layouts_are_decoded_whole(jpeg):
    (frame,) = parts(jpeg, Region(100, 100, 50, 50, 1))
    np.testing.assert_array_equal(frame.pixels, cv2.imdecode(np.frombuffer(jpeg, np.uint8), 1))


def mutated(jpeg, chance):
    jpeg = bytearray(jpeg)
    markers = [found.start() for found in re.finditer(rb"\xff[^\x00]", jpeg)]
    for _ in range(chance.choice([1, 1, 2, 4])):
        near_marker = chance.choice(markers) + chance.choice([0, 0, 1, chance.randrange(20)])
        position = max(chance.choice([near_marker, chance.randrange(len(jpeg))]), 3)
        marker = bytes([255, chance.randrange(0xC0, 0xE0)])
        new = chance.choice([b"", b"\0", b"\0\0\0", b"\xff", marker, chance.randbytes(1)])
        jpeg[position : position + chance.choice([0, 1, 1, 2, 50])] = new
    return bytes(jpeg)


@pytest.mark.parametrize("kind", PARTIAL)
def test_damage_gives_libjpegs_pixels_or_a_refusal(kind):
    chance, cut_out = random.Random(kind), 0
    for _ in range(60):
        jpeg = mutated(PARTIAL[kind], chance)
        corner, sides = [chance.randrange(380) for _ in "xy"], [chance.randint(8, 200)] * 2
        need = Region(*corner, *sides, chance.choice([1, 1 / 2, 1 / 4, 1 / 8]))
        try:
            _, (frame,) = unread_parts(jpeg, need), unread_parts(jpeg, need)
        except (FrameError, ProtocolError):
            continue
        if frame.full_size_wh:
            assert_has_libjpegs_pixels(replace(frame, pixels=frame.pixels[:, :]), jpeg)
            cut_out += 1
    assert cut_out >= 5


@pytest.mark.parametrize("need", [None, Region(100, 100, 150, 150, 1), Region(0, 0, *SIZE_WH, 0.5)])
def test_a_fault_that_follows_a_warning_is_still_refused(need):
    stray_byte = PARTIAL["420"].replace(b"\xff\xc0", b"\0\xff\xc0", 1)
    without_quantisation = stray_byte.replace(b"\xff\xdb", b"\xff\xfe")
    for _ in range(2):  # the second time its head is known
        with pytest.raises(FrameError, match="damaged"):
            unread_parts(without_quantisation, need)


def test_the_kernels_check_their_bounds():
    from followspot_service.decoding import huffman

    beyond = np.array([[[[0, 0, 4000]]]], np.int32)
    with pytest.raises(IndexError):
        huffman.copy_blocks(np.zeros(16, np.uint8), beyond, 1)


@pytest.mark.parametrize("need", [None, Region(100, 100, 50, 50, 1)])
@pytest.mark.parametrize("jpeg", [by_pillow(progressive=True), RESTARTS], ids=["prog", "baseline"])
def test_what_follows_the_end_marker_is_ignored(jpeg, need):
    appended = random.Random(0).randbytes(8_000_000)
    (frame,) = parts(jpeg + appended, need)
    np.testing.assert_array_equal(frame.pixels, parts(jpeg, need)[0].pixels)
    with pytest.raises(FrameError):
        parts(jpeg[:2000] + b"\xff\xd9" + appended, need)


def test_scans_are_limited():
    jpeg = by_pillow(progressive=True)
    last_scan = jpeg[jpeg.rindex(b"\xff\xda") : -2]
    with pytest.raises(FrameError, match="limited to 100 scans"):
        parts(jpeg[:-2] + last_scan * 100 + b"\xff\xd9", None)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 3
    return by_pillow(exif=exif)


@pytest.mark.parametrize("need", [None, Region(300, 250, 90, 90, 1), Region(0, 0, *SIZE_WH, 0.5)])
@pytest.mark.parametrize(
    "jpeg",
    [
        *map(PARTIAL.get, ["420", "webcam", "restarts", "zeros before restarts"]),
        by_pillow(progressive=True),
        turned(),
    ],
    ids=["plain", "webcam", "restarts", "stray zeros", "progressive", "turned"],
)
def test_a_cut_jpeg_is_refused_even_if_it_ends_properly(jpeg, need):
    with pytest.raises(FrameError, match="cut short"):
        parts(jpeg[: len(jpeg) // 3] + b"\xff\xd9", need)


def test_a_jpeg_cut_below_the_region_is_still_refused():
    with pytest.raises(FrameError, match="cut short"):
        parts(PARTIAL["420"][:-2000], Region(0, 0, 50, 50, 1))
