"""WDD's work for each frame: search, judge, and update the dictionaries."""

from dataclasses import dataclass

import numpy as np

from followspot.box import Box
from followspot.clock import Tick
from followspot.gallery import View
from followspot.picture import Picture
from followspot.presence import probability
from followspot.result import Status
from followspot.state import stored, within
from followspot.tracker import Insight, Tracker
from followspot.wdd import sampling
from followspot.wdd.cue import Cue
from followspot.wdd.sampling import BOX_SIDE_PX, Neighbourhood
from followspot.wdd.search import Sighting, search
from followspot.wdd.selection import gaussian_weights
from followspot.wdd.settings import WddSettings

_FIRST_SWEEPS = 5
_SHOWN_TEMPLATES = 16
# In log odds: below the first a second place is searched, and a find there loses the second.
_DOUBT, _FAR_PENALTY = 2.0, 2.0
_SURE_ENOUGH_TO_LEARN = 0.5
_COASTING = 0.9
# Slow drift leaves no evidence: about one in ten of the surest boxes is off the target.
_HIGHEST_SCORE = 0.91


@dataclass
class WddModel:
    """Attributes:
    templates: grey views of the groups of positives, for `inspect` alone.
    step_xy: the target's smoothed motion, in pixels a frame.
    in_colour: whether the colour features were learned from colour video.
    """

    cues: list[Cue] = stored("cues")
    templates: np.ndarray = stored("templates")
    step_xy: np.ndarray = within("step_xy", -1e6, 1e6, default_factory=lambda: np.zeros(2))
    frames_since_update: int = within("frames_since_update", 0, 2**62, default=0)
    in_colour: bool = stored("in_colour", default=True)


