"""The one rule that turns any tracker's evidence into a status."""

import math
from dataclasses import dataclass

from followspot.clock import Tick
from followspot.result import Status
from followspot.state import stored, within

KEEP_SCORE = 0.3
REGAIN_SCORE = 0.7
# Not a multiple of a common frame interval, where rounding would decide the frame.
LOST_AFTER_S = 1.49


def probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


@dataclass
class Presence:
    """Doubt is cheap and a wrong adoption is not, so regaining takes more than keeping."""

    score: float = within("score", 0, 1, default=1.0)
    tracking: bool = stored("tracking", default=True)
    unseen_s: float = within("unseen_s", 0, 1e9, default=0.0)

    def judge(self, score: float, tick: Tick, keep_score: float = KEEP_SCORE) -> bool:
        """Take this frame's chance that the box is on the target; say whether it is tracked."""
        self.score = float(score)
        self.tracking = self.score >= (keep_score if self.tracking else REGAIN_SCORE)
        self.unseen_s = 0.0 if self.tracking else min(self.unseen_s + tick.elapsed_s, 1e9)
        return self.tracking

    def give_up(self) -> None:
        """The unseen target is not merely hidden, so it is lost without the wait."""
        self.unseen_s = max(self.unseen_s, LOST_AFTER_S)

    def wait_again(self) -> None:
        """Something may be the unseen target, so its box is a prediction once more."""
        self.unseen_s = 0.0

    @property
    def status(self) -> Status:
        if self.tracking:
            return Status.TRACKING
        return Status.OCCLUDED if self.unseen_s < LOST_AFTER_S else Status.LOST
