"""The learned proposer: NanoTrack's boxes around a pose."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.box import Box
from followspot.fused.network import SEARCH_PX, STRIDE_PX, TEMPLATE_PX, Network
from followspot.fused.pose import Pose
from followspot.fused.ramp import ramp
from followspot.picture import Picture
from followspot.presence import probability
from followspot.state import derived, within, zeros

_NOVELTY_PER_LOOK = 0.3
_NARROW_PX = 191


class Opinion(NamedTuple):
    """`best_log_odds` is the highest anywhere in the same look."""

    pose: Pose
    log_odds: float
    best_log_odds: float


class Opinions(NamedTuple):
    """The network's box and log-odds at every grid point, as rows of x, y, w, h, log-odds."""

    rows: np.ndarray

    def near(self, pose: Pose, reach: float) -> Opinion:
        """The best box for something of the pose's size, within about `reach` sides of it."""
        x, y, w, h, log_odds = self.rows.T
        change = np.abs(np.log(w / pose.w)) + np.abs(np.log(h / pose.h))
        squared = ((x - pose.x) ** 2 + (y - pose.y) ** 2) / (reach * pose.side) ** 2
        rank = -np.logaddexp(0, -log_odds) - 0.2 * change - 0.5 * squared
        best = int(rank.argmax())
        # Neighbouring points see the same object, and their mean is steadier than any one.
        agree = np.hypot(x - x[best], y - y[best]) < 0.2 * pose.side
        weights = np.exp(3 * (rank - rank[best])) * agree
        mean = Pose(*(weights @ self.rows[:, :4] / weights.sum()).tolist())
        return Opinion(mean, float(log_odds[best]), float(log_odds.max()))


def _context(box: Box) -> Box:
    """The square that the network was trained to see a target of this size in."""
    margin = (box.w + box.h) / 2
    side = math.sqrt((box.w + margin) * (box.h + margin))
    return Box.around(*box.center_xy, side, side)


@dataclass
class LearnedProposer:
    """One target's template for the shared network.

    Attributes:
        first_correction: how the network's first box differed from the one that the caller drew.
        novelty: the running mean of how much each look has changed the box.
    """

    network: Network = derived()
    template: np.ndarray = within("template", -1e6, 1e6)
    first_correction: np.ndarray = zeros("first_correction", 4, dtype=np.float64, low=-1, high=1)
    novelty: float = within("novelty", 0, 10, default=0.1)
    frames_waited: int = within("frames_waited", 0, 2**62, default=0)

    @classmethod
    def blank(cls, network: Network) -> Self:
        return cls(network, np.zeros(network.template_shape, np.float32))

    def start(self, picture: Picture, pose: Pose) -> None:
        self.template = self.network.embed(
            picture.crop(_context(pose.box), (TEMPLATE_PX, TEMPLATE_PX))
        )
        seen = self.look(picture, pose.box).near(pose, 0.3)
        self.first_correction = pose.correction_to(seen.pose).clip(-0.3, 0.3)

    def is_due(self, longest_wait_frames: int) -> bool:
        """Count a frame. The more the network has had to say lately, the sooner it is asked."""
        self.frames_waited += 1
        return (
            self.frames_waited >= longest_wait_frames
            or self.frames_waited * self.novelty > _NOVELTY_PER_LOOK
        )

    def scale(self, box: Box) -> float:
        """Samples for each pixel that a look around `box` takes."""
        return TEMPLATE_PX / _context(box).w

    def revise(
        self, correction: np.ndarray, pose: Pose, opinion: Opinion, match: float
    ) -> np.ndarray:
        """Move a correction of `pose` towards the network's box; less so on a good match."""
        wanted = pose.correction_to(opinion.pose) - 0.7 * self.first_correction
        # A filter that has locked onto a part matches well too, so gross differences count.
        need = max(ramp(match, 0.82, 0.22, least=0.1), ramp(np.abs(wanted[2:]).sum(), 0.15, 0.6))
        change = (probability(opinion.log_odds - 2) * need * wanted).clip(-0.6, 0.6) - correction
        self.novelty += 0.3 * (float(np.abs(change).sum()) - self.novelty)
        return correction + 0.75 * change

    def look(self, picture: Picture, box: Box, wide: bool = True) -> Opinions:
        """A narrow look is enough to fit a box that is nearly right, and costs less."""
        self.frames_waited = 0
        side_px = SEARCH_PX if wide else _NARROW_PX
        area = _context(box).grown(side_px / TEMPLATE_PX)
        log_odds, sides = self.network.match(
            self.template, picture.crop(area, (side_px, side_px), rough=True)
        )
        points = (np.arange(len(log_odds)) - len(log_odds) // 2) * STRIDE_PX
        left, top, right, bottom = np.clip(sides, 1, SEARCH_PX)
        offsets = np.stack(
            (
                points + (right - left) / 2,
                points[:, None] + (bottom - top) / 2,
                left + right,
                top + bottom,
            )
        )
        boxes = offsets.reshape(4, -1).T * (area.w / side_px) + (*box.center_xy, 0, 0)
        return Opinions(np.column_stack((boxes, np.clip(log_odds.ravel(), -20, 20))))
