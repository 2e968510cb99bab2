"""How the target has looked and scored lately: what a candidate is set against."""

import math
from dataclasses import dataclass

import numpy as np

from followspot.fused.measure.memory import Appearance
from followspot.fused.propose.motion import Movement, liveliness
from followspot.state import within, zeros

_COUNT = len(Appearance._fields)
_USUAL_RATE, _RECENT_RATE, _SCORE_RATE = 0.04, 0.3, 0.1
_HEALING, _BROKEN_FLOW = 0.025, -0.6
# The first frame is its own template, so it scores higher than any later one.
_SECOND_FRAME_SHARE = 0.85
_FIRST_DEVIATION, _LEAST_DEVIATION = 0.06, 0.02


def _flow(movement: Movement) -> np.ndarray:
    return np.array((movement.target.similarity, movement.target.agreement, movement.continuity))


@dataclass
class History:
    """Attributes:
    usual, deviation: the running mean of the appearance on learned frames, and its spread.
    last: the appearance on the last learned frame.
    recent: that of the best candidate over the last few frames, whatever was decided.
    steady_steps: the time since the target was last unseen, or the box last jumped.
    worst_continuity: the lowest that the scene's continuity has been; it heals while tracking.
    usual_flow: the running mean of what `_flow` gives.
    worst_flow, worst_score: the furthest that the target's flow has fallen below that, and the
        lowest score. Both heal slowly, so that a cover cannot pass for the target by staying.
    last_inside: the share of the box that was in the picture when it was last tracked.
    liveliness: the running mean of how fast the target moves through the scene.
    """

    usual: np.ndarray = zeros("usual", _COUNT, dtype=np.float64)
    deviation: np.ndarray = within(
        "deviation", 0, 1e9, default_factory=lambda: np.full(_COUNT, _FIRST_DEVIATION)
    )
    last: np.ndarray = zeros("last", _COUNT, dtype=np.float64)
    recent: np.ndarray = zeros("recent", _COUNT, dtype=np.float64)
    frames_learned: int = within("frames_learned", 0, 2**62, default=0)
    unseen_steps: float = within("unseen_steps", 0, 1e15, default=0.0)
    steady_steps: float = within("steady_steps", 0, 1e15, default=1e3)
    mean_score: float = within("mean_score", 0, 1.001, default=1.0)
    worst_continuity: float = within("worst_continuity", -10, 10, default=1.0)
    usual_flow: np.ndarray = within("usual_flow", -10, 10, default_factory=lambda: np.full(3, 0.7))
    worst_flow: float = within("worst_flow", -20, 0, default=0.0)
    worst_score: float = within("worst_score", 0, 1, default=1.0)
    last_inside: float = within("last_inside", 0, 1.001, default=1.0)
    liveliness: float = within("liveliness", 0, 10, default=0.5)

    def start(self, appearance: Appearance) -> None:
        self.usual[:] = self.last[:] = self.recent[:] = _SECOND_FRAME_SHARE * np.array(appearance)

    def compare(self, appearances: np.ndarray) -> list[np.ndarray]:
        """Blocks of features, each (candidates, fields of `Appearance`)."""
        change = appearances - self.usual
        anomaly = np.tanh(change / (5 * (self.deviation + _LEAST_DEVIATION)))
        return [appearances, change, anomaly, appearances - self.last, appearances - self.recent]

    def describe(self, movement: Movement) -> tuple[float, ...]:
        return (
            *(_flow(movement) - self.usual_flow).tolist(),
            self.worst_flow,
            self.worst_score,
            min(self.unseen_steps, 1),
            math.log1p(min(self.unseen_steps, 60)) / 2,
            math.log1p(min(self.steady_steps, 30)) / 2,
            math.log1p(min(self.frames_learned, 30)) / 2,
            self.mean_score,
            self.worst_continuity,
            self.last_inside,
            self.liveliness,
        )

    def pace(self, sides_per_step: float) -> None:
        self.liveliness += _SCORE_RATE * (liveliness(sides_per_step) - self.liveliness)

    def learn(self, appearance: np.ndarray, quality: float) -> None:
        self.frames_learned += 1
        rate, change = (
            max(_USUAL_RATE * quality, 1 / (self.frames_learned + 1)),
            appearance - self.usual,
        )
        self.usual += rate * change
        self.deviation += rate * (np.abs(change) - self.deviation)
        self.last[:] = appearance

    def observe(
        self, appearance: np.ndarray, score: float, movement: Movement, unbroken: bool
    ) -> None:
        """`unbroken` says that the box is on the same thing as on the last frame."""
        self.recent += _RECENT_RATE * (appearance - self.recent)
        self.mean_score += _SCORE_RATE * (score - self.mean_score)
        healing, change = 0 if self.unseen_steps else _HEALING, _flow(movement) - self.usual_flow
        self.worst_continuity = min(self.worst_continuity + healing, movement.continuity)
        self.worst_score = min(self.worst_score + _HEALING, score)
        fall = float(change[0]) if unbroken else _BROKEN_FLOW
        self.worst_flow = min(self.worst_flow + healing, fall, 0.0)
        if healing:
            self.usual_flow += max(_USUAL_RATE, 1 / (self.frames_learned + 1)) * change
