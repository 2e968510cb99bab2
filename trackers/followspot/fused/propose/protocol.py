"""What every proposer is given, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from followspot.box import Box
from followspot.fused.measure.sightings import Sightings
from followspot.fused.pose import Pose
from followspot.fused.propose.motion import LastView, Movement
from followspot.fused.propose.survey import Peak, Survey
from followspot.fused.propose.sweep import Overview
from followspot.picture import Picture

_NO_SIDES = np.zeros(4)


class Source(IntEnum):
    """Kinds of proposal. The first two move the last box; the others say where its sides are."""

    FILTER = 0
    FLOW = 1
    FILTER_POSE = 2
    OUTLINE = 3
    NETWORK = 4

    @property
    def stands_alone(self) -> bool:
        """Whether it reads the target's extent from this frame's pixels."""
        return self >= Source.OUTLINE


SILENCES = tuple((0.0,) * count for count in (3, 4, 1, 7, 8))
"""For each source: the scores that stand in for those of a proposal that it did not make."""


class Proposal(NamedTuple):
    """A box that may be the target's. Arrays are for its left, top, right and bottom sides.

    Attributes:
        scores: of about unit size, as many as in `SILENCES`. The fit learns what they mean.
        searched: where the proposer looked, so that its silence elsewhere counts for nothing.
        spread: the standard deviation of each side, as a share of the box's size.
        bias: how far outside the caller's first box the proposer put each side, likewise.
        pose: for a proposer that knows the target's own axes.
    """

    source: Source
    box: Box
    scores: tuple[float, ...]
    searched: Box
    spread: np.ndarray = _NO_SIDES
    bias: np.ndarray = _NO_SIDES
    pose: Pose | None = None


class Expectation(NamedTuple):
    """What the past says of a frame.

    Attributes:
        box, pose: the predicted box, and the filter's pose that goes with it.
        steps: the time since the last frame.
        coasted_steps: for how many steps the box was moved at its last speed.
        unseen_steps: the time since the target was tracked; 0 if it was on the last frame.
        calm: whether the flow alone answered for the last frame.
    """

    frame_number: int
    last_box: Box
    box: Box
    pose: Pose
    last_score: float
    steps: float
    coasted_steps: float
    unseen_steps: float
    calm: bool


@dataclass
class Search:
    """The work on one frame that proposers share.

    Attributes:
        surveys: the first is around the expected pose.
        peaks: the first is the one that the eager filter follows; then the strongest first.
        sightings: where they should be on this frame.
        doubt: whether that peak is weak, or the last frame was unsure.
        overview: the whole picture, on the frames when it is searched.
        notes: what each proposer keeps from `propose` for its own `learn`.
    """

    picture: Picture
    expected: Expectation
    surveys: list[Survey]
    peaks: list[Peak]
    last_view: LastView
    movement: Movement
    sightings: Sightings
    doubt: bool
    overview: Overview | None
    notes: dict[Source, object] = field(default_factory=dict)

    def survey_of(self, pose: Pose) -> Survey:
        return min(self.surveys, key=lambda survey: survey.view.remoteness(pose))


class Sample(NamedTuple):
    """A frame to learn from, with the target as it was decided.

    Attributes:
        pose: the filter's pose for `box`.
        quality: the expected IoU with a clear view of the target.
    """

    search: Search
    survey: Survey
    box: Box
    pose: Pose
    quality: float


class Proposer(Protocol):
    """A dataclass of stored state. Inheriting gives the methods that it has no use for."""

    samples_per_side: ClassVar[float] = 40
    """The resolution that it reads the target at."""

    def start(self, search: Search) -> None:
        """Learn the target in `search.expected.box`."""
        return

    def rebuild(self) -> None:
        """Make the derived fields, after the stored ones were restored."""
        return

    def is_due(self, frame_number: int) -> bool:
        """Whether this frame must be examined, however calm it is."""
        return False

    def dissent(self) -> Box | None:
        """Where it holds the target to be, if that is not where it was decided to be."""
        return None

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        """Boxes on this frame, or none. `earlier` starts with the filter's. Changes no state."""

    def follow(self, search: Search, box: Box, score: float) -> None:
        """Called on every examined frame, with where the target is taken to be."""
        return

    def learn(self, sample: Sample) -> None:
        """Called on frames that are good enough to learn from."""
        return


def outward_sides(box: Box) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, each counted away from the box, so that all four are alike."""
    return -box.x, -box.y, box.x + box.w, box.y + box.h


def excess(box: Box, reference: Box) -> np.ndarray:
    """How far each side of `box` lies outside `reference`, as a share of its size."""
    beyond = np.subtract(outward_sides(box), outward_sides(reference))
    return (beyond / (reference.w, reference.h, reference.w, reference.h)).clip(-1, 1)
