"""A dictionary [target, background, noise] for one feature (eq. 1), learned by LC-KSVD."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.sparse import lcksvd
from followspot.sparse.omp import Codes, omp, row_lengths
from followspot.sparse.products import inner_products
from followspot.state import derived, within

_ALPHA = 0.1
_BETA = 0.1
_TARGET, _BACKGROUND = 0, 1


class Evidence(NamedTuple):
    """What the dictionary makes of some vectors; each array is float32 (vectors,).

    Attributes:
        target_error: squared error when the target's atoms alone code the vector, 0 to 1.
        background_error: the same for the background's atoms.
        noise_energy: the sum of the noise coefficients' sizes, in the code over all atoms.
        distance: from the target's centre, of the atom with the largest coefficient there.
        vote: LC-KSVD's classifier on that code, near 1 for the target and −1 for background.
    """

    target_error: np.ndarray
    background_error: np.ndarray
    noise_energy: np.ndarray
    distance: np.ndarray
    vote: np.ndarray


class _Coder(NamedTuple):
    """What follows from the stacked atoms: unit atoms D, the Gram matrix of [D, I], and W."""

    atoms: np.ndarray
    gram: np.ndarray
    votes: np.ndarray


@dataclass
class Dictionary:
    """Vectors are contiguous float32 rows of at most unit length.

    Attributes:
        stacked_atoms: LC-KSVD's [D, √α A, √β W], the target's first.
        distances: for each atom, how far from the target's centre its samples were taken.
    """

    stacked_atoms: np.ndarray = within(-1.001, 1.001)
    distances: np.ndarray = within(0, 1e6)
    atom_classes: np.ndarray = derived()
    sparsity: int = derived()
    _coder: _Coder | None = derived(default=None)

    @classmethod
    def blank(cls, size: int, target_atoms: int, background_atoms: int, sparsity: int) -> Self:
        count = target_atoms + background_atoms
        return cls(
            np.zeros((count, size + count + 2), np.float32),
            np.zeros(count, np.float32),
            np.repeat((_TARGET, _BACKGROUND), (target_atoms, background_atoms)),
            sparsity,
        )

    def seed(
        self, positives: np.ndarray, negatives: np.ndarray, distances: np.ndarray | None = None
    ) -> None:
        """Start again with evenly spaced samples as atoms, which can code at once.

        `distances` are those of the positives and then the negatives; 0 and 1 by default.
        """
        samples, classes, distances = _labelled(positives, negatives, distances)
        targets, backgrounds = np.bincount(self.atom_classes)
        picks = np.concatenate(
            (
                np.arange(targets) * len(positives) // targets,
                np.arange(backgrounds) * len(negatives) // backgrounds + len(positives),
            )
        )
        atoms = lcksvd.stack(samples[picks], classes[picks], self.atom_classes, _ALPHA, _BETA)
        self.stacked_atoms = atoms / row_lengths(atoms)[:, None]
        self.distances = distances[picks]
        self._coder = None

    def refine(
        self, positives: np.ndarray, negatives: np.ndarray, distances: np.ndarray | None = None
    ) -> float:
        """One LC-KSVD iteration from the present atoms; gives the objective."""
        samples, classes, distances = _labelled(positives, negatives, distances)
        stacked = lcksvd.stack(samples, classes, self.atom_classes, _ALPHA, _BETA)
        codes, objective = lcksvd.sweep(
            self.stacked_atoms, self.atom_classes, stacked, classes, self.sparsity
        )
        # An atom is no longer one sample, so it takes the mean distance of those that use it.
        use, count = codes.coefficients**2, len(self.distances)
        total_use = np.bincount(codes.atoms.ravel(), use.ravel(), count)
        total = np.bincount(codes.atoms.ravel(), (use * distances[:, None]).ravel(), count)
        used = total_use > 1e-6
        self.distances[used] = total[used] / total_use[used]
        self._coder = None
        return objective

    def code(self, vectors: np.ndarray) -> Evidence:
        atoms, gram, votes = self._coder = self._coder or self._make_coder()
        correlations = inner_products(vectors, atoms)
        codes = omp(gram, np.hstack((correlations, vectors)), self.sparsity)
        is_noise = codes.atoms >= len(atoms)
        learned = Codes(np.where(is_noise, 0, codes.atoms), codes.coefficients * ~is_noise)
        strongest = learned.atoms[np.arange(len(vectors)), learned.coefficients.argmax(axis=1)]
        explained = learned.coefficients.max(axis=1) > 0
        targets = np.count_nonzero(self.atom_classes == _TARGET)
        return Evidence(
            self._error(gram, correlations, slice(targets)),
            self._error(gram, correlations, slice(targets, len(atoms))),
            (np.abs(codes.coefficients) * is_noise).sum(axis=1),
            np.where(explained, self.distances[strongest], self.distances.max()),
            (votes[learned.atoms] * learned.coefficients).sum(axis=1),
        )

    def _error(self, gram: np.ndarray, correlations: np.ndarray, part: slice) -> np.ndarray:
        """What the code leaves of a unit vector, so that a flat box is explained by nothing."""
        correlations = correlations[:, part]
        codes = omp(np.ascontiguousarray(gram[part, part]), correlations, self.sparsity)
        chosen = correlations[np.arange(len(correlations))[:, None], codes.atoms]
        return np.maximum(1 - (chosen * codes.coefficients).sum(axis=1), 0)

    def _make_coder(self) -> _Coder:
        count = len(self.stacked_atoms)
        appearance = self.stacked_atoms[:, : -count - 2]
        lengths = np.maximum(row_lengths(appearance), 1e-3)
        atoms = appearance / lengths[:, None]
        gram = np.eye(count + atoms.shape[1], dtype=np.float32)
        gram[:count, :count] = inner_products(atoms, atoms)
        gram[:count, count:], gram[count:, :count] = atoms, atoms.T
        votes = (self.stacked_atoms[:, -2] - self.stacked_atoms[:, -1]) / (lengths * _BETA**0.5)
        return _Coder(atoms, gram, votes)


def _labelled(
    positives: np.ndarray, negatives: np.ndarray, distances: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    classes = np.repeat((_TARGET, _BACKGROUND), (len(positives), len(negatives)))
    distances = classes if distances is None else distances
    return np.vstack((positives, negatives)), classes, distances.astype(np.float32)
