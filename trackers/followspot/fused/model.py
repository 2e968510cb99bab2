"""All that `fused` remembers."""

from dataclasses import dataclass

import numpy as np

from followspot.box import Box
from followspot.fused.measure.history import History
from followspot.fused.measure.memory import Memory
from followspot.fused.measure.sightings import Sightings
from followspot.fused.pose import Pose
from followspot.fused.propose.motion import LastView
from followspot.fused.propose.protocol import Proposer, Source
from followspot.fused.propose.survey import Surveyor
from followspot.fused.propose.sweep import Sweep
from followspot.state import stored, within, zeros


@dataclass
class Model:
    """Attributes:
    box: where the target is or, while it is unseen, is predicted to be.
    pose_area, angle_rad: the filter's pose, which follows the box loosely.
    verified_side: the pose's mean side on the last verified frame.
    oriented: whether `last_view` and `sweep` have seen the scene, which an older state lacks.
    glances_left: how many frames in a row the flow alone may still answer.
    glanced_steps: the time that it has answered for, since `box` was decided.
    pan_xy: the camera's share of the box's velocity, in pixels a step.
    trend: see `blend_sides`.
    """

    proposers: list[Proposer] = stored("proposers")
    surveyor: Surveyor = stored("surveyor", default_factory=Surveyor)
    last_view: LastView = stored("last_view", default_factory=LastView)
    sweep: Sweep = stored("sweep", default_factory=Sweep)
    memory: Memory = stored("memory", default_factory=Memory)
    history: History = stored("history", default_factory=History)
    sightings: Sightings = stored("sightings", default_factory=Sightings)
    box: Box = stored("box", default=Box(0.0, 0.0, 1.0, 1.0))
    first_box: Box = stored("first_box", default=Box(0.0, 0.0, 1.0, 1.0))
    pose_area: Box = stored("pose_area", default=Box(0.0, 0.0, 1.0, 1.0))
    angle_rad: float = within("angle_rad", -100, 100, default=0.0)
    verified_side: float = within("verified_side", 1, 1e6, default=1.0)
    frames_unverified: int = within("frames_unverified", 0, 2**62, default=0)
    oriented: bool = stored("oriented", default=False)
    glances_left: int = within("glances_left", 0, 100, default=0)
    glanced_steps: float = within("glanced_steps", 0, 1e6, default=0.0)
    pan_xy: np.ndarray = zeros("pan_xy", 2, dtype=np.float64, low=-1e7, high=1e7)
    trend: np.ndarray = zeros("trend", 4, 1 + len(Source), dtype=np.float64, low=-1.001, high=1.001)

    @property
    def pose(self) -> Pose:
        return Pose.of(self.pose_area)._replace(angle_rad=self.angle_rad)

    def place(self, box: Box, pose: Pose, size_wh: tuple[int, int]) -> None:
        self.box, self.pose_area = box.confined(size_wh), pose.area().confined(size_wh)
        self.angle_rad = pose.angle_rad
