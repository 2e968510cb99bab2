"""All that `fused` remembers."""

from dataclasses import dataclass

import numpy as np

from followspot.fused.learned import LearnedProposer
from followspot.fused.lookalikes import Lookalikes
from followspot.fused.outline import Outline
from followspot.fused.pose import Pose
from followspot.fused.proposer import FilterProposer
from followspot.fused.shape import Shape
from followspot.fused.sweep import Sweep
from followspot.fused.verifier import Evidence, Verifier
from followspot.state import stored, within, zeros


@dataclass
class Hypothesis:
    """A pose that is carried from frame to frame.

    Attributes:
        support: the running mean of its trusted match, as a share of the usual one.
    """

    center_xy: np.ndarray = zeros("center_xy", 2, dtype=np.float64, low=-1e6, high=1e6)
    size_wh: np.ndarray = within("size_wh", 1, 1e6, default_factory=lambda: np.ones(2))
    angle_rad: float = within("angle_rad", -100, 100, default=0.0)
    support: float = within("support", 0, 2, default=0.0)

    @property
    def pose(self) -> Pose:
        x, y = self.center_xy.tolist()
        w, h = self.size_wh.tolist()
        return Pose(x, y, w, h, self.angle_rad)

    def move(self, pose: Pose, size_wh: tuple[int, int]) -> None:
        area = pose.area().confined(size_wh)
        self.center_xy[:], self.size_wh[:] = area.center_xy, (area.w, area.h)
        self.angle_rad = pose.angle_rad


@dataclass
class Model:
    """The parts, and what passes between them from frame to frame.

    Attributes:
        target: where the target is or, while it is unseen, is predicted to be.
        lead: the best candidate of the last frame, wherever that was.
        trusted: the target as last verified.
        velocity_xy: in pixels a step.
        correction: from the filter's pose to the box that is reported; see `Pose.corrected`.
        unbroken: whether the same peak has been followed since the target was last tracked.
        confirmed: whether a frame has been verified since the target was last found afresh.
        health: the running chance that the followed thing still is the target, by `identity`.
        suspect_frames: for how long that has been low.
        volatility: the running mean of its strangeness.
        last_evidence: reused for a few frames while the filter is sure.
    """

    learned: LearnedProposer | None = stored("learned")
    proposer: FilterProposer = stored("proposer", default_factory=FilterProposer)
    shape: Shape = stored("shape", default_factory=Shape)
    outline: Outline = stored("outline", default_factory=Outline)
    verifier: Verifier = stored("verifier", default_factory=Verifier)
    sweep: Sweep = stored("sweep", default_factory=Sweep)
    lookalikes: Lookalikes = stored("lookalikes", default_factory=Lookalikes)
    target: Hypothesis = stored("target", default_factory=Hypothesis)
    lead: Hypothesis = stored("lead", default_factory=Hypothesis)
    trusted: Hypothesis = stored("trusted", default_factory=Hypothesis)
    velocity_xy: np.ndarray = zeros("velocity_xy", 2, dtype=np.float64, low=-1e6, high=1e6)
    correction: np.ndarray = zeros("correction", 4, dtype=np.float64, low=-1, high=1)
    unseen_steps: float = within("unseen_steps", 0, 1e9, default=0.0)
    unbroken: bool = stored("unbroken", default=True)
    confirmed: bool = stored("confirmed", default=True)
    health: float = within("health", 0, 1, default=1.0)
    volatility: float = within("volatility", 0.1, 100, default=1.5)
    suspect_frames: int = within("suspect_frames", 0, 2**62, default=0)
    last_evidence: np.ndarray = zeros("last_evidence", len(Evidence._fields), dtype=np.float64)
    has_colour: bool = stored("has_colour", default=True)