class WddTracker(Tracker[WddSettings, WddModel]):
    name = "wdd"
    settings_type = WddSettings
    state_version = 1

    def inspect(self) -> Insight:
        filled = self.model.cues[0].updates
        return Insight(self.model.templates[: max(filled, 1)].copy(), np.zeros((0, 0)))

    def _blank_model(self) -> WddModel:
        shown = min(self.settings.positive_groups, _SHOWN_TEMPLATES)
        return WddModel(
            [Cue.blank(name, self.settings) for name in self.settings.features],
            np.zeros((shown, BOX_SIDE_PX, BOX_SIDE_PX), np.uint8),
        )

    def _start(self, picture: Picture, box: Box) -> None:
        self.model.in_colour = picture.has_colour
        self._learn(picture, box, self._random())
        for cue in self.model.cues:
            for _ in range(cue.sweeps_due and max(cue.sweeps_due, _FIRST_SWEEPS)):
                cue.sweep()

    def _resume(self, verified: list[View]) -> None:
        model, random = self.model, self._random()
        for picture, box in verified:
            if self.settings.updates and picture.has_colour == model.in_colour:
                self._learn(picture, box, random)
        model.step_xy[:] = self.track.velocity.per_step_xy

    def _search_area(self) -> tuple[Box, float]:
        settings, box = self.settings, self._prediction(steps=1)
        reach = settings.search_radius + settings.negative_outer_radius
        area = Neighbourhood(box, reach, settings.relative_radii).area
        return area, BOX_SIDE_PX / min(box.w, box.h)

    def _prediction(self, steps: float) -> Box:
        """Frames that were skipped are bridged at full speed, whatever the momentum."""
        carried = self.settings.momentum * min(steps, 1) + max(steps - 1, 0)
        return self.track.box.moved(*(carried * self.model.step_xy))

    def _advance(self, picture: Picture, tick: Tick) -> Box:
        model, presence, random = self.model, self.track.presence, self._random()
        as_printed, was_tracking = self.settings.preset == "paper", presence.tracking
        predicted = self._prediction(tick.steps).confined(picture.size_wh)
        cues = self._usable_cues(picture)
        sighting = search(picture, predicted, cues, self.settings, random)
        if self.settings.recovery and sighting.log_odds < _DOUBT:
            sighting = max(
                sighting, self._look_farther(picture, cues, random), key=lambda seen: seen.log_odds
            )
        model.frames_since_update += 1
        score = min(probability(sighting.log_odds), _HIGHEST_SCORE)
        if not presence.judge(score, tick) and not as_printed:
            lost = presence.status is Status.LOST
            model.step_xy *= 0 if lost else _COASTING**tick.steps
            return self.track.box if lost else predicted
        box = sighting.box.confined(picture.size_wh)
        if was_tracking:
            step_xy = np.subtract(box.center_xy, self.track.box.center_xy) / tick.steps
            model.step_xy += 0.5 * (step_xy - model.step_xy)
        for cue, *seen in zip(cues, sighting.noise_energies, sighting.target_errors, strict=True):
            cue.note(*seen)
        if as_printed or sighting.log_odds > _SURE_ENOUGH_TO_LEARN:
            self._update(picture, box, random)
        return box

    def _usable_cues(self, picture: Picture) -> list[Cue]:
        """Colours learned by day mislead at night, so texture alone bridges such a change."""
        cues = self.model.cues
        if picture.has_colour == self.model.in_colour:
            return cues
        return [cue for cue in cues if not cue.is_colour] or cues

    def _look_farther(
        self, picture: Picture, cues: list[Cue], random: np.random.Generator
    ) -> Sighting:
        """Search one more place, drawn ever farther away while the target stays unseen."""
        box = self.track.box
        reach = box.mean_side * (1.5 + 6 * self.track.presence.unseen_s)
        reachable = Box.around(*box.center_xy, 2 * reach, 2 * reach)
        x, y, w, h = reachable.intersection(Box(0, 0, *picture.size_wh))
        start = Box.around(x + w * random.random(), y + h * random.random(), box.w, box.h)
        start = start.confined(picture.size_wh)
        sighting = search(picture, start, cues, self.settings, random)
        return sighting._replace(log_odds=sighting.log_odds - _FAR_PENALTY)

    def _update(self, picture: Picture, box: Box, random: np.random.Generator) -> None:
        """Take new samples if the scene has changed, or else do one LC-KSVD iteration."""
        settings, model = self.settings, self.model
        due = settings.updates and model.frames_since_update > settings.update_gap_frames
        if due and picture.has_colour != model.in_colour:
            model.in_colour = picture.has_colour
            model.cues = [
                Cue.blank(name, settings) if cue.is_colour else cue
                for name, cue in zip(settings.features, model.cues, strict=True)
            ]
            self._learn(picture, box, random)
        elif due and any(cue.noise.is_high(settings.noise_alpha) for cue in model.cues):
            self._learn(picture, box, random)
        elif (behind := max(model.cues, key=lambda cue: cue.sweeps_due)).sweeps_due:
            behind.sweep()

    def _learn(self, picture: Picture, box: Box, random: np.random.Generator) -> None:
        settings, model = self.settings, self.model
        around = Neighbourhood(box, settings.negative_outer_radius, settings.relative_radii)
        around.look(picture, [cue.feature for cue in model.cues])
        offsets, distances = sampling.training_set(settings, random)
        weights = gaussian_weights(distances, settings.weight_sigma)
        # The last group always follows the target; the others keep older appearances.
        spare = settings.positive_groups - 1
        if random.random() < settings.replacement_share:
            spare = int(random.integers(1, settings.positive_groups))
        shown = model.cues[0].group_for_new_positives(spare)
        if shown < len(model.templates):
            model.templates[shown] = picture.crop_grey(box, (BOX_SIDE_PX, BOX_SIDE_PX))
        for cue, vectors in zip(model.cues, around.describe(offsets), strict=True):
            if cue.screen:
                cue.screen.learn(vectors, weights, cue.updates)
            cue.take_samples(vectors, distances, spare)
            cue.sweeps_due = settings.sweeps
        model.frames_since_update = 0
