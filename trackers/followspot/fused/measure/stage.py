"""Groups proposals into candidates, and describes each to the fitted models."""

import math
from typing import NamedTuple

import numpy as np

from followspot.box import Box
from followspot.fused.measure.memory import Appearance
from followspot.fused.measure.sightings import Sighting
from followspot.fused.model import Model
from followspot.fused.propose.protocol import SILENCES, Proposal, Search, Source
from followspot.fused.propose.survey import Peak

# A proposal that overlaps no candidate this much starts one, and counts towards any that it
# overlaps by the second figure.
_SAME_IOU, _MEMBER_IOU = 0.45, 0.15


class Candidate(NamedTuple):
    """One thing that may be the target.

    Attributes:
        box: of the proposal that started it.
        members: for each `Source`, its proposal for this thing, if any.
        resemblance: the trusted match, as a share of the target's usual one.
        growth_wh: the log ratios of its sides to those of the first box.
        is_twin: whether it is a known look-alike, and not where the tracked target should be.
        view_features: what the memory would learn of it.
    """

    box: Box
    peak: Peak
    members: list[Proposal | None]
    resemblance: float
    growth_wh: tuple[float, float]
    sighting: Sighting | None
    is_twin: bool
    view_features: np.ndarray


class Measurements(NamedTuple):
    """`features` is float32 with a row for each candidate, and starts with its `Appearance`."""

    candidates: list[Candidate]
    features: np.ndarray


def measure(model: Model, search: Search, proposals: list[Proposal]) -> Measurements:
    seeds: list[Proposal] = []
    for proposal in proposals:
        if proposal.source is Source.FILTER or (
            proposal.pose is None and all(proposal.box.iou(s.box) < _SAME_IOU for s in seeds)
        ):
            seeds.append(proposal)
    peaks = [_peak_under(search, seed) for seed in seeds]
    appearances, views = model.memory.examine(search.picture, peaks)
    sightings = search.sightings.match([peak.pose for peak in peaks])
    shared = (*model.history.describe(search.movement), *_describe_frame(model, search))
    candidates, rows, first = [], [], model.first_box
    for index, (seed, peak) in enumerate(zip(seeds, peaks, strict=True)):
        members, support = _gather(seed, proposals)
        resemblance = min(peak.trusted_match / model.surveyor.usual_trusted_match, 1.5)
        sighting = sightings[index]
        held = not search.expected.unseen_steps and seed.box.iou(search.expected.box) > _MEMBER_IOU
        is_twin = not held and search.sightings.is_twin(peak.pose, resemblance)
        growth_wh = _log_ratio(seed.box.w, first.w), _log_ratio(seed.box.h, first.h)
        candidates.append(
            Candidate(
                seed.box, peak, members, resemblance, growth_wh, sighting, is_twin, views[index]
            )
        )
        rivals = [a for s, a in zip(seeds, appearances, strict=True) if s.box.iou(seed.box) < 0.2]
        rows.append(
            (
                *support,
                index == 0,
                *(seed.source is source for source in Source),
                *_margins(appearances[index], rivals),
                *_describe_place(model, search, seed.box),
                *search.sightings.describe(peak.pose, resemblance, sighting, sightings),
                *shared,
                *map(abs, growth_wh),
                abs(growth_wh[0] - growth_wh[1]),
                seed.box.iou(peak.pose.box),
            )
        )
    blocks = [*model.history.compare(np.array(appearances)), np.array(rows)]
    return Measurements(candidates, np.concatenate(blocks, axis=1, dtype=np.float32))


def _log_ratio(side: float, other: float) -> float:
    return min(max(math.log(side / other), -1.2), 1.2)


def _peak_under(search: Search, seed: Proposal) -> Peak:
    """A box from a proposer that knows no pose keeps the expected pose's place within it."""
    pose, expected = seed.pose, search.expected
    if pose is None:
        (x, y), (expected_x, expected_y) = seed.box.center_xy, expected.box.center_xy
        pose = expected.pose.at(expected.pose.x + x - expected_x, expected.pose.y + y - expected_y)
    for peak in search.peaks:
        if peak.pose[:2] == pose[:2]:
            return peak._replace(pose=pose)
    return search.survey_of(pose).assess(pose)


def _gather(seed: Proposal, proposals: list[Proposal]) -> tuple[list[Proposal | None], list[float]]:
    """For each source: whether it looked here, then its closest proposal's IoU and scores."""
    closest: list[Proposal | None] = [None] * len(Source)
    overlaps, (x, y) = [-1.0] * len(Source), seed.box.center_xy
    for proposal in proposals:
        left, top, w, h = proposal.searched
        if proposal is seed or (left <= x <= left + w and top <= y <= top + h):
            overlap = seed.box.iou(proposal.box)
            if overlap > overlaps[proposal.source]:
                closest[proposal.source], overlaps[proposal.source] = proposal, overlap
    members = [p if iou > _MEMBER_IOU else None for p, iou in zip(closest, overlaps, strict=True)]
    support: list[float] = []
    for member, overlap, silence in zip(members, overlaps, SILENCES, strict=True):
        support += (1, overlap, *member.scores) if member else (overlap >= 0, 0, *silence)
    return members, support


def _margins(own: Appearance, rivals: list[Appearance]) -> tuple[float, ...]:
    """Over the best rival in each respect."""
    if not rivals:
        return 0, 0.4, 0.4, 0.4, 0.4, 0.4
    best = Appearance(*map(max, zip(*rivals, strict=True)))
    return (
        1,
        own.match - best.match,
        own.trusted_match - best.trusted_match,
        own.cosine - best.cosine,
        own.last_cosine - best.last_cosine,
        own.colour - best.colour,
    )


def _describe_place(model: Model, search: Search, box: Box) -> tuple[float, ...]:
    expected, (width, height) = search.expected, search.picture.size_wh
    (x, y), side = box.center_xy, expected.box.mean_side
    off_course = math.dist((x, y), expected.box.center_xy) / side
    in_scene = math.dist((x, y), search.movement.camera.move(*expected.last_box.center_xy)) / side
    to_edge = min(min(x, width - x) / box.w, min(y, height - y) / box.h)
    return (
        math.log1p(3 * off_course),
        math.log1p(off_course / (0.3 + 0.1 * expected.unseen_steps)),
        math.log1p(3 * in_scene),
        box.iou(expected.box),
        box.share_within(Box(0, 0, width, height)),
        min(to_edge, 1.5),
        abs(_log_ratio(box.mean_side, model.verified_side)),
    )


def _describe_frame(model: Model, search: Search) -> tuple[float, ...]:
    expected, (camera, _, continuity, brightening) = search.expected, search.movement
    whole = search.overview is not None and search.picture.is_whole
    sameness = model.sweep.sameness(search.overview) if search.overview and whole else (0.8, 0.9)
    side = expected.box.mean_side
    return (
        expected.last_score,
        search.doubt,
        continuity,
        camera.agreement,
        camera.similarity,
        min(3 * abs(brightening), 2),
        math.log1p(10 * math.hypot(*camera.shift_xy) / side),
        math.log1p(10 * math.dist(expected.box.center_xy, expected.last_box.center_xy) / side),
        expected.box.share_within(Box(0, 0, *search.picture.size_wh)),
        whole,
        *sameness,
        search.picture.has_colour,
        math.log(min(max(side, 12), 100) / 35),
    )
