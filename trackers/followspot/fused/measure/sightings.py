"""Things that have resembled the target: look-alikes, and leads on a lost target.

The two differ only in whether they were seen while the target was held somewhere else.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from followspot.fused.pose import Pose
from followspot.fused.propose.motion import liveliness
from followspot.state import stored, within

_SLOTS = 8
_GATE_SIDES = 0.8
_TWIN_RIVALRY, _SURE_TWIN_RIVALRY, _TWIN_VARIATION = 0.55, 0.65, 0.3
_PATIENCE = 5
_COASTING_STEPS = 10
_LEAD_CHANCE = 0.02


@dataclass
class Sighting:
    """Attributes:
    credit: how many more looks may miss it before it is forgotten; 0 is a free slot.
    rivalry: its resemblance to the target, at times when the target was held elsewhere.
    resemblance: the running mean at all times.
    chance, mean_chance: of being the target, when it was last seen and as a running mean.
    """

    x: float = within("x", -1e9, 1e9, default=0.0)
    y: float = within("y", -1e9, 1e9, default=0.0)
    side: float = within("side", 0.01, 1e7, default=1.0)
    velocity_x: float = within("velocity_x", -1e9, 1e9, default=0.0)
    velocity_y: float = within("velocity_y", -1e9, 1e9, default=0.0)
    credit: int = within("credit", 0, _PATIENCE, default=0)
    hits: int = within("hits", 0, 2**62, default=0)
    unseen_steps: float = within("unseen_steps", 0, 1e15, default=0.0)
    rivalry: float = within("rivalry", 0, 2, default=0.0)
    resemblance: float = within("resemblance", 0, 2, default=0.0)
    chance: float = within("chance", 0, 1.001, default=0.0)
    mean_chance: float = within("mean_chance", 0, 1.001, default=0.0)

    def distance(self, pose: Pose) -> float:
        """In sides, less for one that has had time to wander."""
        sides = math.hypot(pose.x - self.x, pose.y - self.y) / pose.side
        return sides / (1 + 0.04 * min(self.unseen_steps, 25))


@dataclass
class Sightings:
    slots: list[Sighting] = stored(
        "slots", default_factory=lambda: [Sighting() for _ in range(_SLOTS)]
    )

    @property
    def known(self) -> list[Sighting]:
        return [sighting for sighting in self.slots if sighting.credit]

    @property
    def has_twin(self) -> bool:
        return any(s.rivalry > _TWIN_RIVALRY and s.credit for s in self.slots)

    def is_twin(self, pose: Pose, resemblance: float) -> bool:
        """If one now looks far more like the target than it did, the target has come there."""
        least = max(_SURE_TWIN_RIVALRY, resemblance - _TWIN_VARIATION)
        return any(s.rivalry > least and s.distance(pose) < _GATE_SIDES for s in self.known)

    def due(self) -> list[Sighting]:
        """The best lead, then the twins, longest unseen first."""
        known = self.known
        leads = [s for s in known if s.chance > _LEAD_CHANCE and s.credit == _PATIENCE]
        twins = [s for s in known if s.rivalry > _TWIN_RIVALRY]
        chosen = sorted(leads, key=lambda s: -s.chance)[:1]
        return chosen + sorted(twins, key=lambda s: -s.unseen_steps)

    def match(self, poses: list[Pose]) -> list[Sighting | None]:
        """Each sighting goes to the nearest pose, if that is near enough."""
        pairs = [(s.distance(pose), i, s) for s in self.known for i, pose in enumerate(poses)]
        matched: list[Sighting | None] = [None] * len(poses)
        for distance, index, sighting in sorted(pairs, key=lambda pair: pair[0]):
            if distance > _GATE_SIDES:
                break
            if not matched[index] and not any(sighting is other for other in matched):
                matched[index] = sighting
        return matched

    def describe(
        self, pose: Pose, resemblance: float, own: Sighting | None, matched: list[Sighting | None]
    ) -> tuple[float, ...]:
        """What is known of this place, and of look-alikes elsewhere."""
        nearby = missing = strongest = 0.0
        for sighting in self.known:
            strongest = max(strongest, sighting.rivalry)
            if sighting is own or not any(sighting is other for other in matched):
                nearby = max(nearby, sighting.rivalry / (1 + (sighting.distance(pose) / 2) ** 2))
                missing = max(missing, 0 if sighting is own else sighting.rivalry)
        if not own:
            return nearby, missing, strongest, 0, 0, 0, 0, 0, 0, 0, 0, 0
        return (
            nearby,
            missing,
            strongest,
            own.rivalry,
            own.rivalry and resemblance - own.rivalry,
            own.resemblance,
            own.chance,
            own.mean_chance,
            liveliness(math.hypot(own.velocity_x, own.velocity_y) / own.side) * (own.hits > 2),
            math.log1p(min(own.hits, 30)) / 2,
            1 - own.distance(pose),
            math.log1p(min(own.unseen_steps, 50)) / 2,
        )

    def see(
        self, own: Sighting | None, pose: Pose, resemblance: float, chance: float, apart: bool
    ) -> None:
        """`apart` says that the target is surely somewhere else."""
        if not own:
            worth = [s.credit and 1 + s.rivalry + 1 / (2 + s.unseen_steps) for s in self.slots]
            own = Sighting(pose.x, pose.y, resemblance=resemblance)
            self.slots[worth.index(min(worth))] = own
        own.velocity_x += 0.4 * (pose.x - own.x) / max(own.unseen_steps, 1)
        own.velocity_y += 0.4 * (pose.y - own.y) / max(own.unseen_steps, 1)
        own.x, own.y, own.side, own.chance = pose.x, pose.y, pose.side, chance
        own.credit, own.hits, own.unseen_steps = _PATIENCE, own.hits + 1, 0.0
        own.mean_chance += 0.15 * (chance - own.mean_chance)
        own.resemblance += 0.3 * (resemblance - own.resemblance)
        if apart:
            own.rivalry += (0.7 if resemblance > own.rivalry else 0.1) * (resemblance - own.rivalry)

    def miss(self, looked: list[Pose]) -> None:
        """Call after `see`, with the middles of this frame's looks."""
        for sighting in self.known:
            if sighting.unseen_steps and any(sighting.distance(pose) < 1 for pose in looked):
                sighting.credit -= 1 if sighting.rivalry else min(2, sighting.credit)

    def predicted(
        self, with_camera: Callable[[float, float], tuple[float, float]], steps: float
    ) -> "Sightings":
        """A copy in which each has moved on, with the camera and at its own speed."""

        def moved(s: Sighting) -> Sighting:
            coasted = steps if s.unseen_steps < _COASTING_STEPS else 0
            x, y = with_camera(s.x + coasted * s.velocity_x, s.y + coasted * s.velocity_y)
            x, y = min(max(x, -1e6), 1e6), min(max(y, -1e6), 1e6)
            return replace(s, x=x, y=y, unseen_steps=s.unseen_steps + steps)

        return Sightings([moved(s) if s.credit else s for s in self.slots])
