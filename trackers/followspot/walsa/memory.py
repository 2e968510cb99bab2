"""Temporal context: which templates are kept. Eq. 6 to 10 and Algorithm 1 of the WALSA paper."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from followspot.sparse.products import inner_products
from followspot.sparse.subspace import Subspace
from followspot.state import stored, within
from followspot.walsa.descriptors import FEATURE_LIMIT

EIGENVECTORS = 20
BATCH_FRAMES = 5
_FORGETTING = 0.95


@dataclass
class History:
    """The results so far: a subspace, and the batch that will join it next."""

    subspace: Subspace = stored("subspace")
    batch: np.ndarray = within("batch", -FEATURE_LIMIT, FEATURE_LIMIT)
    count: int = within("count", 0, 2**62, default=0)

    @classmethod
    def blank(cls, length: int) -> Self:
        batch = np.zeros((BATCH_FRAMES, length), np.float32)
        return cls(Subspace.blank(EIGENVECTORS, length), batch)

    def record(self, view: np.ndarray) -> None:
        self.batch[self.count % BATCH_FRAMES] = view.ravel()
        self.count += 1
        if self.count % BATCH_FRAMES == 0:
            self.subspace.absorb(self.batch, _FORGETTING)

    def cleaned(
        self, view: np.ndarray, error_penalty: float, coefficient_penalty: float
    ) -> np.ndarray:
        """The view as the subspace explains it, without what occludes it (eq. 7)."""
        fit, _ = self.subspace.project(view.ravel(), error_penalty, coefficient_penalty)
        return fit.clip(-FEATURE_LIMIT, FEATURE_LIMIT).reshape(view.shape)


def similarities(view: np.ndarray, templates: np.ndarray, remove_means: bool) -> np.ndarray:
    """Eq. 10: the cosine between a view and each template, with their means removed or not."""
    rows = np.concatenate((view[None], templates)).reshape(len(templates) + 1, -1)
    if remove_means:
        rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.square(rows).sum(axis=1)) + 1e-4
    return inner_products(rows[:1], rows[1:])[0] / (lengths[0] * lengths[1:])


def slot_to_discard(count: int, random: np.random.Generator) -> int:
    """Algorithm 1, step 4. The first template always stays, and older ones change more slowly."""
    odds = np.arange(count) / (count * (count - 1) / 2)
    return int(random.choice(count, p=odds))


def push(stack: np.ndarray, slot: int, newest: np.ndarray) -> None:
    """Drop `slot` and put `newest` at the end, in place."""
    stack[slot:-1] = stack[slot + 1 :]
    stack[-1] = newest
