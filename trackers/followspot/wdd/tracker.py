"""WDD's work for each frame: sample, code, select, judge, and update."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from followspot.box import Box
from followspot.clock import Tick
from followspot.picture import Picture
from followspot.presence import probability
from followspot.state import within
from followspot.tracker import Insight, Tracker
from followspot.wdd import sampling
from followspot.wdd.cue import Cue
from followspot.wdd.dictionary import Evidence
from followspot.wdd.sampling import BOX_SIDE_PX, Neighbourhood
from followspot.wdd.selection import fusion_weights, gaussian_weights, pyramid_select
from followspot.wdd.settings import WddSettings

P = dict(
    first=5,
    rate=0.04,
    near=32,
    nsize=0.15,
    ksize=70,
    peaks=3,
    fine=30,
    frad=10,
    prior=0.15,
    cw=1.0,
    damp=0.5,
    bias=3.0,
    r3=0,
    avg=0,
    mode=0,
    sp=0.0,
)


@dataclass
class WddModel:
    cues: list[Cue]
    templates: np.ndarray
    step_xy: np.ndarray = within(-1e6, 1e6, default_factory=lambda: np.zeros(2))
    frames_since_update: int = within(0, 2**62, default=0)


class Sighting(NamedTuple):
    box: Box
    evidence: np.ndarray
    noise: np.ndarray
    rating: np.ndarray


class WddTracker(Tracker[WddSettings, WddModel]):
    name = "wdd"
    settings_type = WddSettings

    def inspect(self) -> Insight:
        model = self.model
        return Insight(model.templates[: model.cues[0].updates].copy(), np.zeros((0, 0)))

    def _blank_model(self) -> WddModel:
        settings = self.settings
        return WddModel(
            [Cue.blank(name, settings) for name in settings.features],
            np.zeros((min(settings.positive_groups, 64), BOX_SIDE_PX, BOX_SIDE_PX), np.uint8),
        )

    def _start(self, picture: Picture, box: Box) -> None:
        self._learn(picture, box, self._random())
        for cue in self.model.cues:
            for _ in range(P["first"] * self.settings.sweeps):
                cue.sweep()

    def _search_area(self) -> tuple[Box, float]:
        box = self.track.box
        around = self._around(
            self._prediction(1.0), self.settings.search_radius + self.settings.negative_outer_radius
        )
        return around.area, BOX_SIDE_PX / min(box.w, box.h)

    def _around(self, box, reach):
        return Neighbourhood(box, reach, self.settings.relative_radii)

    def _prediction(self, steps):
        return self.track.box.moved(*(self.settings.momentum * steps * self.model.step_xy))

    def _advance(self, picture: Picture, tick: Tick) -> Box:
        settings, model, random = self.settings, self.model, self._random()
        previous = self.track.box
        predicted = self._prediction(tick.steps).confined(picture.size_wh)
        seen = self._search(picture, predicted, random)
        score = probability(P["bias"] + 5 - 5 * float(seen.evidence[:, 0].mean()))
        tracking = self.track.presence.judge(score, tick)
        model.frames_since_update += 1
        if not tracking and settings.preset != "paper":
            model.step_xy *= 0.8
            return predicted
        box = seen.box.confined(picture.size_wh)
        model.step_xy += 0.5 * (
            np.subtract(box.center_xy, previous.center_xy) / tick.steps - model.step_xy
        )
        for cue, energy in zip(model.cues, seen.noise):
            cue.noise.add(energy)
        noisy = any(
            cue.noise.latest >= cue.noise.threshold(settings.noise_alpha) for cue in model.cues
        )
        if settings.updates and noisy and model.frames_since_update > settings.update_gap_frames:
            self._learn(picture, box, random)
        else:
            cue = max(model.cues, key=lambda cue: cue.sweeps_due)
            if cue.sweeps_due:
                cue.sweep()
        return box

    def _search(self, picture, predicted, random):
        settings, cues = self.settings, self.model.cues
        around = self._around(predicted, settings.search_radius)
        around.look(picture, [cue.feature for cue in cues])
        offsets = sampling.gaussian(settings.candidates, settings.search_radius, random)
        cw = np.array([1, P["cw"]])[: len(cues), None]
        cw = cw / cw.sum()

        def rate(offsets):
            vectors = around.describe(offsets)
            each = np.array([cue.screen.rate(v) for cue, v in zip(cues, vectors)])
            prior = 1 - P["prior"] * np.hypot(offsets[:, 0], offsets[:, 1]) / settings.search_radius
            return (each * cw).sum(axis=0) * prior, vectors, each

        if settings.finalists:
            ratings, _, _ = rate(offsets)
            peaks = offsets[np.argsort(-ratings)[: P["peaks"]]]
            offsets = (peaks[:, None] + sampling.gaussian(P["fine"], P["frad"], random)).reshape(
                -1, 4
            )
            ratings, _, _ = rate(offsets)
            fine = sampling.gaussian(48, 3, random)
            fine[1:, 2:] = sampling.resizings(47, settings.scale_step, random)
            offsets = offsets[ratings.argmax()] + fine
            ratings, vectors, each = rate(offsets)
            best = np.argsort(-ratings)[: settings.finalists]
            offsets, vectors, each = offsets[best], [v[best] for v in vectors], each[:, best]
        else:
            offsets[1:, 2:] = sampling.resizings(len(offsets) - 1, settings.scale_step, random)
            vectors = around.describe(offsets)
            each = np.zeros((len(cues), len(offsets)))
        evidence = np.array([cue.dictionary.code(v) for cue, v in zip(cues, vectors)])
        noise = evidence[:, 2].mean(axis=1)
        fusion = fusion_weights(
            noise, np.array([cue.noise.threshold(settings.noise_alpha) for cue in cues])
        )
        winner = pyramid_select(
            gaussian_weights(evidence[:, 3], settings.weight_sigma),
            evidence[:, 0],
            fusion,
            settings.weight_groups,
        )
        offset = offsets[winner] * (1, 1, P["damp"], P["damp"])
        return Sighting(around.box_at(offset), evidence[:, :, winner], noise, each[:, winner])

    def _learn(self, picture, box, random):
        settings, model = self.settings, self.model
        around = self._around(box, settings.negative_outer_radius)
        around.look(picture, [cue.feature for cue in model.cues])
        parts = [
            sampling.ring(settings.positives, 0, settings.positive_radius, random),
            sampling.ring(
                settings.negatives,
                settings.negative_inner_radius,
                settings.negative_outer_radius,
                random,
            ),
        ]
        if settings.finalists:
            near = sampling.gaussian(P["near"], settings.negative_inner_radius, random)
            sized = np.zeros((P["near"] // 2, 4))
            sized[:, 2:] = sampling.resizings(len(sized), P["nsize"], random)
            parts += [near, sized]
        offsets = np.vstack(parts)
        distances = np.linalg.norm(offsets * (1, 1, P["ksize"], P["ksize"]), axis=1)
        spare = int(random.integers(1, settings.positive_groups))
        for cue, vectors in zip(model.cues, around.describe(offsets)):
            if cue.screen:
                cue.screen.learn(
                    vectors,
                    gaussian_weights(distances, settings.weight_sigma),
                    max(P["rate"], 1 / (cue.updates + 1)),
                )
            cue.take_samples(vectors, distances, spare)
            cue.sweeps_due = settings.sweeps
        model.frames_since_update = 0
