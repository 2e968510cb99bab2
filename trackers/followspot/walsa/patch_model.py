"""The weighted local sparse appearance model: eq. 1 to 5 of the WALSA paper."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.features.patches import cut_patches
from followspot.sparse.products import inner_products
from followspot.sparse.simplex import code_nonnegative, code_on_simplex
from followspot.state import derived, within
from followspot.walsa.descriptors import FEATURE_LIMIT, VIEW_SHAPES, Features

PATCHES = 9
TEMPLATES = 10

# Where patches start, as row and column in quarters of a box.
_GRID = np.array([(row, column) for row in range(3) for column in range(3)], np.uint64)
# The box and the same box a quarter up, down, left and right: 45 patches, only 21 distinct.
_REGIONS = np.array(((1, 1), (0, 1), (2, 1), (1, 0), (1, 2)), np.uint64)[:, None] + _GRID
_CROSS, _PLACES_IN_CROSS = np.unique(_REGIONS.reshape(-1, 2), axis=0, return_inverse=True)
CONTEXT_SPAN = 1.5
"""The side of a view that holds the four context regions, in boxes."""

# Grey patches are all nearly parallel, so their errors are small and need a finer solution.
_TOLERANCES: dict[Features, float] = {"gradients": 5e-3, "intensity": 1e-4}


class Coding(NamedTuple):
    """How the dictionary explains each patch. Both arrays end in an axis of nine patches.

    Attributes:
        aligned: the part of a patch's code that falls on the same place in the templates.
        errors: the squared reconstruction error of the unit-length patch.
    """

    aligned: np.ndarray
    errors: np.ndarray

    def weights(self, sigma: float) -> np.ndarray:
        """Eq. 3. An infinite sigma weighs all patches alike."""
        weights = np.exp((self.errors.min(axis=-1, keepdims=True) - self.errors) / sigma)
        return weights / weights.sum(axis=-1, keepdims=True)

    def pooled(self, sigma: float) -> np.ndarray:
        """The feature v of eq. 4 and 5."""
        return self.weights(sigma) * self.aligned

    def likeness(self, sigma: float) -> np.ndarray:
        """0 to 1: the sum of v without eq. 3's divisor, which hides that all patches fit badly."""
        return (self.aligned * np.exp(-self.errors / sigma)).mean(axis=-1)


@dataclass
class PatchModel:
    """Templates, and the dictionary of their patches. Call `rebuild` after changing or restoring.

    Attributes:
        templates: views of the target, float32 (templates, side, side, channels).
        background: views of other things. Their patches compete for the code and earn nothing.
        l1_penalty: ASLA's λ in eq. 1; None codes on the simplex.
    """

    templates: np.ndarray = within("templates", -FEATURE_LIMIT, FEATURE_LIMIT)
    background: np.ndarray = within("background", -FEATURE_LIMIT, FEATURE_LIMIT)
    features: Features = derived(default="gradients")
    l1_penalty: float | None = derived(default=None)
    _atoms: np.ndarray = derived(default_factory=lambda: np.empty(0))
    _gram: np.ndarray = derived(default_factory=lambda: np.empty(0))

    @classmethod
    def blank(
        cls,
        features: Features = "gradients",
        templates: int = TEMPLATES,
        background: int = 0,
        l1_penalty: float | None = None,
    ) -> Self:
        shape = VIEW_SHAPES[features]
        targets, others = (np.zeros((n, *shape), np.float32) for n in (templates, background))
        return cls(targets, others, features, l1_penalty)

    @property
    def removes_means(self) -> bool:
        """The paper leaves each patch's mean in, and so do its grey levels here."""
        return self.features == "gradients"

    @property
    def side(self) -> int:
        return self.templates.shape[1]

    def rebuild(self) -> None:
        self._atoms = self._patches(np.concatenate((self.templates, self.background)), _GRID)
        self._gram = inner_products(self._atoms, self._atoms)

    def code(self, views: np.ndarray) -> Coding:
        """Code views of boxes. The result is (views, 9)."""
        return self._code(views, _GRID, np.arange(PATCHES))

    def code_with_context(self, views: np.ndarray) -> Coding:
        """Code views `CONTEXT_SPAN` boxes wide. The result is (views, 5, 9), the box first."""
        return self._code(views, _CROSS, _PLACES_IN_CROSS.reshape(-1, PATCHES))

    def _patches(self, views: np.ndarray, corners: np.ndarray) -> np.ndarray:
        return cut_patches(views, corners * (self.side // 4), self.side // 2, self.removes_means)

    def _code(self, views: np.ndarray, corners: np.ndarray, places: np.ndarray) -> Coding:
        correlations = inner_products(self._patches(views, corners), self._atoms)
        tolerance = _TOLERANCES[self.features]
        if self.l1_penalty is None:
            codes, gains = code_on_simplex(self._gram, correlations, tolerance)
        else:
            codes, gains = code_nonnegative(self._gram, correlations, self.l1_penalty, tolerance)
        codes = codes.reshape(len(views), len(corners), -1, PATCHES)[:, :, : len(self.templates)]
        aligned = np.einsum("vptq->vpq", codes)[:, places, np.arange(PATCHES)]
        return Coding(aligned, np.maximum(1 - gains.reshape(len(views), -1)[:, places], 0))
