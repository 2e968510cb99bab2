import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge, orthogonal_mp

from followspot.sparse import lcksvd
from followspot.sparse.omp import omp, residuals
from followspot.wdd import screen
from followspot.wdd.dictionary import Dictionary


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 2**32), st.integers(20, 70), st.integers(9, 90), st.integers(1, 8))
def test_omp_matches_scikit_learn(seed, size, atom_count, sparsity):
    random = np.random.default_rng(seed)
    atoms, signals = (unit(random.normal(size=(count, size))) for count in (atom_count, 5))
    codes = omp(atoms @ atoms.T, signals @ atoms.T, sparsity)
    expected = orthogonal_mp(
        atoms.T.astype(float), signals.T.astype(float), n_nonzero_coefs=sparsity
    ).T
    np.testing.assert_allclose(codes.dense(atom_count), expected, atol=1e-4)
    left = residuals(signals, atoms, codes)
    np.testing.assert_allclose(left, signals - expected @ atoms, atol=1e-4)


def test_omp_stops_at_twin_atoms_zero_atoms_and_zero_signals():
    atoms = np.float32([[0, 0, 0], [1, 0, 0], [1, 0, 0]])
    signals = np.float32([[2, 1, 0], [0, 0, 0]])
    codes = omp(atoms @ atoms.T, signals @ atoms.T, sparsity=5)
    assert codes.dense(3).tolist() == [[0, 2, 0], [0, 0, 0]]


def planted(seed, noise=0.01):
    """Two classes of six atoms; a sample mixes two atoms of its class."""
    random = np.random.default_rng(seed)
    atoms, atom_classes = unit(random.normal(size=(12, 40))), np.repeat((0, 1), 6)
    classes = np.repeat((0, 1), 300)
    codes = np.zeros((600, 12))
    for code, label in zip(codes, classes, strict=True):
        code[6 * label + random.choice(6, 2, replace=False)] = random.dirichlet((2, 2))
    samples = codes @ atoms + random.normal(0, noise, (600, 40))
    return atoms, atom_classes, samples.astype(np.float32), classes


def recovered(truth, atoms, atom_classes):
    cosines = truth @ unit(atoms[:, :40]).T * (atom_classes[:, None] == atom_classes)
    return np.mean(cosines.max(axis=1) > 0.99)


def test_lcksvd_lowers_its_objective_and_recovers_planted_dictionaries():
    """K-SVD can settle in a local minimum, so recovery is counted over twenty dictionaries."""
    before, after = [], []
    for seed in range(20):
        truth, atom_classes, samples, classes = planted(seed)
        stacked = lcksvd.stack(samples, classes, atom_classes, alpha=0.08, beta=0.02)
        atoms = unit(stacked[::50])
        before.append(recovered(truth, atoms, atom_classes))
        sweeps = [lcksvd.sweep(atoms, atom_classes, stacked, classes, 2) for _ in range(30)]
        after.append(recovered(truth, atoms, atom_classes))
        assert sweeps[0].objective > sweeps[2].objective > sweeps[10].objective
        assert sweeps[-1].objective < 0.6 * sweeps[0].objective
    assert np.mean(before) < 0.2
    assert np.mean(after) > 0.85
    assert np.median(after) == 1


def test_a_near_twin_atom_is_replaced_and_spoils_no_code():
    truth, atom_classes, samples, classes = planted(0)
    stacked = lcksvd.stack(samples, classes, atom_classes, alpha=0, beta=0)
    atoms = lcksvd.stack(truth, atom_classes, atom_classes, alpha=0, beta=0)
    atoms[1] = unit(atoms[:1] + 0.05 * atoms[1])
    sweep = lcksvd.sweep(atoms, atom_classes, stacked, classes, 2)
    assert not sweep.codes.dense(12)[:, 1].any()
    assert np.flatnonzero(sweep.sources >= 0).tolist() == [1]


