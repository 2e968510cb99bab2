"""A tracker's answers for a whole clip."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One entry for each frame, frame 0 included. Other trackers may give boxes alone.

    Attributes:
        boxes_xywh: (frames, 4); NaN where the tracker gave no box.
        scores: (frames,), 0 to 1.
        statuses: (frames,) strings, the values of `Status`.
        update_s: (frames,), the time spent in `update`; NaN on frame 0 and on dropped frames.
    """

    boxes_xywh: np.ndarray
    scores: np.ndarray | None = None
    statuses: np.ndarray | None = None
    update_s: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.boxes_xywh)

    def __getitem__(self, frames: slice) -> "Trajectory":
        extras = (self.scores, self.statuses, self.update_s)
        return Trajectory(
            self.boxes_xywh[frames], *(None if extra is None else extra[frames] for extra in extras)
        )
