import math

import cv2
import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

from followspot import Box, Frame
from followspot.features.gradients import gradient_cells
from followspot.fused.colour import BINS, colour_bins, histograms
from followspot.fused.fourier import GRID, transform
from followspot.fused.layers import convolve
from followspot.fused.pose import Pose
from followspot.fused.propose.correlation import RESPONSE_REACH, CorrelationFilter
from followspot.fused.propose.motion import LastView
from followspot.fused.propose.peaks import find_peaks
from followspot.fused.view import CHANNELS, look
from followspot.picture import Levels, Picture
from tests.scenes import backdrop, paste

seeded = settings(max_examples=10, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32 - 1)


def picture_of(pixels):
    return Picture(Frame(pixels), pixels.shape[1::-1], Levels())


def low_band(values):
    kept = np.abs(np.fft.fftfreq(GRID, 1 / GRID)) < 16
    return np.fft.ifft2(np.fft.fft2(values) * np.outer(kept, kept)).real


def plain_gradient_cells(grey):
    grey = grey.astype(float)
    dx = np.zeros_like(grey)
    dx[:, 1:-1] = grey[:, 2:] - grey[:, :-2]
    padded = np.pad(grey, ((1, 1), (0, 0)), "edge")
    dy = padded[2:] - padded[:-2]
    turns = np.arctan2(dy, dx) - (np.arange(6) * np.pi / 6)[:, None, None]
    votes = np.hypot(dx, dy) * np.maximum(1 - 2 * np.abs(np.sin(turns)), 0)
    down, across = (
        np.maximum(1 - np.abs(np.arange(n) - (4 * np.arange(n // 4) + 1.5)[:, None]) / 4, 0)
        for n in grey.shape
    )
    strength, polarity = down @ votes @ across.T, down @ (votes * np.sign(np.cos(turns))) @ across.T
    energy = cv2.GaussianBlur((strength**2).sum(0), (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    gain = 1 / np.sqrt(energy + 12**2)
    return np.vstack(((strength * gain).clip(0, 0.5), 0.7 * (polarity * gain).clip(-0.5, 0.5)))


@seeded
@given(seeds, st.integers(2, 9), st.integers(2, 9))
def test_gradient_cells_match_plain_numpy(seed, rows, columns):
    grey = np.random.default_rng(seed).integers(0, 256, (4 * rows, 4 * columns), np.uint8)
    assert gradient_cells(grey) == pytest.approx(plain_gradient_cells(grey), abs=1e-4)


@seeded
@given(seeds)
def test_the_transform_is_the_ffts_low_band_about_the_middle(seed):
    values = np.random.default_rng(seed).normal(size=(2, GRID, GRID)).astype(np.float32)
    spectrum = transform(GRID, GRID).forward(values)
    frequencies = np.fft.fftfreq(GRID)[:, None] + np.fft.rfftfreq(GRID)
    centred = np.fft.rfft2(values) * np.exp(1j * np.pi * (GRID - 1) * frequencies)
    expected = centred[:, np.arange(-15, 16), :16].reshape(2, -1)
    assert spectrum[:, 0] + 1j * spectrum[:, 1] == pytest.approx(expected, abs=1e-3)
    assert transform(GRID, GRID).inverse(spectrum) == pytest.approx(low_band(values), abs=1e-4)


def test_the_filter_solves_its_least_squares_problem():
    random, side = np.random.default_rng(0), 6
    frames = [cv2.blur(random.normal(0, 0.3, (GRID, GRID, CHANNELS)), (3, 3)) for _ in range(2)]
    frames = [low_band(frame.transpose(2, 0, 1)).astype(np.float32, order="C") for frame in frames]
    offsets_xy, shares = [(0, 0), (3, -2)], [0.7, 0.3]
    solver = CorrelationFilter(np.array((5.0, 5.0)))
    solver.rebuild()
    for frame, offset_xy, rate in zip(frames, offsets_xy, (1, 0.3), strict=True):
        solver.remember(transform(GRID, GRID).forward(frame), offset_xy, rate)
    solver.solve(60)

    shifts = [(x, y) for y in range(-20, 20) for x in range(-20, 20)]
    middle = slice((GRID - side) // 2, (GRID + side) // 2)
    along = (np.arange(side) - 2.5) / 2.5
    normal = np.diag(np.tile((1 + 10 * (along**2 + along[:, None] ** 2) ** 2).ravel(), CHANNELS))
    right = 0
    for frame, offset_xy, share in zip(frames, offsets_xy, shares, strict=True):
        rows = np.array(
            [np.roll(frame, (-y, -x), (1, 2))[:, middle, middle].ravel() for x, y in shifts]
        )
        labels = np.exp(-np.square(np.subtract(shifts, offset_xy)).sum(1) / (2 * 1.1**2))
        normal, right = normal + share * rows.T @ rows, right + share * rows.T @ labels
    weights = np.linalg.solve(normal, right)
    assert solver.padded_weights[0, :, :side, :side].ravel() == pytest.approx(weights, abs=5e-4)
    eager, _ = solver.respond(transform(GRID, GRID).forward(frames[1]))
    at_target = rows[shifts.index((3, -2))] @ weights
    assert eager[RESPONSE_REACH - 4, RESPONSE_REACH + 6] == pytest.approx(at_target, rel=0.05)


def test_peaks_are_found_between_samples_and_ranked_by_the_prior():
    y, x = np.mgrid[:40, :40]
    bumps = [(10.3, 12, 1.0), (28, 30.4, 0.8), (15, 12, 0.6)]
    response = sum(top * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 4) for a, b, top in bumps)
    peaks = find_peaks(response.astype(np.float32), (1 + x / 10).astype(np.float32), 3, 8, 8)
    assert peaks == pytest.approx(np.array([(28, 30.4), (10.3, 12)]), abs=0.1)


@seeded
@given(seeds)
def test_colour_histograms_match_plain_numpy(seed):
    ycrcb = np.random.default_rng(seed).integers(0, 256, (30, 30, 3), np.uint8)
    chroma = (ycrcb[..., 1:].astype(int) - 60).clip(0, 127) // 8
    bins = ycrcb[..., 0].astype(int) // 16 * 256 + chroma[..., 0] * 16 + chroma[..., 1]
    assert np.array_equal(colour_bins(ycrcb), bins)
    v, u = (np.mgrid[:30, :30] + 0.5 - 15) / np.array((4, 6))[:, None, None]
    weights = np.maximum(1 - u**2 - v**2, 0), np.maximum(abs(u), abs(v)) > 1
    expected = [np.bincount(bins.ravel(), w.ravel(), BINS) / w.sum() for w in weights]
    assert histograms(colour_bins(ycrcb), 15, 15, 6, 4, 20) == pytest.approx(
        np.array(expected), abs=1e-5
    )


@pytest.mark.parametrize("gain", [1, 0.4])
def test_the_flow_tells_the_targets_motion_from_the_cameras(gain):
    def view_of(frame):
        return look(picture_of(frame), Pose.of(box), (10, 10), np.zeros(BINS, np.float32))

    box, last = Box(136, 96, 48, 48), LastView()
    last.keep(view_of(paste(backdrop(), box)), box)
    moved = Box(139, 92, 52, 52)
    frame = (paste(np.roll(backdrop(), (7, -21), (0, 1)), moved) * gain).astype(np.uint8)
    camera, target, continuity, brightening = last.movement(
        view_of(frame), box, [(4, -1)], (320, 240)
    )
    assert camera.move(0, 0) == pytest.approx((-21, 7), abs=0.7)
    assert target.carry(box) == pytest.approx(moved, abs=1)
    assert brightening == pytest.approx(math.log(gain), abs=0.1)
    elsewhere = last.movement(view_of(backdrop(seed=7)), box, [(4, -1)], (320, 240))
    assert elsewhere.continuity < continuity / 2
    assert elsewhere.target.similarity < target.similarity - 0.2


def test_the_flow_finds_a_turn():
    box, last = Box(130, 90, 60, 60), LastView()
    first, flat = paste(backdrop(), box), np.zeros(BINS, np.float32)
    last.keep(look(picture_of(first), Pose.of(box), (10, 10), flat), box)
    turned = cv2.warpAffine(first, cv2.getRotationMatrix2D((160, 120), -5, 1), (320, 240))
    motion = last.glance(picture_of(turned), box, (0, 0))
    assert math.degrees(motion.turn_rad) == pytest.approx(5, abs=0.7)
    assert motion.backwards() @ (*motion.move(10, 20), 1) == pytest.approx((10, 20, 1))


@pytest.mark.parametrize(("taps", "stride", "dilation"), [(2, 2, 1), (4, 2, 1), (3, 1, 2)])
def test_a_convolution_matches_scipys(taps, stride, dilation):
    random = np.random.default_rng(0)
    values, weights, bias = (
        random.normal(size=shape).astype(np.float32)
        for shape in ((8, 10, 3), (taps, taps, 3, 2), 2)
    )
    reach = dilation * (taps - 1) + 1
    spread = np.zeros((reach, reach, 3, 2))
    spread[::dilation, ::dilation] = weights
    padded = np.pad(values, [[(reach + 1 - stride) // 2] * 2] * 2 + [[0, 0]])
    planes = [scipy.signal.correlate(padded, spread[..., k], "valid") for k in range(2)]
    expected = np.maximum(np.dstack(planes)[::stride, ::stride] + bias, 0)
    assert convolve(values, weights, bias, stride, dilation, 0) == pytest.approx(expected, abs=1e-4)
