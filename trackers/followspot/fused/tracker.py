"""`fused`, frame by frame: propose, measure, decide, learn."""

from dataclasses import replace
from functools import cached_property
from os import PathLike

from followspot.box import Box
from followspot.clock import Tick
from followspot.fused import learn
from followspot.fused.decide import Decision, decide
from followspot.fused.glance import glance
from followspot.fused.layers import Fitted, read_fitted
from followspot.fused.measure.stage import Measurements, measure
from followspot.fused.migration import from_version_1
from followspot.fused.model import Model
from followspot.fused.pose import Pose
from followspot.fused.propose.nanotrack_model import Network, load_network
from followspot.fused.propose.protocol import Expectation, Search
from followspot.fused.propose.roster import blank_proposers
from followspot.fused.propose.stage import census_due, propose
from followspot.fused.settings import FusedSettings
from followspot.fused.view import reach
from followspot.gallery import View
from followspot.picture import Picture
from followspot.result import Result
from followspot.state import Arrays
from followspot.tracker import Insight, Tracker

_VELOCITY_TRUST, _COASTING_RETAINED = 0.9, 0.95
_KEEP_SCORE, _GONE_CHANCE = 0.45, 0.6
# While the target is unseen, even a faint lead is a better guess at its box than a prediction is.
# A fair one keeps it from being lost at once, and a strong one from being lost at all.
_FAINT_LEAD_SCORE, _LEAD_SCORE, _STRONG_LEAD_SCORE = 0.04, 0.2, 0.4
# Features pool four samples, so a picture somewhat coarser than the view loses next to nothing.
_RESOLUTION_NEEDED = 0.6


class FusedTracker(Tracker[FusedSettings, Model]):
    """The default: it knows when it has lost its target, and finds it again."""

    name = "fused"
    settings_type = FusedSettings
    state_version = 3
    _network: Network | None = None

    @cached_property
    def fitted(self) -> Fitted:
        return read_fitted()

    def use_weights(self, folder: str | PathLike[str]) -> None:
        self._network = load_network(folder)
        self.weights_sha256 = self._network.sha256

    @property
    def result(self) -> Result:
        """A followed box is cut to the picture, as people draw them."""
        result, track = super().result, self.track
        if track.clock.frames_seen == 1:
            return result
        return replace(result, box=result.box.intersection(Box(0, 0, *track.last_size_wh.tolist())))

    def inspect(self) -> Insight:
        return Insight(self.model.memory.portraits.copy(), self.model.memory.patch_weights)

    def _blank_model(self) -> Model:
        return Model(blank_proposers(self.settings, self.fitted, self._network))

    def _restored(self) -> None:
        self.model.surveyor.filter.rebuild()
        self.model.memory.rebuild()
        self.model.last_view.rebuild()
        for proposer in self.model.proposers:
            proposer.rebuild()

    def _migrate(self, version: int, arrays: Arrays) -> bool:
        if version == 1:
            from_version_1(self.model, arrays, self.track.box)
        return version == 1

    def _resume(self, verified: list[View]) -> None:
        track = self.track
        learn.resume(self.model, verified, track.box, track.size_wh)
        self.model.history.unseen_steps = track.presence.unseen_s / track.clock.step_s

    def _search_area(self) -> tuple[Box, float]:
        expected = self._expect(1.0)
        area = reach(expected.pose, self.model.surveyor.target_cells_wh)
        samples = max(proposer.samples_per_side for proposer in self.model.proposers)
        scale = _RESOLUTION_NEEDED * samples / expected.pose.side
        if census_due(self.model, self.settings, expected.frame_number + 1):
            return Box(0, 0, *self.track.first_size_wh.tolist()), scale
        return area.box, scale

    def _start(self, picture: Picture, box: Box) -> None:
        model, number = self.model, self.track.clock.frames_seen
        model.place(box, Pose.of(box), picture.size_wh)
        model.surveyor.start(picture, model.pose)
        learn.start(model, learn.orient(model, picture, number))

    def _advance(self, picture: Picture, tick: Tick) -> Box:
        model, settings = self.model, self.settings
        if not model.oriented:
            learn.orient(model, picture, self.track.clock.frames_seen)
        expected = self._expect(tick.steps)
        if box := self._glance(picture, expected):
            model.glances_left, model.glanced_steps = model.glances_left - 1, expected.steps
            return box
        search, proposals = propose(model, settings, picture, expected)
        measured = measure(model, search, proposals)
        decision = self._decide(search, measured)
        presence = self.track.presence
        tracking = presence.judge(decision.score, tick, _KEEP_SCORE)
        learn.learn(model, settings, search, measured, decision, tracking)
        if tracking:
            return model.box
        if decision.gone > _GONE_CHANCE and decision.score < _LEAD_SCORE:
            presence.give_up()
        elif decision.score > _STRONG_LEAD_SCORE:
            presence.wait_again()
        lead = learn.allowed_shape(settings, measured.candidates[decision.best], decision.box)
        return lead if decision.score > _FAINT_LEAD_SCORE else model.box

    def _glance(self, picture: Picture, expected: Expectation) -> Box | None:
        model, number = self.model, expected.frame_number
        if (
            not model.glances_left
            or any(proposer.is_due(number) for proposer in model.proposers)
            or (census_due(model, self.settings, number) and picture.is_whole)
        ):
            return None
        return glance(model.last_view, picture, expected)

    def _decide(self, search: Search, measured: Measurements) -> Decision:
        return decide(self.fitted, search, measured, self.model.trend)

    def _expect(self, steps: float) -> Expectation:
        track, model = self.track, self.model
        unseen_steps, pose = model.history.unseen_steps, model.pose
        coasted_steps = steps * _VELOCITY_TRUST * _COASTING_RETAINED ** min(unseen_steps, 1e3)
        start = track.box if model.glanced_steps else model.box
        x, y = track.velocity.predict(start, coasted_steps).center_xy
        dx, dy = x - model.box.center_xy[0], y - model.box.center_xy[1]
        return Expectation(
            track.clock.frames_seen,
            model.box,
            model.box.moved(dx, dy),
            pose.at(pose.x + dx, pose.y + dy),
            track.presence.score,
            model.glanced_steps + steps,
            model.glanced_steps + coasted_steps,
            unseen_steps,
            calm=model.glanced_steps > 0,
        )
