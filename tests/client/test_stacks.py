"""Image files that hold several frames."""

import cv2
import numpy as np
import pytest
from PIL import Image

from followspot_client import BadFrameError, TruncatedSourceError, open_source
from tests.scenes import moving_target

COLOUR = moving_target(4)[0]
THERMAL = [frame[..., 0].astype(np.uint16) + 7900 for frame in COLOUR]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")


def write_stack(path, frames):
    assert cv2.imwritemulti(str(path), frames)
    return path


def save_with_pillow(path, images, **options):
    images[0].save(path, save_all=True, append_images=images[1:], **options)
    return path


def pixels_of(path):
    return [frame.pixels for frame in open_source(path)]


@pytest.mark.parametrize("frames", [COLOUR, THERMAL, [frame[..., 0] for frame in COLOUR]])
def test_every_page_of_a_tiff_is_a_frame(tmp_path, frames):
    source = open_source(write_stack(tmp_path / "stack.TIF", frames))
    assert (source.frame_count, [frame.index for frame in source]) == (4, [0, 1, 2, 3])
    assert np.array_equal([frame.pixels for frame in source], frames)


def test_big_endian_pages_come_in_this_machines_order(tmp_path):
    images = [
        Image.frombytes("I;16B", (320, 240), page.astype(">u2").tobytes()) for page in THERMAL
    ]
    pixels = pixels_of(save_with_pillow(tmp_path / "imagej.tif", images))
    assert pixels[3].dtype == np.uint16 and np.array_equal(pixels, THERMAL)


def test_an_animated_webp_gives_every_frame(tmp_path):
    images = [Image.fromarray(frame[..., ::-1]) for frame in COLOUR]
    path = save_with_pillow(tmp_path / "clip.webp", images, lossless=True, method=0)
    assert np.array_equal(pixels_of(path), COLOUR)


def test_a_recording_split_over_several_stacks_is_read_whole(tmp_path):
    write_stack(tmp_path / "part2.tif", THERMAL[:3])
    write_stack(tmp_path / "part10.tif", THERMAL[3:])
    assert [frame.index for frame in open_source(tmp_path)] == [0, 1, 2, 3]
    assert np.array_equal(pixels_of(tmp_path), THERMAL)


def test_a_thumbnail_is_no_frame(tmp_path):
    photo, thumbnail = Image.fromarray(COLOUR[0][..., ::-1]), Image.new("RGB", (32, 24))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    path = save_with_pillow(tmp_path / "photo.tif", [photo, thumbnail])
    assert np.array_equal(pixels_of(path), COLOUR[:1])


def test_a_bad_page_does_not_stop_the_others(tmp_path):
    pages = [THERMAL[0], THERMAL[1].astype(np.float32), THERMAL[2]]
    _, bad, last = open_source(write_stack(tmp_path / "mixed.tif", pages))
    with pytest.raises(BadFrameError, match=r"page 2 of .* holds float32"):
        _ = bad.pixels
    assert np.array_equal(last.pixels, THERMAL[2])


def test_a_stack_that_breaks_off_says_so_after_its_good_pages(tmp_path):
    path = write_stack(tmp_path / "cut.tif", COLOUR)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 5 // 8])
    kept = []
    with pytest.raises(TruncatedSourceError, match="breaks off after 2 pages"):
        kept.extend(frame.pixels for frame in open_source(path))
    assert np.array_equal(kept, COLOUR[:2])
