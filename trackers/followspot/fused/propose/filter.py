"""The correlation filter's peaks as boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from followspot.fused.pose import Pose
from followspot.fused.propose.ladder import LOG_STEP, Ladder, sample_rungs
from followspot.fused.propose.protocol import Proposal, Proposer, Sample, Search, Source
from followspot.state import stored

_RATE = 0.025
# On a poorer match than this a change of size is mostly noise, and following it makes it worse.
_CLEAR_MATCH = 0.2


@dataclass
class FilterProposer(Proposer):
    """Gives two boxes for each peak: the last box as the peak has carried it, and its own."""

    ladder: Ladder = stored("ladder", default_factory=Ladder)

    def start(self, search: Search) -> None:
        self.ladder.first = sample_rungs(search.picture, search.expected.pose)
        self.ladder.learn(self.ladder.first, 0, 1)

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        expected, proposals = search.expected, []
        followed, *others = search.peaks
        # The strongest of the others may be a twin, so two of them are sized.
        sized = [followed, *others[: 2 * search.doubt]]
        for peak in search.peaks:
            pose, log_growth, sharpness = peak.pose, 0.0, 0.0
            if any(peak is one for one in sized):
                rungs = sample_rungs(search.picture, pose)
                moved, sharpness = self.ladder.measure(rungs)
                log_growth = LOG_STEP * moved * min(peak.match / _CLEAR_MATCH, 1) ** 2
                search.notes.setdefault(Source.FILTER, (pose, rungs))
                pose = pose.at(pose.x, pose.y, math.exp(log_growth))
            searched = peak.survey.view.extent.box
            scores = peak.match, peak.trusted_match, 10 * abs(log_growth), sharpness
            carried = expected.pose.carry(expected.box, pose)
            turned = abs(math.sin(pose.angle_rad)), 0, 0, 0
            proposals += [
                Proposal(Source.FILTER, carried, scores, searched, pose=pose),
                Proposal(Source.FILTER_POSE, pose.box, turned, searched, pose=pose),
            ]
        return proposals

    def learn(self, sample: Sample) -> None:
        sampled, rungs = cast(tuple[Pose, np.ndarray], sample.search.notes[Source.FILTER])
        if sampled.distance(sample.pose) < 0.3:
            # The ladder slowly takes on the decided size, or it would pull the pose back.
            own = math.log(sample.pose.side / sampled.side)
            wanted = math.log(sample.box.mean_side / sample.pose.box.mean_side)
            self.ladder.learn(
                rungs, (own + min(max(wanted, -LOG_STEP), LOG_STEP)) / LOG_STEP, _RATE
            )
