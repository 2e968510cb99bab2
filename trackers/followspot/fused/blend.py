"""One box from a candidate's proposals: for each side, a weighted mean with fitted weights.

`blend_sides` takes numpy's arrays or the fitting library's, so that both run the same code.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from followspot.box import Box
from followspot.fused.layers import Layer, perceptron
from followspot.fused.measure.memory import Appearance
from followspot.fused.measure.stage import Measurements
from followspot.fused.propose.protocol import SILENCES, Search, Source, outward_sides

OPTIONS = 1 + len(Source)
"""The last box moved to the candidate, then one for each source."""
_OPPOSITE, _ACROSS = [2, 3, 0, 1], [1, 2, 3, 0]
_SIDE_KINDS = np.array(((0, 0), (1, 0), (0, 0), (0, 1)))
_TREND_RATE = 0.15


class Options(NamedTuple):
    """Arrays end in (4 sides, n), with sides as `outward_sides` gives them.

    Attributes:
        sides, bias: for each option.
        present: 1 for each option that there is, (1, OPTIONS).
        context: whatever else bears on the weights.
    """

    sides: Any
    bias: Any
    present: Any
    context: Any


def gather_options(search: Search, measured: Measurements, index: int) -> Options:
    candidate = measured.candidates[index]
    last, (width, height) = search.expected.last_box, search.picture.size_wh
    held = Box.around(*candidate.box.center_xy, last.w, last.h)
    sides = np.array([outward_sides(m.box if m else held) for m in (None, *candidate.members)]).T
    bias, spread, present = np.zeros((4, OPTIONS)), np.zeros(4), [1]
    scores: list[float] = []
    for option, member in enumerate(candidate.members, 1):
        present.append(member is not None)
        scores += member.scores if member else SILENCES[option - 1]
        if member and member.pose is None:
            bias[:, option] = member.bias
            spread += member.spread
    room = ((0, 0, width, height) - sides[:, 0]) / (last.w, last.h, last.w, last.h)
    shared = (
        *scores,
        *present[1:],
        candidate.resemblance,
        search.movement.camera.agreement,
        search.expected.last_score,
        min(search.expected.unseen_steps, 1),
        np.log(min(max(last.mean_side, 12), 200) / 50),
    )
    log_w, log_h = candidate.growth_wh
    growths = ((log_w, log_h), (log_h, log_w)) * 2
    appearance = 2 * measured.features[index, : 2 * len(Appearance._fields)]
    by_side = np.array((10 * spread, 10 * spread[_OPPOSITE], np.tanh(4 * room))).T
    context = np.concatenate((by_side, _SIDE_KINDS, [shared] * 4, growths, [appearance] * 4), 1)
    return Options(sides, bias, np.array([present], float), context)


def blend_sides(
    layers: Sequence[Layer], options: Options, trend: Any, xp: ModuleType = np
) -> tuple[Any, Any]:
    """The four sides, and the new `trend`: how far outside them each option has lately been."""
    sides, bias, present, context = options
    held = sides[..., :1]
    size = held + held[..., _OPPOSITE, :]
    offsets = (sides - held) / size * present
    own = xp.tanh(4 * offsets[..., 1:])
    growth = own + own[..., _OPPOSITE, :]
    inputs = own, xp.abs(own), growth, growth[..., _ACROSS, :], 5 * trend, 4 * bias, context
    outputs = perceptron(layers, xp.concat(inputs, axis=-1), xp)
    weights = xp.exp(6 * xp.tanh(outputs[..., :OPTIONS] / 6)) * present
    offsets = offsets - bias * (0.5 + 0.5 * xp.tanh(outputs[..., OPTIONS:]))
    shift = (weights * offsets).sum(-1)[..., None] / weights.sum(-1)[..., None]
    shift = shift.clip(-0.4, 1)
    trend = trend + _TREND_RATE * present * ((offsets - shift).clip(-1, 1) - trend)
    return (held + shift * size)[..., 0], trend
