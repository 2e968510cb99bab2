"""Label consistent K-SVD (Jiang, Lin and Davis, IEEE TPAMI 35(11), 2013).

It minimises |Y − DX|² + α|Q − AX|² + β|H − WX|² over sparse codes X. Q asks a sample to use the
atoms of its own class, and W is a linear classifier with the answers H. That is plain K-SVD on
the stacked samples [Y; √α Q; √β H], whose atoms are [D; √α A; √β W]. Here samples and atoms are
float32 rows.
"""

from typing import NamedTuple

import numpy as np

from followspot.jit import kernel
from followspot.sparse.omp import Codes, omp, residuals, row_lengths
from followspot.sparse.products import inner_products

# Two atoms whose cosine is above this are one atom, and the second is free for another use.
_TWIN_COSINE = 0.995


class Sweep(NamedTuple):
    """Attributes:
    codes: of the samples, after the sweep.
    objective: what the codes reached, before any atom was replaced.
    sources: for each atom, the sample that replaced it, or −1.
    """

    codes: Codes
    objective: float
    sources: np.ndarray


def stack(
    samples: np.ndarray, classes: np.ndarray, atom_classes: np.ndarray, alpha: float, beta: float
) -> np.ndarray:
    """[Y, √α Q, √β H], with Q's rows of unit length so that α does not depend on the sizes."""
    own_atoms = np.arange(atom_classes.max() + 1)[:, None] == atom_classes
    ideal_codes = own_atoms / np.sqrt(own_atoms.sum(axis=1, keepdims=True))
    labels = np.hstack((alpha**0.5 * ideal_codes, beta**0.5 * np.eye(len(own_atoms))))
    return np.hstack((samples, labels.astype(np.float32)[classes]))


def sweep(
    atoms: np.ndarray,
    atom_classes: np.ndarray,
    stacked: np.ndarray,
    classes: np.ndarray,
    sparsity: int,
) -> Sweep:
    """One iteration: code every stacked sample, then improve each stacked atom in place.

    An atom keeps its class: if it is unused, or serves other classes more than its own, it
    becomes the worst served sample of its own.
    """
    gram = inner_products(atoms, atoms)
    correlations = inner_products(stacked, atoms)
    twins = np.triu(np.abs(gram) > _TWIN_COSINE, 1).any(axis=0)
    gram[:, twins] = correlations[:, twins] = 0
    codes = omp(gram, correlations, sparsity)
    left = residuals(stacked, atoms, codes)
    places = np.argsort(codes.atoms, axis=None, kind="stable")
    ends = np.cumsum(np.bincount(codes.atoms.ravel(), minlength=len(atoms)))
    _improve_atoms(atoms, left, codes.coefficients, places, ends, np.empty_like(atoms[0]))
    # An atom and its opposite code equally well; keep the one that looks like the samples.
    opposed = np.bincount(codes.atoms.ravel(), codes.coefficients.ravel(), len(atoms)) < 0
    atoms[opposed] *= -1
    codes.coefficients[opposed[codes.atoms]] *= -1
    errors = row_lengths(left) ** 2
    own = atom_classes[codes.atoms] == classes[:, None]
    service = np.where(own, 1, -1) * codes.coefficients**2
    idle = np.bincount(codes.atoms.ravel(), service.ravel(), len(atoms)) <= 0
    sources = np.full(len(atoms), -1)
    for label in set(atom_classes[idle].tolist()):
        members = np.flatnonzero(classes == label)
        worst_first = members[np.argsort(-errors[members], kind="stable")]
        vacant = idle & (atom_classes == label)
        sources[vacant] = np.resize(worst_first, np.count_nonzero(vacant))
    atoms[idle] = stacked[sources[idle]] / row_lengths(stacked[sources[idle]])[:, None]
    return Sweep(codes, float(errors.sum()), sources)


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], i8[::1], i8[::1], f4[::1])")
def _improve_atoms(
    atoms: np.ndarray,
    left: np.ndarray,
    coefficients: np.ndarray,
    places: np.ndarray,
    ends: np.ndarray,
    fresh: np.ndarray,
) -> None:
    """K-SVD's rank-one fit for each atom, by one power iteration, which never raises the error.

    `places` lists the flat positions in `coefficients` atom by atom, and `ends` divides it.
    """
    size, sparsity = atoms.shape[1], coefficients.shape[1]
    end = 0
    for atom in range(atoms.shape[0]):
        start, end = end, ends[atom]
        for k in range(size):
            fresh[k] = 0
        for use in range(start, end):
            sample = places[use] // sparsity
            coefficient = coefficients[sample, places[use] % sparsity]
            for k in range(size):
                left[sample, k] += coefficient * atoms[atom, k]
                fresh[k] += coefficient * left[sample, k]
        energy = np.float32(0)
        for k in range(size):
            energy += fresh[k] * fresh[k]
        if energy > 1e-20:
            for k in range(size):
                atoms[atom, k] = fresh[k] / np.sqrt(energy)
        for use in range(start, end):
            sample, place = places[use] // sparsity, places[use] % sparsity
            if coefficients[sample, place] != 0:
                coefficient = np.float32(0)
                for k in range(size):
                    coefficient += left[sample, k] * atoms[atom, k]
                for k in range(size):
                    left[sample, k] -= coefficient * atoms[atom, k]
                coefficients[sample, place] = coefficient
