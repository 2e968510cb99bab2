"""The fourth stage, and the only one that changes the model."""

import math

import numpy as np

from followspot import gallery
from followspot.box import Box
from followspot.fused.decide import SAME_OBJECT_IOU, Decision
from followspot.fused.glance import glances_allowed
from followspot.fused.measure.memory import Appearance
from followspot.fused.measure.stage import Candidate, Measurements
from followspot.fused.model import Model
from followspot.fused.pose import Pose
from followspot.fused.propose.protocol import Expectation, Sample, Search
from followspot.fused.propose.sweep import Overview
from followspot.fused.settings import FusedSettings
from followspot.picture import Picture

# The least quality of a frame that the eager models learn from, and of one that is verified.
_LEARNABLE, _VERIFIED = 0.12, 0.5
_FRAMES_PER_TEMPLATE = 5
_TRUST_RATE = 0.25
_SURE_SCORE, _MEMORABLE_SCORE, _PLAUSIBLE_SCORE = 0.75, 0.6, 0.1
# The filter's pose follows the box beyond these shares of its size. Following all the way would
# unsettle the filter.
_TOLERATED_SHIFT, _TOLERATED_GROWTH = 0.08, 0.12
_SHIFT_FEEDBACK, _GROWTH_FEEDBACK = 0.25, 0.1
_TURN_GAIN, _ANGLE_RETAINED = 0.7, 0.96
_PAN_RATE, _CLEAR_PAN = 0.4, 0.3
_UPRIGHT_RAD = 0.4
_APART_IOU = 0.1
_RESIZING_GAIN, _MAX_RESIZING, _CLEAR_SPREAD = 0.6, 1.6, 0.07


def orient(model: Model, picture: Picture, frame_number: int) -> Search:
    """Take this frame for the last one too. The answer is a search in which nothing has moved."""
    box, pose, last_view = model.box, model.pose, model.last_view
    survey = model.surveyor.survey(picture, pose, trusted=False)
    overview = Overview.of(picture, pose.side)
    last_view.keep(survey.view, box)
    model.sweep.remember_scene(overview)
    model.oriented = True
    expected = Expectation(frame_number, box, box, pose, 1.0, 0.0, 0.0, 0.0, calm=False)
    movement = last_view.movement(survey.view, box, [(0.0, 0.0)], picture.size_wh)
    peaks, sightings = [survey.assess(pose)], model.sightings
    return Search(
        picture, expected, [survey], peaks, last_view, movement, sightings, False, overview
    )


def start(model: Model, search: Search) -> None:
    model.memory.start(search.picture, search.surveys[0].view)
    (appearance,), _ = model.memory.examine(search.picture, search.peaks)
    model.history.start(appearance)
    for proposer in model.proposers:
        proposer.start(search)
    model.verified_side, model.first_box = model.pose.side, model.box


def resume(model: Model, verified: list[gallery.View], box: Box, size_wh: tuple[int, int]) -> None:
    """After `start` on the first view: learn the later ones, and stand where the target is."""
    for picture, seen in verified:
        pose = Pose.of(seen)
        peak = model.surveyor.survey(picture, pose, trusted=False).assess(pose)
        model.surveyor.learn(peak, pose, pose)
        model.surveyor.trust(1)
        model.memory.glimpse(model.memory.examine(picture, [peak])[1][0])
        model.memory.take_in(picture, peak.survey.view, pose, None)
    model.place(box, Pose.of(box), size_wh)
    model.verified_side, model.oriented = model.pose.side, False


def learn(
    model: Model,
    settings: FusedSettings,
    search: Search,
    measured: Measurements,
    decision: Decision,
    tracking: bool,
) -> None:
    best, history = measured.candidates[decision.best], model.history
    appearance = measured.features[decision.best, : len(Appearance._fields)]
    jumped = best.box.iou(search.expected.box) < SAME_OBJECT_IOU
    # In doubt the box goes with a plausible candidate, but does not take on its looks.
    followed = tracking or (decision.score > _PLAUSIBLE_SCORE and not jumped)
    if tracking:
        box, pose = _settle(settings, search, best, decision.box)
        model.trend = decision.trend
        sample = Sample(search, best.peak.survey, box, pose, decision.quality)
        if jumped:
            model.surveyor.revert(best.peak.survey.view, pose)
        elif decision.quality > _LEARNABLE:
            _adapt(model, sample, best)
            if decision.score > _MEMORABLE_SCORE:
                _remember(model, sample, best, measured.candidates, appearance)
        history.steady_steps = 0.0 if jumped or history.unseen_steps else history.steady_steps + 1
        history.unseen_steps = 0.0
        history.last_inside = box.share_within(Box(0, 0, *search.picture.size_wh))
        pan_xy, last, steps = _pan_xy(search), search.expected.last_box, search.expected.steps
        model.pan_xy += _PAN_RATE * (pan_xy / steps - model.pan_xy)
        if history.steady_steps:
            history.pace(math.dist(box.center_xy, last.center_xy + pan_xy) / last.mean_side / steps)
    else:
        box, pose = _coast(model, search, _resized(model, best) if followed else None)
        history.unseen_steps += search.expected.steps
    history.observe(appearance, decision.score, search.movement, followed and not jumped)
    _note_sightings(model, settings, search, measured.candidates, decision, tracking)
    for survey in search.surveys:
        model.sweep.mark(survey.view.pose, search.picture.size_wh, search.expected.frame_number)
    if search.overview and search.picture.is_whole:
        model.sweep.census_frame = search.expected.frame_number
        if decision.score > _SURE_SCORE:
            model.sweep.remember_scene(search.overview)
    model.place(box, pose, search.picture.size_wh)
    for proposer in model.proposers:
        proposer.follow(search, model.box, decision.score)
    model.last_view.keep((best.peak.survey if followed else search.surveys[0]).view, model.box)
    model.glances_left, model.glanced_steps = glances_allowed(search, decision), 0.0


