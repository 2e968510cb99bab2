"""A proposer's own track, which it keeps to whatever was decided.

A proposer that only looked where the filter went would follow it onto the background.
"""

import math
from dataclasses import dataclass

from followspot.box import Box
from followspot.state import stored, within

_APART_IOU = 0.5
_SURE_SCORE = 0.75
_SIZE_RATE, _STRENGTH_RATE = 0.3, 0.25
# In log-odds: what a trail can lose and still be followed, and what a rival must gain on it.
_COLD, _LOYALTY = -8.0, 2.0
_MAX_OVERRULINGS = 12


@dataclass
class Trail:
    """Attributes:
    box, decided: its own and the tracker's, when it last looked.
    strength, mean_strength: of its last box against the target's usual, and the running mean.
    unbroken: whether it leads back, look by look, to a sure sight of the target.
    overrulings: the looks in a row on which the target was surely elsewhere.
    """

    box: Box = stored("box", default=Box(0.0, 0.0, 1.0, 1.0))
    decided: Box = stored("decided", default=Box(0.0, 0.0, 1.0, 1.0))
    strength: float = within("strength", -99, 99, default=0.0)
    mean_strength: float = within("mean_strength", -99, 99, default=0.0)
    unbroken: bool = stored("unbroken", default=True)
    overrulings: int = within("overrulings", 0, _MAX_OVERRULINGS, default=0)

    @property
    def apart(self) -> bool:
        return self.box.iou(self.decided) < _APART_IOU

    @property
    def warm(self) -> bool:
        return self.strength > _COLD

    def leads_to(self, expected: Box) -> Box:
        """Beside the decided box it moves with that, since frames may pass between its looks."""
        if self.apart:
            return self.box
        own = self.box.moved(-self.decided.x, -self.decided.y)
        scales = expected.w / self.decided.w, expected.h / self.decided.h
        return own.rescaled(*scales).moved(expected.x, expected.y)

    def describe(self) -> tuple[float, float, float]:
        return self.unbroken, self.mean_strength / 4, math.log1p(self.overrulings) / 2

    def choose(self, strengths: list[float]) -> int:
        """Which box to go on with. The first is the trail's own."""
        loyalty = _LOYALTY * (1 - 2 * self.overrulings / _MAX_OVERRULINGS)
        best = strengths.index(max(strengths))
        return best if strengths[best] > strengths[0] + loyalty else 0

    def extend(
        self, seen: Box, around: Box, strength: float, switched: bool, decided: Box, score: float
    ) -> None:
        """`seen` was found by a look `around` a box. Its size is too unsteady to take whole."""
        together, sure = seen.iou(decided) > _APART_IOU, score > _SURE_SCORE
        broken = switched or not self.warm
        w, h = decided[2:] if together and sure else around[2:]
        w, h = w + _SIZE_RATE * (seen.w - w), h + _SIZE_RATE * (seen.h - h)
        self.box, self.decided, self.strength = Box.around(*seen.center_xy, w, h), decided, strength
        self.mean_strength += (1 if broken else _STRENGTH_RATE) * (strength - self.mean_strength)
        self.unbroken = (together and sure) or (self.unbroken and not broken)
        self.overrulings = 0 if together else self.overrulings + sure
        if self.overrulings >= _MAX_OVERRULINGS or (sure and not self.warm):
            self.box, self.overrulings = decided, 0
