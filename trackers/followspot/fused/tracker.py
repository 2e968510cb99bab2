"""`fused`, frame by frame: search, decide, then either learn or wait."""

import math
from os import PathLike

import numpy as np

from followspot.box import Box
from followspot.clock import Tick
from followspot.fused.judge import UNBROKEN_STEPS, Candidate, Judge
from followspot.fused.learned import LearnedProposer
from followspot.fused.learning import Lesson
from followspot.fused.model import Model
from followspot.fused.network import Network, load_network
from followspot.fused.pose import Pose
from followspot.fused.search import search
from followspot.fused.settings import FusedSettings
from followspot.fused.view import VIEW_PX
from followspot.gallery import View
from followspot.picture import Picture
from followspot.presence import probability
from followspot.tracker import Insight, Tracker

_VELOCITY_RATE, _VELOCITY_TRUST, _COASTING_RETAINED = 0.4, 0.9, 0.93
_PLAUSIBLE_SCORE = 0.15
_NO_CANDIDATE_SCORE = 0.02
_LONG_ABSENCE_STEPS = 45
# Features pool four samples, so a picture somewhat coarser than the view loses next to nothing.
_RESOLUTION_NEEDED = 0.6


class FusedTracker(Tracker[FusedSettings, Model]):
    """The default: it knows when it has lost its target, and finds it again."""

    name = "fused"
    settings_type = FusedSettings
    state_version = 1
    _network: Network | None = None

    def use_weights(self, folder: str | PathLike[str]) -> None:
        self._network = load_network(folder)
        self.weights_sha256 = self._network.sha256

    def inspect(self) -> Insight:
        return Insight(self.model.verifier.portraits.copy(), self.model.verifier.patch_weights)

    def _blank_model(self) -> Model:
        return Model(LearnedProposer.blank(self._network) if self._network else None)

    def _restored(self) -> None:
        self.model.proposer.filter.rebuild()
        self.model.verifier.patches.rebuild()

    def _search_area(self) -> tuple[Box, float]:
        pose = self._expected(1.0)
        area = self.model.proposer.reach(pose)
        scale = VIEW_PX / area.mean_side
        if self.model.learned:
            scale = max(scale, self.model.learned.scale(pose.box))
        scale *= _RESOLUTION_NEEDED
        return Pose(pose.x, pose.y, area.w, area.h, pose.angle_rad).box, scale

    def _start(self, picture: Picture, box: Box) -> None:
        model, pose = self.model, Pose(*box.center_xy, box.w, box.h)
        view = model.proposer.start(picture, pose)
        model.shape.start(picture, pose)
        model.outline.start(view)
        model.verifier.start(picture, view)
        if model.learned:
            model.learned.start(picture, pose)
        for hypothesis in (model.target, model.lead, model.trusted):
            hypothesis.move(pose, picture.size_wh)
        model.has_colour = picture.has_colour
        model.last_evidence[:] = model.verifier.usual

    def _resume(self, verified: list[View]) -> None:
        model, track = self.model, self.track
        for picture, box in verified:
            model.shape.start(picture, Pose(*box.center_xy, box.w, box.h))
        for hypothesis in (model.target, model.lead, model.trusted):
            hypothesis.move(Pose(*track.box.center_xy, track.box.w, track.box.h), track.size_wh)
        model.unseen_steps = track.presence.unseen_s / track.clock.step_s

    def _expected(self, steps: float) -> Pose:
        model = self.model
        trust = 1 if model.unseen_steps or steps > 1 else _VELOCITY_TRUST
        return model.target.pose.at(
            *(model.target.center_xy + model.velocity_xy * steps * trust).tolist()
        )

    def _advance(self, picture: Picture, tick: Tick) -> Box:
        model, presence, number = self.model, self.track.presence, self.track.clock.frames_seen
        expected = self._expected(tick.steps)
        model.lookalikes.drift(tick.steps)
        if picture.has_colour != model.has_colour:
            self._change_colours(picture, expected)
        network_due = model.learned is not None and model.learned.is_due(
            self.settings.network_interval_frames
        )
        judge = Judge(model, picture, expected, presence.score, number, network_due)
        outcome = search(judge, self.settings)
        best = outcome.best
        score = probability(best.log_odds) if best else _NO_CANDIDATE_SCORE
        model.lead.support = (best.clues.support + best.resemblance) / 2 if best else 0.0
        if presence.judge(score, tick) and best:
            pose = Lesson(model, self.settings, picture, best, score).learn(outcome)
            self._move_on(picture, tick, pose)
        else:
            pose = self._wait(picture, tick, expected, best, score)
        return pose.corrected(model.correction).box

    def _change_colours(self, picture: Picture, expected: Pose) -> None:
        """Colour has turned to grey, or back. If the gradients still match, learn the new look."""
        model = self.model
        survey = model.proposer.survey(picture, expected, trusted=True)
        proposal = survey.assess(survey.peaks(trusted=False, count=1)[0])
        usual = model.verifier.usual_evidence.trusted_match
        if self.track.presence.tracking and proposal.trusted_match > 0.3 * usual:
            view = model.proposer.restart_colours(picture, proposal.pose, rate=0.5)
            model.verifier.restart_colours(picture, view)
            model.last_evidence[:] = model.verifier.usual
            model.has_colour = picture.has_colour

    def _wait(
        self, picture: Picture, tick: Tick, expected: Pose, best: Candidate | None, score: float
    ) -> Pose:
        """Learn nothing. Coast, and keep the best candidate for a second look."""
        model, shown = self.model, expected
        model.unseen_steps = min(model.unseen_steps + tick.steps, 1e9)
        model.velocity_xy *= _COASTING_RETAINED**tick.steps
        plausible = score > _PLAUSIBLE_SCORE
        same_peak = best is not None and best.question.startswith("hold")
        model.unbroken = plausible and same_peak and model.unseen_steps < UNBROKEN_STEPS
        if best and score > _NO_CANDIDATE_SCORE:
            lead = model.shape.resize(picture, best.pose)
            lead = lead if abs(math.log(lead.side / expected.side)) < 0.7 else best.pose
            model.lead.move(lead, picture.size_wh)
            # After a long absence the box stays put for anything short of a likely find.
            if plausible and (model.unseen_steps < _LONG_ABSENCE_STEPS or score > 0.5):
                shown = lead
                expected = expected.at(lead.x, lead.y) if expected.distance(lead) < 1 else expected
        else:
            model.lead.support = 0.0
        model.target.move(expected, picture.size_wh)
        return shown

    def _move_on(self, picture: Picture, tick: Tick, pose: Pose) -> None:
        model, before = self.model, self.model.target.pose
        if model.unseen_steps or before.distance(pose) > 2 * tick.steps:
            model.velocity_xy *= 0.5  # a jump to where it was found again is not motion
        else:
            moved_xy = np.array((pose.x - before.x, pose.y - before.y)) / tick.steps
            model.velocity_xy += _VELOCITY_RATE * (moved_xy - model.velocity_xy)
        model.unseen_steps, model.unbroken = 0.0, True
        model.target.move(pose, picture.size_wh)
        model.lead.move(pose, picture.size_wh)
