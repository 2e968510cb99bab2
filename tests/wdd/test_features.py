import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from followspot.features import cells
from followspot.features.boxes import ColourHistograms, Hog, PooledHaar, RectangleHaar
from tests.scenes import backdrop, paste

seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds, sides = st.integers(0, 2**32), st.integers(2, 21)
FEATURES = {
    **{space: ColourHistograms(space, cells=3, bins=8) for space in ("hsv", "rgb", "lab")},
    "hog": Hog(4),
    "pooled": PooledHaar(6),
    "rectangles": RectangleHaar(),
}


def plain_integral(votes, pool):
    rows, columns = votes.shape[0] // pool, votes.shape[1] // pool
    blocks = votes[: rows * pool, : columns * pool].reshape(rows, pool, columns, pool, -1)
    return np.pad(blocks.sum((1, 3)).cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0)))


@seeded
@given(seeds, sides, sides, st.integers(1, 9), st.integers(1, 2))
def test_integral_histograms_match_numpy(seed, rows, columns, bins, pool):
    random = np.random.default_rng(seed)
    positions, strengths = random.random((2, 3, rows, columns), np.float32)
    positions *= bins
    nearness = np.maximum(1 - np.abs(positions[..., None] - np.arange(bins + 1)), 0)
    nearness[..., 0] += nearness[..., bins]
    votes = (nearness[..., :bins] * strengths[..., None]).transpose(1, 2, 0, 3)
    integral = cells.integrate_votes(positions, strengths, bins, pool)
    np.testing.assert_allclose(integral, plain_integral(votes, pool), atol=1e-3)


@seeded
@given(seeds, sides, sides)
def test_edge_integrals_match_numpy(seed, rows, columns):
    across, down = np.random.default_rng(seed).standard_normal((2, rows, columns), np.float32)
    angles = np.arange(8) * np.pi / 4
    responses = across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles)
    expected = plain_integral(np.maximum(responses, 0), cells.BLOCK_PX)
    np.testing.assert_allclose(cells.integrate_edges(across, down), expected, atol=1e-3)


@seeded
@given(seeds, st.integers(1, 6), st.integers(1, 24))
def test_cell_means_match_area_sums_for_boxes_in_and_out_of_the_picture(seed, count, channels):
    random = np.random.default_rng(seed)
    blocks = random.random((12, 15, channels))
    boxes = np.hstack((random.uniform(-12, 30, (6, 2)), random.uniform(8, 30, (6, 2))))

    def coverage(start, length, block_count):
        lines = (start + length * np.arange(count + 1)[:, None] / count) / cells.BLOCK_PX
        return np.diff(np.clip(lines - np.arange(block_count), 0, 1), axis=0) / (length / count)

    expected = [
        np.einsum("iy,jx,yxc->ijc", coverage(y, h, 12), coverage(x, w, 15), blocks).ravel()
        for x, y, w, h in boxes
    ]
    means = cells.cell_means(plain_integral(blocks, 1).astype(np.float32), boxes, count)
    np.testing.assert_allclose(means, expected, atol=1e-4)


def test_standardised_roots_match_numpy():
    rows = np.random.default_rng(0).uniform(-0.1, 2, (5, 37)).astype(np.float32)
    roots = np.sqrt(np.maximum(rows, 0))
    roots -= roots.mean(axis=1, keepdims=True)
    cells.standardise_roots(rows, 0.1)
    lengths = np.sqrt(np.square(roots).sum(axis=1, keepdims=True) + 37 * 0.1**2)
    np.testing.assert_allclose(rows, roots / lengths, atol=1e-5)


def describe(feature, picture, *boxes):
    return feature.describe(feature.integrate(picture), np.array(boxes, float))


@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_knows_an_object_at_another_place_and_size(name):
    feature, first, second = FEATURES[name], (10, 10, 32, 32), (61, 41, 40, 40)
    picture = paste(paste(paste(backdrop((120, 100)), first), second), (8, 56, 32, 32), seed=9)
    vectors = describe(feature, picture, first, second, (8, 56, 32, 32), (64, 4, 32, 32))
    assert vectors.shape == (4, feature.size)
    itself, same, other, background = vectors @ vectors[0]
    assert itself == pytest.approx(1, abs=0.01)
    assert same > 0.9
    assert max(other, background) < same - 0.15


def test_the_papers_features_have_its_sizes():
    assert (RectangleHaar().size, ColourHistograms("hsv", cells=1, bins=36).size) == (150, 108)


def test_hue_is_a_circle():
    feature = ColourHistograms("hsv", cells=1, bins=8)
    hsv = (np.full((8, 8, 3), (hue, 255, 255), np.uint8) for hue in (2, 253, 128))
    red, other_red, cyan = (
        describe(feature, cv2.cvtColor(patch, cv2.COLOR_HSV2BGR_FULL), (0, 0, 8, 8))[0]
        for patch in hsv
    )
    assert red @ other_red > 0.9 > 0.7 > red @ cyan
