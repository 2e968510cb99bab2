"""Kernels against plain numpy."""

import numpy as np
import pytest

from followspot import Box
from followspot.multi import kalman, palette, templates
from followspot.multi.templates import AREA, CELLS, FREE


def test_match_is_the_weighted_mean_likeness_at_each_place():
    random = np.random.default_rng(0)
    patch = random.uniform(0, 255, (4, 21, 24)).astype(np.float32)
    patch[FREE] /= 255
    both = random.uniform(0, 255, (2, 3, AREA)).astype(np.float32)
    mask = random.random(AREA).astype(np.float32)
    views = np.lib.stride_tricks.sliding_window_view(patch, (CELLS, CELLS), (1, 2))
    views = views.reshape(4, 6, 9, AREA)
    squared = np.square(views[:FREE] - both[:, :, None, None]).sum(axis=1)
    likeness = (1 / (1 + 1e-3 * squared)).mean(axis=0)
    expected = (views[FREE] * likeness + (1 - views[FREE]) * 0.4) @ mask / mask.sum()
    np.testing.assert_allclose(templates.match(patch, *both, mask, 1e-3, 0.4), expected, atol=1e-4)


def test_the_best_place_lies_between_cells_and_the_prior_decides_between_equals():
    rows, columns = np.mgrid[:15, :21]
    peaks = [np.exp(-((columns - x) ** 2 + (rows - 7) ** 2) / 6) for x in (12.3, 3.3)]
    left, top, *_ = templates.best_place(np.maximum(*peaks).astype(np.float32), 16.0, (4.0, 4.0))
    assert (left, top) == pytest.approx((12.3, 7), abs=0.05)


def test_a_palette_ignores_pose_but_not_which_colour_is_on_top():
    red, blue = (90.0, 120, -40), (60.0, -50, 150)
    mirrored = np.tile(np.float32([red] * 3 + [blue] * 13), (CELLS, 1)).T
    layered = np.repeat(np.float32([red, blue]), AREA // 2, axis=0).T
    for view, expected in ((mirrored, 1), (layered, 0)):
        views = (np.ascontiguousarray(one) for one in (view, view[:, ::-1]))
        palettes = [palette.histograms(one, np.ones(AREA, np.float32)) for one in views]
        assert palette.agreement(*palettes) == pytest.approx(expected, abs=1e-3)


def test_the_filter_is_the_textbooks():
    estimate = kalman.starting(Box(10, 20, 30, 30))
    mean = np.array((25.0, 0))
    covariance = np.diag(estimate[0, [kalman.CENTER_VARIANCE, kalman.VELOCITY_VARIANCE]])
    for steps, x in ((1.0, 27.0), (3.0, 34.0), (0.5, 34.5)):
        kalman.predict(estimate, np.eye(2, 3), steps, 0.1)
        kalman.observe_center(estimate, (x, 35.0), (2.0, 2.0))
        move = np.array(((1, steps), (0, 1)))
        noise = 9 * np.array(((steps**3 / 3, steps**2 / 2), (steps**2 / 2, steps)))
        mean, covariance = move @ mean, move @ covariance @ move.T + noise
        gain = covariance[0] / (covariance[0, 0] + 2)
        mean, covariance = mean + gain * (x - mean[0]), covariance - np.outer(gain, covariance[0])
    expected = (*mean, *covariance[0], covariance[1, 1])
    np.testing.assert_allclose(estimate[0, kalman.MOTION], expected)
