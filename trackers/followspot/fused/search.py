"""Where one frame's looks are spent, and which candidate wins."""

import math
import sys
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

from followspot.fused.judge import Candidate, Judge
from followspot.fused.model import Model
from followspot.fused.pose import Pose
from followspot.fused.settings import FusedSettings

# While all is well, a look now and then finds the look-alikes. Most are taken early on.
_FRAMES_PER_SPARE_LOOK, _CENSUS_FRAMES = 12, 24
_DOUBT_LOG_ODDS = 0.5
_SHORT_ABSENCE_STEPS = 10
# A target that has been away may come back at another size.
_GROWTHS = (1, 1.25, 1, 0.8, 1, 1.25, 1.55, 0.8, 0.65)
_SUSPECT_FRAMES = 3


class Outcome(NamedTuple):
    """What one frame's search came to.

    Attributes:
        best: None if every candidate was a known look-alike.
        overruled: whether `best` replaces something that the eager filter had drifted onto.
    """

    best: Candidate | None
    candidates: list[Candidate]
    overruled: bool


def search(judge: Judge, settings: FusedSettings) -> Outcome:
    model = judge.model
    lead = _distinct_lead(model, judge.expected)
    # The network gets one look a frame, so that a lost target stays within its budget.
    if model.unseen_steps > _SHORT_ABSENCE_STEPS:
        network_far = judge.frame_number % 4 != 0
    else:
        network_far = lead is not None and judge.frame_number % 2 == 1
    candidates = judge.near(use_network=not network_far)
    first, looked = candidates[0], [judge.expected]
    doubt = bool(model.unseen_steps) or first.log_odds < _DOUBT_LOG_ODDS
    budget = min(_looks_wanted(judge, doubt), settings.recovery_looks)
    for around in islice(_places(judge, lead, doubt), budget):
        candidates += judge.far(around, use_network=network_far and len(looked) == 1)
        looked.append(around)
    candidates = _without_lookalikes(model, candidates, judge.expected, looked)
    if model.unseen_steps or not any(candidate is first for candidate in candidates):
        best = max(candidates, key=lambda candidate: candidate.log_odds, default=None)
        return Outcome(best, candidates, overruled=False)
    return _defend(model, first, candidates)


def _looks_wanted(judge: Judge, doubt: bool) -> int:
    if doubt:
        return sys.maxsize if judge.model.unseen_steps else 2
    early = judge.frame_number < _CENSUS_FRAMES
    interval = 2 if judge.model.health < 0.3 else 3 if early else _FRAMES_PER_SPARE_LOOK
    return int(judge.frame_number % interval == 0)


def _distinct_lead(model: Model, expected: Pose) -> Pose | None:
    """The last frame's best candidate, unless the look at the expected pose covers it."""
    lead = model.lead.pose
    differs = lead.distance(expected) > 0.7 or abs(math.log(lead.side / expected.side)) > 0.1
    return lead if model.unseen_steps and model.lead.support and differs else None


def _places(judge: Judge, lead: Pose | None, doubt: bool) -> Iterator[Pose]:
    """The lead, then a look-alike that is due, then the most promising parts of the picture."""
    model, picture = judge.model, judge.picture
    trusted = model.trusted.pose._replace(angle_rad=0.0)
    if lead:
        yield lead
    if due_xy := model.lookalikes.overdue_xy(2 if doubt else 8, picture.extent):
        yield trusted.at(*due_xy)
    spread = 2 + 0.1 * (model.unseen_steps + model.suspect_frames)
    promise = model.sweep.promise(
        picture, model.proposer.trusted_colour.likelihood, judge.expected, spread
    )
    model.sweep.mark(model.proposer.reach(judge.expected), picture.size_wh)
    for turn in count(4 * judge.frame_number):
        growth = _GROWTHS[turn % len(_GROWTHS)] if model.unseen_steps > _SHORT_ABSENCE_STEPS else 1
        around = trusted.at(*model.sweep.next_xy(promise, picture.size_wh), growth)
        model.sweep.mark(model.proposer.reach(around), picture.size_wh)
        yield around


def _without_lookalikes(
    model: Model, candidates: list[Candidate], expected: Pose, looked: list[Pose]
) -> list[Candidate]:
    """Hand each known look-alike its candidate, and give back the rest."""
    lookalikes = model.lookalikes
    known = lookalikes.known()
    if not known:
        return candidates
    strangers, found = [], set()
    for candidate in sorted(candidates, key=lambda candidate: -candidate.resemblance):
        slot, distance = lookalikes.nearest(candidate.pose)
        # The longer the target has been away, the less its own predicted place counts.
        own_distance = expected.distance(candidate.pose) + 0.02 * model.unseen_steps
        if distance >= min(0.7, own_distance) or candidate.resemblance < 0.35:
            strangers.append(candidate)
        elif slot not in found:
            lookalikes.found(slot, candidate.pose)
            found.add(slot)
    for slot, x, y in known:
        if slot not in found and any(pose.distance(pose.at(x, y)) < 1.2 for pose in looked):
            lookalikes.missed(slot)
    return strangers


def _defend(model: Model, followed: Candidate, candidates: list[Candidate]) -> Outcome:
    """The followed peak stays, unless a rival is clearly likelier or it is no longer the target."""
    rivals = [c for c in candidates if c.pose.distance(followed.pose) > (0.1 if c.opinion else 0.4)]
    if rivals:
        suspect = model.suspect_frames > _SUSPECT_FRAMES
        likeliest = max(rivals, key=lambda rival: rival.log_odds)
        if likeliest.log_odds > max(followed.log_odds + 1, 0.8):
            return Outcome(
                likeliest, candidates, suspect and likeliest.pose.distance(followed.pose) > 0.7
            )
        truest = max(rivals, key=lambda rival: rival.identity)
        truer = truest.identity > max(followed.identity + 3, 0.5) and truest.log_odds > -1
        if suspect and truer and truest.pose.distance(followed.pose) > 0.5:
            return Outcome(truest._replace(log_odds=max(truest.log_odds, 0)), candidates, True)
    return Outcome(followed, candidates, overruled=False)