def test_a_sweep_reports_the_three_terms_of_the_objective():
    _, atom_classes, samples, classes = planted(0)
    alpha, beta = 0.5, 0.2
    stacked = lcksvd.stack(samples, classes, atom_classes, alpha, beta)
    atoms = unit(stacked[::50])
    for _ in range(5):
        sweep = lcksvd.sweep(atoms, atom_classes, stacked, classes, 2)
    assert (sweep.sources == -1).all()
    x = sweep.codes.dense(12)
    d, a, w = atoms[:, :40], atoms[:, 40:52] / alpha**0.5, atoms[:, 52:] / beta**0.5
    q, h = (classes[:, None] == atom_classes) / 6**0.5, np.eye(2)[classes]
    terms = [np.square(wanted - x @ rows).sum() for wanted, rows in ((samples, d), (q, a), (h, w))]
    assert sweep.objective == pytest.approx(np.dot(terms, (1, alpha, beta)), rel=1e-4)


def learned(samples, distances=None):
    dictionary = Dictionary.blank(40, target_atoms=8, background_atoms=8, sparsity=2)
    dictionary.seed(samples[:200], samples[300:500], distances)
    for _ in range(10):
        dictionary.refine(samples[:200], samples[300:500], distances)
    return dictionary


def test_a_dictionary_tells_unseen_targets_from_background():
    samples = unit(planted(1)[2])
    dictionary = learned(samples, np.repeat((2, 30), 200))
    target, background = dictionary.code(samples[200:300]), dictionary.code(samples[500:])
    assert (target.target_error < target.background_error).all()
    assert (background.target_error > background.background_error).all()
    assert np.quantile(target.distance, 0.9) < 4 < 28 < np.quantile(background.distance, 0.1)
    np.testing.assert_array_equal(dictionary.errors(samples[200:300]), target[:2])


def test_a_spike_goes_to_the_noise_atoms_and_a_flat_vector_is_explained_by_nothing():
    samples = unit(planted(1)[2])
    dictionary = learned(samples)
    atom = unit(dictionary.stacked_atoms[:1, :40])
    spiked = atom.copy()
    spiked[0, 7] += 0.6
    evidence = dictionary.code(np.vstack((atom, spiked, 0 * atom)))
    assert evidence.noise_energy == pytest.approx((0, 0.6, 0), abs=1e-3)
    assert evidence.target_error[2] == evidence.background_error[2] == 1


def test_noise_energy_rises_as_a_vector_turns_into_something_unknown():
    samples = unit(planted(1)[2])
    dictionary, unknown = learned(samples), unit(np.random.default_rng(5).normal(size=(100, 40)))
    energies = [
        dictionary.code(unit((1 - share) * samples[200:300] + share * unknown)).noise_energy.mean()
        for share in (0, 0.2, 0.4, 0.6)
    ]
    assert np.all(np.diff(energies) > 0)


def test_target_atoms_stay_with_the_target_when_negatives_are_many_and_alike():
    random = np.random.default_rng(0)
    common = random.normal(size=40)
    positives = unit(common + random.normal(0, 0.02, (10, 40)))
    negatives = unit(common + random.normal(0, 0.7, (300, 40)))
    dictionary = Dictionary.blank(40, target_atoms=8, background_atoms=8, sparsity=4)
    dictionary.seed(positives, negatives)
    for _ in range(10):
        dictionary.refine(positives, negatives)
    assert dictionary.distances[:8].max() < 0.5 < dictionary.distances[8:].min()


def test_the_screen_is_ridge_regression():
    random = np.random.default_rng(0)
    vectors, weights = unit(random.normal(size=(90, 30))), random.random(90)
    linear = screen.Screen.blank(30)
    linear.learn(vectors, weights, earlier_updates=0)
    design = np.column_stack((vectors, np.ones(90)))
    reference = Ridge(screen.RIDGE * 90, fit_intercept=False).fit(design, weights)
    np.testing.assert_allclose(linear.rate(vectors), reference.predict(design), atol=1e-4)
