"""From evidence to the log-odds that a candidate is the target: small logistic models.

`python -m benchmarks.fit_odds` fits and checks the weights on annotated clips.
"""

import math
from typing import NamedTuple

from followspot.fused.ramp import ramp
from followspot.fused.verifier import Evidence


class Clues(NamedTuple):
    """What is known of a candidate. A `change` is from the target's usual evidence, and a `drop`
    from that of the last tracked frame: a cover comes suddenly, and a turn gradually.

    Attributes:
        margin, trusted_margin: the log ratio of the match to the best other in the same view.
        anomaly: the strangeness, set against how much this target's looks have been varying.
        distance: from the expected place.
        surprise: that distance, set against the time there was to cover it.
        support: how well the same hypothesis matched on earlier frames; 0 for a new one.
        outside: the share of the box that is outside the picture.
        network: the learned proposer's log-odds here.
        network_margin: by how much they fall short of its best in the same view.
    """

    match: float
    trusted_match: float
    trusted_change: float
    margin: float
    trusted_margin: float
    likeness: float
    likeness_change: float
    cosine_change: float
    vote: float
    vote_change: float
    colour_change: float
    contrast_change: float
    match_drop: float
    colour_drop: float
    anomaly: float
    distance: float
    surprise: float
    absence: float
    support: float
    outside: float
    network: float
    network_margin: float
    bias: float = 1.0


class Context(NamedTuple):
    volatility: float
    rival_match: float
    rival_trusted_match: float
    distance: float
    unseen_steps: float
    support: float
    outside: float
    network: float
    rival_network: float


def _log_ratio(number: float, other: float, low: float, high: float) -> float:
    return min(max(math.log(number / max(other, 0.02)), low), high)


def gather(evidence: Evidence, usual: Evidence, last: Evidence, context: Context) -> Clues:
    clues = Clues(
        match=math.log(evidence.match),
        trusted_match=math.log(evidence.trusted_match),
        trusted_change=_log_ratio(evidence.trusted_match, usual.trusted_match, -5, 0.2),
        margin=_log_ratio(evidence.match, context.rival_match, -1, 1.5),
        trusted_margin=_log_ratio(evidence.trusted_match, context.rival_trusted_match, -1, 1.5),
        likeness=evidence.likeness,
        likeness_change=evidence.likeness - usual.likeness,
        cosine_change=evidence.cosine - usual.cosine,
        vote=evidence.vote,
        vote_change=evidence.vote - usual.vote,
        colour_change=evidence.colour - usual.colour,
        contrast_change=evidence.contrast - usual.contrast,
        match_drop=_log_ratio(evidence.match, last.match, -5, 0),
        colour_drop=min(evidence.colour - last.colour, 0),
        anomaly=0,
        distance=math.log1p(context.distance),
        surprise=math.log1p(context.distance / (0.3 + 0.1 * context.unseen_steps)),
        absence=math.log1p(min(context.unseen_steps, 100)),
        support=context.support,
        outside=context.outside,
        network=min(max(context.network, -4), 7),
        network_margin=min(max(context.network - context.rival_network + 1, -5), 0),
    )
    anomaly = min(max(strangeness(clues) / context.volatility - 3, 0), 8)
    # A change of light spoils the colours and spares the structure. A cover spoils both.
    return clues._replace(anomaly=anomaly * ramp(-clues.cosine_change, 0.03, 0.15))


def strangeness(clues: Clues) -> float:
    """How far the appearance falls short of the usual, in log-odds of identity."""
    return max(WEIGHTS["identity"]["bias"] - log_odds("identity", clues), 0)


# `hold` is for the hypothesis that has been followed, `regain` for any other, and `identity`
# asks the long memory alone whether this still looks as the target did.
WEIGHTS: dict[str, dict[str, float]] = {
    "hold": {
        "bias": 5.0,
        "anomaly": -0.7,
        "match": 1.7,
        "match_drop": 0.3,
        "colour_drop": 2.0,
        "margin": 0.6,
        "cosine_change": 0.8,
        "vote": 3.0,
        "contrast_change": 1.5,
        "distance": -1.0,
        "surprise": -0.4,
        "absence": -0.3,
        "outside": -5.0,
    },
    "regain": {
        "bias": 5.2,
        "match": 1.2,
        "margin": 0.2,
        "trusted_margin": 0.55,
        "cosine_change": 1.5,
        "vote": 2.1,
        "colour_drop": 2.0,
        "anomaly": -0.25,
        "distance": -0.9,
        "surprise": -1.3,
        "absence": -0.4,
        "support": 1.4,
        "outside": -5.0,
    },
    "hold_with_network": {
        "bias": 3.0,
        "network": 0.3,
        "network_margin": 0.1,
        "match": 1.2,
        "margin": 0.3,
        "trusted_margin": 0.3,
        "vote": 2.5,
        "likeness": 0.8,
        "colour_drop": 1.8,
        "anomaly": -0.5,
        "distance": -1.2,
        "outside": -4.0,
    },
    "regain_with_network": {
        "bias": 0.8,
        "network": 0.38,
        "network_margin": 0.1,
        "trusted_match": 0.45,
        "margin": 0.4,
        "likeness": 1.5,
        "cosine_change": 1.2,
        "vote": 2.2,
        "distance": -1.0,
        "surprise": -1.0,
        "absence": -0.22,
        "support": 1.4,
        "outside": -2.5,
    },
    "identity": {
        "bias": 3.0,
        "trusted_change": 3.5,
        "colour_change": 8.0,
        "likeness_change": 3.0,
        "vote_change": 3.0,
    },
}


def log_odds(question: str, clues: Clues) -> float:
    return sum(weight * getattr(clues, name) for name, weight in WEIGHTS[question].items())