def _beyond(value: float, tolerance: float) -> float:
    return value - min(max(value, -tolerance), tolerance)


def allowed_shape(settings: FusedSettings, best: Candidate, box: Box) -> Box:
    pose = best.peak.pose
    return pose.at(*box.center_xy, box.mean_side / pose.side).box if settings.rigid else box


def _settle(settings: FusedSettings, search: Search, best: Candidate, box: Box) -> tuple[Box, Pose]:
    """The decided box, and the filter's pose drawn towards it."""
    pose, angle_rad = best.peak.pose, 0.0
    box = allowed_shape(settings, best, box)
    if not settings.rigid:
        motion = search.movement.target
        turn_rad = _TURN_GAIN * motion.turn_rad * motion.trust
        angle_rad = (pose.angle_rad + turn_rad) * _ANGLE_RETAINED
    own = pose.box
    log_w, log_h = math.log(box.w / own.w), math.log(box.h / own.h)
    # Once it has turned, the box's width says less and less of the pose's own.
    stretch = (log_w - log_h) / 2 * math.cos(2 * pose.angle_rad)
    growths = (log_w + log_h) / 2 + stretch, (log_w + log_h) / 2 - stretch
    pose = pose.corrected(
        *(_SHIFT_FEEDBACK * _beyond(d, _TOLERATED_SHIFT) for d in pose.offset_to(Pose.of(box))),
        *(_GROWTH_FEEDBACK * _beyond(growth, _TOLERATED_GROWTH) for growth in growths),
    )
    return box, pose._replace(angle_rad=angle_rad)


def _adapt(model: Model, sample: Sample, best: Candidate) -> None:
    """Colours come from what both the box and the pose hold: the outline is read from them, so
    any background that they took in would make the box grow further."""
    box, pose = sample.box, sample.pose
    x, y = np.add(box.center_xy, pose[:2]).tolist()
    core = Pose(x / 2, y / 2, min(box.w, pose.w), min(box.h, pose.h), pose.angle_rad)
    model.surveyor.learn(best.peak, pose, pose if abs(pose.angle_rad) > _UPRIGHT_RAD else core)
    for proposer in model.proposers:
        proposer.learn(sample)


def _remember(
    model: Model,
    sample: Sample,
    best: Candidate,
    candidates: list[Candidate],
    appearance: np.ndarray,
) -> None:
    search, survey, box, pose, quality = sample
    model.history.learn(appearance, quality)
    model.memory.glimpse(best.view_features)
    model.frames_unverified += 1
    if quality > _VERIFIED and model.frames_unverified >= _FRAMES_PER_TEMPLATE:
        rivals = [c.peak.pose for c in candidates if c.peak.survey is survey and not c.box.iou(box)]
        model.memory.take_in(search.picture, survey.view, best.peak.pose, next(iter(rivals), None))
        model.surveyor.trust(_TRUST_RATE)
        model.verified_side, model.frames_unverified = pose.side, 0


def _pan_xy(search: Search) -> np.ndarray:
    """How far the camera has moved the scene at the last box, as far as that can be told."""
    camera, place_xy = search.movement.camera, search.expected.last_box.center_xy
    clear = camera.agreement * camera.similarity > _CLEAR_PAN
    return np.subtract(camera.move(*place_xy), place_xy) * clear


def _resized(model: Model, candidate: Candidate) -> Pose:
    """Its pose, nearer the size that the networks read. The filter knows one size, and a target
    that comes back at another never looks right until it is seen at its own."""
    pose, usual = candidate.peak.pose, model.verified_side
    readings = [one for one in candidate.members if one and one.source.stands_alone]
    sides = [one.box.mean_side for one in readings if one.spread.mean() < _CLEAR_SPREAD]
    growth = sum(sides) / len(sides) / candidate.box.mean_side if sides else 1
    least, most = min(pose.side, usual / _MAX_RESIZING), max(pose.side, usual * _MAX_RESIZING)
    side = min(max(pose.side * growth**_RESIZING_GAIN, least), most)
    return pose.at(pose.x, pose.y, side / pose.side)


def _coast(model: Model, search: Search, lead: Pose | None) -> tuple[Box, Pose]:
    """Go with the lead, or else at the target's own speed and with the camera."""
    expected = search.expected
    if lead:
        return expected.pose.carry(expected.box, lead), lead
    dx, dy = (_pan_xy(search) - model.pan_xy * expected.coasted_steps).tolist()
    return expected.box.moved(dx, dy), expected.pose.at(expected.pose.x + dx, expected.pose.y + dy)


def _note_sightings(
    model: Model,
    settings: FusedSettings,
    search: Search,
    candidates: list[Candidate],
    decision: Decision,
    tracking: bool,
) -> None:
    """Remember the candidates that were not chosen."""
    sightings, best = search.sightings, candidates[decision.best]
    sure = settings.lookalikes and decision.score > _SURE_SCORE
    noted: list[Box] = []
    for candidate, chance in zip(candidates, decision.chances, strict=True):
        repeats = not candidate.sighting and any(
            candidate.box.iou(b) > SAME_OBJECT_IOU for b in noted
        )
        if not repeats and (not tracking or candidate.box.iou(best.box) < _APART_IOU):
            noted.append(candidate.box)
            pose, resemblance = _resized(model, candidate), candidate.resemblance
            sightings.see(candidate.sighting, pose, resemblance, chance, sure and tracking)
    if tracking and best.sighting and not best.sighting.rivalry:
        best.sighting.credit = 0
    sightings.miss([survey.view.pose for survey in search.surveys])
    model.sightings = sightings
