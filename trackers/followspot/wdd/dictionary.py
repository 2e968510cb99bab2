"""A dictionary [target, background, noise] for one feature (eq. 1), learned by LC-KSVD."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.sparse import lcksvd
from followspot.sparse.omp import omp, residuals, row_lengths
from followspot.sparse.products import inner_products
from followspot.state import derived, within

# LC-KSVD's weights on using a sample's own class of atoms, and on classifying it.
_ALPHA = 0.8
_BETA = 0.2
_TARGET, _BACKGROUND = 0, 1


class Evidence(NamedTuple):
    """What the dictionary makes of some vectors; each array is float32 (vectors,).

    Attributes:
        target_error: squared error when the target's atoms alone code the vector, 0 to 1.
        background_error: the same for the background's atoms.
        noise_energy: the L1 norm of e in eq. 1, which is all that the learned atoms leave in
            the code over [D, I]. The noise atoms that OMP picks would miss a broad change.
        distance: from the target's centre, of the atom with the largest coefficient there.
    """

    target_error: np.ndarray
    background_error: np.ndarray
    noise_energy: np.ndarray
    distance: np.ndarray


class _Coder:
    """D with rows of unit length. A and W only shape the training: WDD never classifies."""

    def __init__(self, stacked_atoms: np.ndarray, targets: int) -> None:
        appearance = stacked_atoms[:, : -len(stacked_atoms) - 2]
        lengths = np.maximum(row_lengths(appearance), 1e-3)
        self.atoms = appearance / lengths[:, None]
        self._gram = inner_products(self.atoms, self.atoms)
        parts = slice(targets), slice(targets, None)
        self._parts = [(part, self._gram[part, part].copy()) for part in parts]

    def write_gram(self, gram_with_noise: np.ndarray) -> None:
        """Turn an identity matrix, or an earlier result, into the Gram matrix of [D, I]."""
        count = len(self.atoms)
        gram_with_noise[:count, :count] = self._gram
        gram_with_noise[:count, count:], gram_with_noise[count:, :count] = self.atoms, self.atoms.T

    def errors(self, correlations: np.ndarray, sparsity: int) -> tuple[np.ndarray, np.ndarray]:
        """What each part's code leaves of a unit vector, so that nothing explains a flat box."""
        errors, rows = [], np.arange(len(correlations))[:, None]
        for part, gram in self._parts:
            own = correlations[:, part]
            codes = omp(gram, own, sparsity)
            errors.append(np.maximum(1 - (own[rows, codes.atoms] * codes.coefficients).sum(1), 0))
        return errors[0], errors[1]


@dataclass
class Dictionary:
    """Vectors are contiguous float32 rows of at most unit length. A noise atom is a column of I.

    Attributes:
        stacked_atoms: LC-KSVD's [D, √α A, √β W], the target's first.
        distances: for each atom, how far from the target's centre its samples were taken.
    """

    stacked_atoms: np.ndarray = within("stacked_atoms", -1.001, 1.001)
    distances: np.ndarray = within("distances", 0, 1e6)
    atom_classes: np.ndarray = derived()
    sparsity: int = derived()
    _gram_with_noise: np.ndarray = derived()
    _coder: _Coder | None = derived(default=None)

    @classmethod
    def blank(cls, size: int, target_atoms: int, background_atoms: int, sparsity: int) -> Self:
        count = target_atoms + background_atoms
        return cls(
            np.zeros((count, size + count + 2), np.float32),
            np.zeros(count, np.float32),
            np.repeat((_TARGET, _BACKGROUND), (target_atoms, background_atoms)),
            sparsity,
            np.eye(count + size, dtype=np.float32),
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
        codes, objective, sources = lcksvd.sweep(
            self.stacked_atoms, self.atom_classes, stacked, classes, self.sparsity
        )
        # An atom is no longer one sample, so it takes the mean distance of those that use it.
        use, count = codes.coefficients**2, len(self.distances)
        total_use = np.bincount(codes.atoms.ravel(), use.ravel(), count)
        total = np.bincount(codes.atoms.ravel(), (use * distances[:, None]).ravel(), count)
        used = total_use > 1e-6
        self.distances[used] = total[used] / total_use[used]
        self.distances[sources >= 0] = distances[sources[sources >= 0]]
        self._coder = None
        return objective

    def errors(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target and background errors of `code`, without the cost of the noise atoms."""
        coder = self._current_coder()
        return coder.errors(inner_products(vectors, coder.atoms), self.sparsity)

    def code(self, vectors: np.ndarray) -> Evidence:
        coder = self._current_coder()
        correlations = inner_products(vectors, coder.atoms)
        with_noise = np.concatenate((correlations, vectors), axis=1)
        codes = omp(self._gram_with_noise, with_noise, self.sparsity)
        is_learned = codes.atoms < len(coder.atoms)
        atoms, coefficients = codes.atoms * is_learned, codes.coefficients * is_learned
        strongest = np.arange(len(vectors)), coefficients.argmax(axis=1)
        distances = self.distances[atoms[strongest]]
        return Evidence(
            *coder.errors(correlations, self.sparsity),
            np.abs(residuals(vectors, coder.atoms, codes)).sum(axis=1),
            np.where(coefficients[strongest] > 0, distances, self.distances.max()),
        )

    def _current_coder(self) -> _Coder:
        if self._coder is None:
            targets = np.count_nonzero(self.atom_classes == _TARGET)
            self._coder = _Coder(self.stacked_atoms, int(targets))
            self._coder.write_gram(self._gram_with_noise)
        return self._coder


def _labelled(
    positives: np.ndarray, negatives: np.ndarray, distances: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    classes = np.repeat((_TARGET, _BACKGROUND), (len(positives), len(negatives)))
    distances = classes if distances is None else distances
    return np.vstack((positives, negatives)), classes, distances.astype(np.float32)
