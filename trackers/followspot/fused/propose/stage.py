"""Spends one frame's looks, and asks each proposer for its boxes."""

import math
from collections.abc import Iterator
from itertools import islice

from followspot.box import Box
from followspot.fused.measure.sightings import Sightings
from followspot.fused.model import Model
from followspot.fused.pose import Pose
from followspot.fused.propose.protocol import Expectation, Proposal, Search
from followspot.fused.propose.survey import Peak
from followspot.fused.propose.sweep import Overview
from followspot.fused.settings import FusedSettings
from followspot.picture import Picture

_SURE_SCORE = 0.6
# Shares of the target's usual match.
_WEAK_MATCH, _PLAUSIBLE_MATCH = 0.45, 0.4
_MAX_PEAKS, _SAME_IOU, _ALIKE_IOU = 5, 0.5, 0.67
_WELL_IN_VIEW = 0.45
_DOUBT_LOOKS, _CENSUS_LOOKS = 2, 3
_FRAMES_PER_CENSUS, _FRAMES_PER_CENSUS_WITH_TWIN = 40, 8
# A target that has been away for longer than this may come back at another size.
_SHORT_ABSENCE_STEPS = 8
_GROWTHS = (1, 1.25, 1, 0.8, 1, 1.25, 1.55, 0.8, 0.65)


def census_due(model: Model, settings: FusedSettings, frame_number: int) -> bool:
    """Whether to search the whole picture for look-alikes, although the target is in hand."""
    if not (settings.lookalikes and settings.recovery_looks):
        return False
    interval = _FRAMES_PER_CENSUS_WITH_TWIN if model.sightings.has_twin else _FRAMES_PER_CENSUS
    last = model.sweep.census_frame
    return frame_number - last >= interval or not last


def propose(
    model: Model, settings: FusedSettings, picture: Picture, expected: Expectation
) -> tuple[Search, list[Proposal]]:
    surveyor = model.surveyor
    surveys = [surveyor.survey(picture, expected.pose, trusted=False)]
    followed, *others = surveys[0].peaks(trusted=False, count=3)
    last_x, last_y = expected.last_box.center_xy
    guesses = expected.pose.carry(expected.box, followed.pose), expected.box
    guesses_xy = [(x - last_x, y - last_y) for x, y in (box.center_xy for box in guesses)]
    movement = model.last_view.movement(
        surveys[0].view, expected.last_box, guesses_xy, picture.size_wh
    )
    sightings = model.sightings.predicted(movement.camera.move, expected.steps)
    doubt = expected.last_score < _SURE_SCORE or followed.match < _WEAK_MATCH * surveyor.usual_match
    census = picture.is_whole and census_due(model, settings, expected.frame_number)
    overview = None
    if doubt or census:
        overview = Overview.of(picture, model.verified_side)
        looks = settings.recovery_looks
        if not expected.unseen_steps:
            looks = min(looks, _CENSUS_LOOKS if census else _DOUBT_LOOKS)
        places = _places(model, picture, expected, overview, sightings)
        surveys += [surveyor.survey(picture, pose, trusted=True) for pose in islice(places, looks)]
        others += [peak for survey in surveys for peak in survey.peaks(trusted=True, count=2)]
    for box in filter(None, (proposer.dissent() for proposer in model.proposers)):
        pose = expected.pose.at(*box.center_xy)
        if all(survey.view.remoteness(pose) > _WELL_IN_VIEW for survey in surveys):
            surveys.append(surveyor.survey(picture, pose, trusted=True))
    if expected.unseen_steps:
        followed = _best_seen(followed, others)
    peaks = _distinct(followed, others, _PLAUSIBLE_MATCH * surveyor.usual_trusted_match, picture)
    search = Search(
        picture, expected, surveys, peaks, model.last_view, movement, sightings, doubt, overview
    )
    proposals: list[Proposal] = []
    for proposer in model.proposers:
        proposals += proposer.propose(search, proposals)
    return search, proposals


def _best_seen(followed: Peak, others: list[Peak]) -> Peak:
    """A view fades towards its rim, so a look that is centred on the same thing sees it better."""
    near = (peak for peak in others if peak.pose.box.iou(followed.pose.box) > _ALIKE_IOU)
    same = (peak for peak in near if peak.survey is not followed.survey)
    return max((followed, *same), key=lambda peak: peak.trusted_match)


def _distinct(followed: Peak, others: list[Peak], least: float, picture: Picture) -> list[Peak]:
    peaks, whole = [followed], Box(0, 0, *picture.size_wh)
    for peak in sorted(others, key=lambda peak: -peak.trusted_match):
        if peak.trusted_match < least or len(peaks) == _MAX_PEAKS:
            break
        repeats = any(peak.pose.box.iou(kept.pose.box) > _SAME_IOU for kept in peaks)
        if not repeats and peak.pose.box.share_within(whole) > 0.4:
            peaks.append(peak)
    return peaks


def _places(
    model: Model, picture: Picture, expected: Expectation, overview: Overview, sightings: Sightings
) -> Iterator[Pose]:
    """Earlier sightings that are due another look, then the most promising parts of the picture."""
    near = expected.pose
    verified = near.at(near.x, near.y, model.verified_side / near.side)._replace(angle_rad=0.0)
    taken = [near]
    for sighting in sightings.due():
        # A twin's own size is never measured, and it tends to change as the target's does.
        x, y, side = sighting.x, sighting.y, verified.side if sighting.rivalry else sighting.side
        pose = verified.at(x, y, side / verified.side)
        covered = any(t.distance(pose) < 0.8 and abs(math.log(side / t.side)) < 0.1 for t in taken)
        if not covered and len(taken) < 3 and pose.box.share_within(picture.extent) > 0.4:
            taken.append(pose)
            yield pose
    places = model.sweep.places(
        overview,
        picture,
        model.memory.portrait(expected.frame_number),
        model.surveyor.trusted_colour.likelihood,
        verified,
        2 + 0.1 * expected.unseen_steps,
        expected.frame_number,
        taken,
    )
    away = expected.unseen_steps > _SHORT_ABSENCE_STEPS
    for turn, (x, y) in enumerate(places, 4 * expected.frame_number):
        yield verified.at(x, y, _GROWTHS[turn % len(_GROWTHS)] if away else 1)
