"""The correlation filter's peaks as boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from followspot.fused.propose.protocol import Proposal, Proposer, Search, Source


@dataclass
class FilterProposer(Proposer):
    """Gives two boxes for each peak: the last box as the peak has carried it, and its own.

    The filter knows one size, so the followed peak grows as the flow says.
    """

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        expected, motion, proposals = search.expected, search.movement.target, []
        for peak in search.peaks:
            log_growth = math.log(motion.growth) * motion.trust if peak is search.peaks[0] else 0
            pose = peak.pose.at(peak.pose.x, peak.pose.y, math.exp(log_growth))
            searched = peak.survey.view.extent.box
            scores = peak.match, peak.trusted_match, 10 * abs(log_growth)
            carried = expected.pose.carry(expected.box, pose)
            turned = (abs(math.sin(pose.angle_rad)),)
            proposals += [
                Proposal(Source.FILTER, carried, scores, searched, pose=pose),
                Proposal(Source.FILTER_POSE, pose.box, turned, searched, pose=pose),
            ]
        return proposals
