"""The solvers and kernels against scipy, the KKT conditions, a batch SVD and plain numpy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, optimize

from followspot import Box
from followspot.features.patches import FeatureMap, cut_patches
from followspot.sparse.products import inner_products
from followspot.sparse.simplex import MAX_ATOMS, code_nonnegative, code_on_simplex
from followspot.sparse.subspace import Subspace

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
randoms = st.integers(0, 2**32).map(np.random.default_rng)


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


@st.composite
def problems(draw, max_atoms=126):
    """Atoms and signals. An offset makes them nearly parallel, as patches of grey levels are."""
    random, count = draw(randoms), draw(st.integers(1, max_atoms))
    length, offset = draw(st.sampled_from((3, 16, 256))), draw(st.sampled_from((0, 1, 8)))
    atoms = unit(random.normal(offset, 1, (count, length)))
    if draw(st.booleans()):
        atoms = atoms[random.integers(count, size=count)]
    signals = np.vstack((unit(random.normal(offset, 1, (4, length))), atoms[:1], -atoms[:1]))
    return atoms, signals


def squared_errors(atoms, signals, codes):
    return np.square(signals - codes.astype(np.float64) @ atoms).sum(axis=-1)


def gradients(atoms, signals, codes):
    return 2 * (codes.astype(np.float64) @ atoms - signals) @ atoms.T


@seeded
@given(problems())
def test_simplex_codes_meet_the_kkt_conditions(problem):
    atoms, signals = problem
    codes, gains = code_on_simplex(atoms @ atoms.T, signals @ atoms.T)
    slopes = gradients(atoms, signals, codes)
    assert codes.min() >= 0
    np.testing.assert_allclose(codes.sum(axis=1), 1, atol=1e-5)
    assert (slopes - slopes.min(axis=1, keepdims=True))[codes > 0].max() < 1e-4
    np.testing.assert_allclose(1 - gains, squared_errors(atoms, signals, codes), atol=2e-5)


@seeded
@given(problems(max_atoms=20))
def test_simplex_codes_are_as_good_as_scipys(problem):
    atoms, signals = problem
    codes, _ = code_on_simplex(atoms @ atoms.T, signals[:1] @ atoms.T)
    reference = optimize.minimize(
        lambda code: squared_errors(atoms, signals[0], code),
        np.full(len(atoms), 1 / len(atoms)),
        jac=lambda code: gradients(atoms, signals[0], code),
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(len(atoms)), 1, 1),
        options={"ftol": 1e-12, "maxiter": 500},
    )
    assert squared_errors(atoms, signals[0], codes[0]) == pytest.approx(reference.fun, abs=5e-5)


@seeded
@given(problems(), st.sampled_from((0.01, 0.2, 3.0)))
def test_l1_codes_meet_the_kkt_conditions(problem, penalty):
    atoms, signals = problem
    codes, gains = code_nonnegative(atoms @ atoms.T, signals @ atoms.T, penalty)
    slopes = gradients(atoms, signals, codes) + penalty
    assert codes.min() >= 0
    assert slopes.min() > -1e-4
    assert np.abs(slopes[codes > 0]).max(initial=0) < 1e-4
    np.testing.assert_allclose(1 - gains, squared_errors(atoms, signals, codes), atol=1e-4)


def test_codes_without_a_penalty_are_scipys_nnls():
    random = np.random.default_rng(0)
    atoms, signals = unit(random.normal(size=(30, 64))), unit(random.normal(size=(5, 64)))
    codes, _ = code_nonnegative(atoms @ atoms.T, signals @ atoms.T, 0.0)
    expected = [optimize.nnls(atoms.T, signal)[0] for signal in signals]
    np.testing.assert_allclose(codes, expected, atol=1e-4)


def test_flat_patches_still_get_a_code():
    codes, gains = code_on_simplex(np.zeros((9, 9), np.float32), np.zeros((1, 9), np.float32))
    assert codes.sum() == pytest.approx(1)
    assert gains == pytest.approx([0], abs=1e-5)


@pytest.mark.parametrize(("gram_side", "atoms"), [(4, 5), (0, 0), (MAX_ATOMS + 1, MAX_ATOMS + 1)])
def test_shapes_that_a_kernel_could_not_index_are_refused(gram_side, atoms):
    with pytest.raises(ValueError, match="Gram matrix"):
        code_on_simplex(np.eye(gram_side, dtype=np.float32), np.zeros((1, atoms), np.float32))


@seeded
@given(randoms, st.integers(1, 11), st.integers(1, 11), st.integers(1, 300))
def test_inner_products_are_numpys(random, rows, columns, length):
    left, right = (random.standard_normal((n, length), np.float32) for n in (rows, columns))
    np.testing.assert_allclose(inner_products(left, right), left @ right.T, atol=1e-4)


@seeded
@given(randoms, st.integers(1, 8), st.integers(2, 6))
def test_incremental_pca_is_a_batch_svd(random, batches, batch_size):
    rank = min(6, batches * batch_size - 1)
    mixing = np.linalg.qr(random.normal(size=(50, 6)))[0].T
    samples = (3 + random.normal(size=(batches * batch_size, 6)) @ mixing).astype(np.float32)
    subspace = Subspace.blank(8, 50)
    for batch in np.split(samples, batches):
        subspace.absorb(batch)
    centred = samples - samples.mean(axis=0)
    values = np.linalg.svd(centred, compute_uv=False)
    scaled = subspace.singular_values[:, None] * subspace.basis
    np.testing.assert_allclose(subspace.mean, samples.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(subspace.singular_values[:rank], values[:rank], atol=0.02)
    np.testing.assert_allclose(scaled.T @ scaled, centred.T @ centred, atol=2e-3)
    assert not subspace.basis[rank:].any()


def test_forgetting_moves_the_subspace_to_recent_samples():
    random, subspace = np.random.default_rng(0), Subspace.blank(1, 4)
    for axis, spread, mean in [(0, 3, 0)] * 20 + [(1, 1, 0.5)] * 40:
        batch = mean + np.outer(random.normal(0, spread, 5), np.eye(4)[axis])
        subspace.absorb(batch.astype(np.float32), forgetting=0.8)
    assert abs(subspace.basis[0, 1]) > 0.99
    assert subspace.mean[2] == pytest.approx(0.5, abs=0.01)
    assert subspace.weight == pytest.approx(5 / (1 - 0.8), abs=0.01)


def occluded_sample(random):
    basis = np.linalg.qr(random.normal(size=(400, 5)))[0].T.astype(np.float32, order="C")
    subspace = Subspace(basis, np.ones(5, np.float32), random.random(400, np.float32))
    clean = subspace.mean + random.standard_normal(5, np.float32) @ basis
    occluded = clean.copy()
    occluded[:60] += 1
    return subspace, clean, occluded


@seeded
@given(randoms, st.sampled_from((0.0, 0.3)))
def test_the_sparse_error_projection_is_a_fixed_point_of_its_equations(random, sparsity):
    def shrunk(values, by):
        return np.sign(values) * np.maximum(np.abs(values) - by, 0)

    subspace, _, sample = occluded_sample(random)
    fit, error = subspace.project(sample, 0.05, sparsity)
    coefficients = shrunk(subspace.basis @ (sample - subspace.mean - error), sparsity)
    np.testing.assert_allclose(fit, subspace.mean + coefficients @ subspace.basis, atol=1e-4)
    np.testing.assert_allclose(error, shrunk(sample - fit, 0.05), atol=1e-5)


def test_the_projection_takes_an_occluder_out():
    subspace, clean, occluded = occluded_sample(np.random.default_rng(0))
    fit, error = subspace.project(occluded, 0.01)
    np.testing.assert_allclose(fit, clean, atol=0.005)
    assert np.flatnonzero(error).tolist() == list(range(60))


@seeded
@given(randoms, st.sampled_from((1, 16)))
def test_views_are_scipys_bilinear_samples(random, channels):
    values = random.random((12, 20, channels), np.float32)
    box = random.uniform((0, 0, 2, 2), (60, 70, 50, 50))
    view = FeatureMap(values, Box(10, 20, 40, 36)).views(box[None], 8)[0]
    along = (np.arange(8) + 0.5) / 8 - 0.5
    rows, columns = (box[1] + box[3] * along - 20) / 3, (box[0] + box[2] * along - 10) / 2
    places = np.meshgrid(rows - 0.5, columns - 0.5, np.arange(channels), indexing="ij")
    expected = ndimage.map_coordinates(values, places, order=1, mode="nearest")
    np.testing.assert_allclose(view, expected, atol=1e-5)


def test_boxes_that_are_not_finite_read_only_the_map():
    features = FeatureMap(np.ones((4, 4, 1), np.float32), Box(0, 0, 4, 4))
    boxes = np.array([[np.nan] * 4, [np.inf] * 4, [-1e300, 1e300, 1, 1]])
    assert (features.views(boxes, 4) == 1).all()


@pytest.mark.parametrize("remove_means", [False, True])
def test_patches_are_numpys_slices(remove_means):
    views = np.random.default_rng(0).random((2, 8, 8, 3), np.float32)
    corners = np.array(((0, 0), (2, 4), (4, 1)), np.uint64)
    slices = np.array([view[y : y + 4, x : x + 4].ravel() for view in views for y, x in corners])
    expected = unit(slices - remove_means * slices.mean(axis=1, keepdims=True))
    np.testing.assert_allclose(cut_patches(views, corners, 4, remove_means), expected, atol=1e-6)
