"""The learned proposer: NanoTrack's boxes around a pose."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.box import Box
from followspot.fused.network import SEARCH_PX, STRIDE_PX, TEMPLATE_PX, Network
from followspot.fused.pose import Pose
from followspot.picture import Picture
from followspot.presence import probability
from followspot.state import derived, within, zeros


class Opinion(NamedTuple):
    pose: Pose
    log_odds: float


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
        return Opinion(
            Pose(*(weights @ self.rows[:, :4] / weights.sum()).tolist()), float(log_odds[best])
        )


def _context(box: Box) -> Box:
    """The square that the network was trained to see a target of this size in."""
    margin = (box.w + box.h) / 2
    side = math.sqrt((box.w + margin) * (box.h + margin))
    return Box.around(*box.center_xy, side, side)


@dataclass
class LearnedProposer:
    """Attributes:
    first_correction: how the network's first box differed from the one that the caller drew.
    """

    network: Network = derived()
    template: np.ndarray = within(-1e6, 1e6)
    first_correction: np.ndarray = zeros(4, dtype=np.float64, low=-1, high=1)

    @classmethod
    def blank(cls, network: Network) -> Self:
        return cls(network, np.zeros(network.template_shape, np.float32))

    def start(self, picture: Picture, pose: Pose) -> None:
        self.template = self.network.embed(
            picture.crop(_context(pose.box), (TEMPLATE_PX, TEMPLATE_PX))
        )
        seen = self.look(picture, pose.box).near(pose, 0.3)
        self.first_correction = pose.correction_to(seen.pose).clip(-0.3, 0.3)

    def scale(self, box: Box) -> float:
        """Samples for each pixel that a look around `box` takes."""
        return TEMPLATE_PX / _context(box).w

    def correction(self, pose: Pose, opinion: Opinion, match: float) -> np.ndarray:
        """For `Pose.corrected`. The better the filter matches, the tighter its own box is."""
        need = min(max((0.8 - match) / 0.65, 0.1), 1)
        wanted = pose.correction_to(opinion.pose) - 0.6 * self.first_correction
        return probability(opinion.log_odds - 2) * need * wanted

    def look(self, picture: Picture, box: Box) -> Opinions:
        area = _context(box).grown(SEARCH_PX / TEMPLATE_PX)
        log_odds, sides = self.network.match(
            self.template, picture.crop(area, (SEARCH_PX, SEARCH_PX))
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
        boxes = offsets.reshape(4, -1).T * (area.w / SEARCH_PX) + (*box.center_xy, 0, 0)
        return Opinions(np.column_stack((boxes, np.clip(log_odds.ravel(), -20, 20))))
