"""Things that resemble the target, but were seen while it was somewhere else."""

from dataclasses import dataclass

import numpy as np

from followspot.box import Box
from followspot.fused.pose import Pose
from followspot.state import within, zeros

_SLOTS = 6
_PATIENCE = 4.0


@dataclass
class Lookalikes:
    """A few places, each moving at its own speed.

    Attributes:
        credit: how many more looks may miss each one before it is forgotten; 0 is a free slot.
        unseen_steps: the time since each was last found.
        unvisited_steps: the time since each was last looked for.
    """

    places_xy: np.ndarray = zeros("places_xy", _SLOTS, 2, dtype=np.float64)
    velocities_xy: np.ndarray = zeros("velocities_xy", _SLOTS, 2, dtype=np.float64)
    credit: np.ndarray = within("credit", 0, _PATIENCE, default_factory=lambda: np.zeros(_SLOTS))
    unseen_steps: np.ndarray = within(
        "unseen_steps", 0, 1e15, default_factory=lambda: np.zeros(_SLOTS)
    )
    unvisited_steps: np.ndarray = within(
        "unvisited_steps", 0, 1e15, default_factory=lambda: np.zeros(_SLOTS)
    )

    def drift(self, steps: float) -> None:
        self.places_xy += self.velocities_xy * steps * (self.unseen_steps < 15)[:, None]
        self.unseen_steps += steps
        self.unvisited_steps += steps

    def known(self) -> list[tuple[int, float, float]]:
        """The slot, x and y of each."""
        places = enumerate(self.places_xy.tolist())
        return [(slot, x, y) for slot, (x, y) in places if self.credit[slot]]

    def nearest(self, pose: Pose) -> tuple[int, float]:
        """The closest look-alike's slot, and its distance in the pose's sides."""
        distances = [(pose.distance(pose.at(x, y)), slot) for slot, x, y in self.known()]
        distance, slot = min(distances, default=(np.inf, 0))
        return slot, distance

    def found(self, slot: int, pose: Pose) -> None:
        error_xy = np.array((pose.x, pose.y)) - self.places_xy[slot]
        self.velocities_xy[slot] += 0.5 * error_xy / max(self.unseen_steps[slot], 1)
        self.places_xy[slot] += error_xy
        self.credit[slot], self.unseen_steps[slot], self.unvisited_steps[slot] = _PATIENCE, 0, 0

    def missed(self, slot: int) -> None:
        self.credit[slot] = max(self.credit[slot] - 1, 0)
        self.unvisited_steps[slot] = 0

    def add(self, pose: Pose) -> None:
        slot = int(np.where(self.credit > 0, self.unseen_steps, np.inf).argmax())
        self.places_xy[slot], self.velocities_xy[slot] = (pose.x, pose.y), 0
        self.found(slot, pose)

    def overdue_xy(self, steps: float, extent: Box) -> tuple[float, float] | None:
        """The place, within `extent`, that has waited longest for a look, if over `steps`."""
        held = np.clip(self.places_xy, extent.xyxy[:2], extent.xyxy[2:]) == self.places_xy
        waits = self.unvisited_steps * (self.credit > 0) * held.all(axis=1)
        slot = int(waits.argmax())
        return tuple(self.places_xy[slot].tolist()) if waits[slot] > steps else None
