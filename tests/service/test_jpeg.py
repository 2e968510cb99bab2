"""Partial decoding, against libjpeg's decoding of the whole picture."""

import io

import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from followspot import FrameError, Region
from followspot_protocol import FrameHeader, ProtocolError
from followspot_service.decoding.images import decode
from tests.scenes import texture
from tests.service.wire import encode, without_huffman_tables

SIZE_WH = 651, 397
noise = np.random.default_rng(0).integers(0, 256, (*SIZE_WH[::-1], 3), np.uint8)
PICTURE = cv2.addWeighted(texture(SIZE_WH, 3, (40, 30)), 0.8, noise, 0.2, 0)


def sampled(name):
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{name}")
    return encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor)


def by_pillow(**options):
    Image.fromarray(PICTURE).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


PARTIAL = {name: sampled(name) for name in ("420", "422", "440", "444")} | {
    "grey": encode(PICTURE[..., 0], ".jpg"),
    "best": encode(noise, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 100),
    "worst": encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_QUALITY, 3),
    "optimised": encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_OPTIMIZE, 1),
    "restarts": encode(PICTURE, ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, 7),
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


def parts(jpeg, *needs):
    return decode(FrameHeader(), memoryview(jpeg), list(needs), SIZE_WH, 10**6)[1]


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
    colours = "GRAY" if kind == "grey" else "BGR"
    width = int(651 * frame.scale)
    whole = simplejpeg.decode_jpeg(PARTIAL[kind], colours, min_width=width, strict=False).squeeze()
    same = whole[int(top * frame.scale) :, int(left * frame.scale) :][:rows, :columns]
    # Colour is interpolated between blocks, so the part's own rim differs.
    np.testing.assert_array_equal(frame.pixels[2:-2, 2:-2], same[2:-2, 2:-2])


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


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.sampled_from(["worst", "restarts", "optimised"]),
    st.lists(st.tuples(st.integers(3, 700) | st.integers(3, 5000), st.binary(max_size=4))),
    regions,
)
def test_damage_gives_pixels_or_a_refusal(kind, damage, need):
    jpeg = bytearray(PARTIAL[kind])
    for position, replacement in damage:
        jpeg[position : position + 1] = replacement
    try:
        (frame,) = parts(bytes(jpeg), need)
    except (FrameError, ProtocolError) as error:
        assert str(error)
    else:
        assert frame.pixels.dtype == np.uint8


def turned():
    exif = Image.Exif()
    exif[0x0112] = 3
    return by_pillow(exif=exif)


@pytest.mark.parametrize("need", [None, Region(300, 250, 90, 90, 1), Region(0, 0, *SIZE_WH, 0.5)])
@pytest.mark.parametrize(
    "jpeg",
    [PARTIAL["420"], PARTIAL["webcam"], PARTIAL["restarts"], by_pillow(progressive=True), turned()],
    ids=["plain", "webcam", "restarts", "progressive", "turned"],
)
def test_a_cut_jpeg_is_refused_even_if_it_ends_properly(jpeg, need):
    with pytest.raises(FrameError, match="cut short"):
        parts(jpeg[: len(jpeg) // 3] + b"\xff\xd9", need)


def test_a_jpeg_cut_below_the_region_is_still_refused():
    with pytest.raises(FrameError, match="cut short"):
        parts(PARTIAL["420"][:-2000], Region(0, 0, 50, 50, 1))
