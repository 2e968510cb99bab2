"""WALSA's frame loop (Algorithm 2 of the paper), with a status and a search for a lost target."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from followspot.box import Box
from followspot.clock import Tick
from followspot.gallery import View
from followspot.picture import Picture
from followspot.presence import probability
from followspot.result import Status
from followspot.state import stored, within
from followspot.tracker import Insight, Tracker
from followspot.walsa.appearance import Appearance
from followspot.walsa.search import ExhaustiveSearch, ScreenedSearch, Search, Sighting
from followspot.walsa.settings import ParticleSettings, WalsaSettings

SettingsT = TypeVar("SettingsT", bound=ParticleSettings)

_FOLLOW_LOG_ODDS = -2.7  # a match above this is a better guess than coasting
_FAR_LOG_ODDS = -0.5  # the prior against a match far from the last place
_REACH_WINDOWS_PER_S = 1.5


@dataclass
class Model:
    appearance: Appearance = stored("appearance")
    search: Search = stored("search")
    patch_weights: np.ndarray = within(
        "patch_weights", 0, 1, default_factory=lambda: np.full((3, 3), 1 / 9, np.float32)
    )


class PatchTracker(Tracker[SettingsT, Model]):
    """A particle filter over the patch model: the one code path of WALSA and ASLA."""

    state_version = 1
    l1_penalty: ClassVar[float | None] = None
    """λ of eq. 1; None codes on the simplex."""

    @abstractmethod
    def _recipe(self) -> WalsaSettings:
        """This tracker in WALSA's terms."""

    def inspect(self) -> Insight:
        return Insight(self.model.appearance.thumbnails.copy(), self.model.patch_weights.copy())

    def _blank_model(self) -> Model:
        recipe = self._recipe()
        search = ScreenedSearch(recipe) if recipe.search == "screened" else ExhaustiveSearch(recipe)
        return Model(Appearance.blank(recipe, search.features, self.l1_penalty), search)

    def _restored(self) -> None:
        self.model.appearance.patches.rebuild()
        self.model.search.rebuild()

    def _start(self, picture: Picture, box: Box) -> None:
        features = self.model.search.start(picture, box)
        self.model.appearance.learn(picture, features, box, self._random())

    def _resume(self, verified: list[View]) -> None:
        search, appearance, random = self.model.search, self.model.appearance, self._random()
        for picture, box in verified:
            seen = search.look(picture, box, appearance, 1.0, random)._replace(box=box)
            search.accept(seen, None, 1.0)
            appearance.learn(picture, seen.features, box, random)

    def _search_area(self) -> tuple[Box, float]:
        search = self.model.search
        area, (columns, rows) = search.area(search.predict(self.track.box, 1.0))
        return area.grown(1.1), max(columns / area.w, rows / area.h)

    def _advance(self, picture: Picture, tick: Tick) -> Box:
        model, presence, random = self.model, self.track.presence, self._random()
        search, last, was_tracking = model.search, self.track.box, presence.tracking
        as_printed = search.settings.preset == "paper"
        predicted = search.predict(last, tick.steps).confined(picture.size_wh)
        best = near = search.look(picture, predicted, model.appearance, tick.steps, random)
        if not (was_tracking or as_printed) and self.track.clock.frames_seen % 2:
            best = max(near, self._look_afar(picture, random), key=lambda seen: seen.log_odds)
        model.patch_weights = best.patch_weights.reshape(3, 3)
        if not (presence.judge(probability(best.log_odds), tick) or as_printed):
            search.doubt()
            return self._guess(near, predicted)
        search.accept(best, last if was_tracking else None, tick.steps)
        model.appearance.learn(picture, best.features, best.box, random)
        return best.box

    def _look_afar(self, picture: Picture, random: np.random.Generator) -> Sighting:
        """One look at a random place, further away the longer the target has been missing."""
        last, search = self.track.box, self.model.search
        windows = 0.5 + _REACH_WINDOWS_PER_S * self.track.presence.unseen_s
        reach = windows * search.area(last)[0].mean_side
        center = np.array(last.center_xy)
        x, y = random.uniform(*np.clip((center - reach, center + reach), 0, picture.size_wh))
        far = search.look(picture, Box.around(x, y, *last[2:]), self.model.appearance, 1.0, random)
        return far._replace(log_odds=far.log_odds + _FAR_LOG_ODDS)

    def _guess(self, near: Sighting, predicted: Box) -> Box:
        """Where a target that is not tracked probably is."""
        last = self.track.box
        if self.track.presence.status is Status.LOST:
            return last
        if near.log_odds > _FOLLOW_LOG_ODDS:
            return Box.around(*near.box.center_xy, last.w, last.h)
        return predicted


class WalsaTracker(PatchTracker[WalsaSettings]):
    name = "walsa"
    settings_type = WalsaSettings

    def _recipe(self) -> WalsaSettings:
        return self.settings
