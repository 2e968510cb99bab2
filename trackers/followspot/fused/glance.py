"""The short cut for a frame on which the target looks as it did on the last examined one."""

import math

from followspot.box import Box
from followspot.fused.decide import Decision
from followspot.fused.propose.motion import LastView
from followspot.fused.propose.optical_flow import Motion
from followspot.fused.propose.protocol import Expectation, Search
from followspot.picture import Picture

_MAX_GLANCES = 3
_SURE_SCORE = 0.75
_AGREEMENT, _SIMILARITY = 0.25, 0.6
# In sides of the box: from the decided one, and from the expected one.
_MAX_ERROR, _MAX_SURPRISE = 0.09, 0.2


def _is_clear(motion: Motion, box: Box, other: Box, most_sides: float) -> bool:
    near = math.dist(motion.move(*box.center_xy), other.center_xy) < most_sides * box.mean_side
    return near and motion.agreement > _AGREEMENT and motion.similarity > _SIMILARITY


def glances_allowed(search: Search, decision: Decision) -> int:
    """None, unless the flow alone would have given this frame's answer too."""
    clear = _is_clear(search.movement.target, search.expected.last_box, decision.box, _MAX_ERROR)
    sure = decision.score > _SURE_SCORE and not search.doubt
    return _MAX_GLANCES if clear and sure else 0


def glance(last_view: LastView, picture: Picture, expected: Expectation) -> Box | None:
    """The last box as the flow has carried it, or None if the frame must be examined."""
    last = expected.last_box
    motion = last_view.glance(picture, last, (expected.box.x - last.x, expected.box.y - last.y))
    if not _is_clear(motion, last, expected.box, _MAX_SURPRISE):
        return None
    return Box.around(*motion.move(*last.center_xy), last.w * motion.growth, last.h * motion.growth)
