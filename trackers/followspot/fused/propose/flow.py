"""The last box, carried by the optical flow inside it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from followspot.fused.propose.motion import liveliness
from followspot.fused.propose.protocol import Proposal, Proposer, Search, Source


@dataclass
class FlowProposer(Proposer):
    """Knows nothing of the target's looks, so it follows what turns and deforms."""

    def propose(self, search: Search, earlier: Sequence[Proposal]) -> list[Proposal]:
        last, (camera, target, _, _) = search.expected.last_box, search.movement
        box = target.carry(last)
        own_speed = math.dist(box.center_xy, camera.move(*last.center_xy)) / last.mean_side
        scores = (
            target.agreement,
            target.similarity,
            liveliness(own_speed),
            10 * abs(target.turn_rad),
        )
        return [Proposal(Source.FLOW, box, scores, search.surveys[0].view.extent.box)]
