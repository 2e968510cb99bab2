import cv2
import numpy as np
import pytest

from followspot import Box, Frame
from followspot.picture import Levels, Picture

NOISE = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)


@pytest.fixture
def set_opencv_threads():
    before = cv2.getNumThreads()
    yield cv2.setNumThreads
    cv2.setNumThreads(before)


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize(
    "pixels", [NOISE, NOISE[..., 0], NOISE * np.uint16(257)], ids=["colour", "grey", "16 bits"]
)
def test_crops_do_not_depend_on_opencvs_threads(set_opencv_threads, pixels, rough):
    # Whole-pixel areas put many samples exactly between two pixels, where rounding decides.
    areas = np.random.default_rng(1).integers((0, 0, 10, 10), (300, 100, 16, 16), (24, 4))
    areas[:, 2:] *= 40
    picture, runs = Picture(Frame(pixels), (1280, 720), Levels(32768, 65535)), []
    for threads in (1, 2, 5):
        set_opencv_threads(threads)
        runs.append([picture.crop(Box(*area), (200, 200), rough=rough) for area in areas.tolist()])
        assert cv2.getNumThreads() == threads
    np.testing.assert_array_equal(runs[1], runs[0])
    np.testing.assert_array_equal(runs[2], runs[0])
