"""Runs `fused` on an episode, and keeps what it measured beside the truth."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from followspot import Box, Frame, Result
from followspot.fused.blend import gather_options
from followspot.fused.decide import Decision
from followspot.fused.layers import Fitted
from followspot.fused.measure.stage import Measurements
from followspot.fused.propose.protocol import Search, outward_sides
from followspot.fused.settings import FusedSettings
from followspot.fused.tracker import FusedTracker
from training.footage import Footage

Table = dict[str, np.ndarray]
_TAUGHT_PULL = 0.2


def tracker_with(fitted: Fitted, weights: Path | None = None, **settings: Any) -> FusedTracker:
    return _equip(FusedTracker(FusedSettings(**settings), 0), fitted, weights)


def _equip(tracker: Any, fitted: Fitted, weights: Path | None) -> Any:
    tracker.fitted = fitted
    if weights:
        tracker.use_weights(weights)
    return tracker


class Recorder(FusedTracker):
    """The truth is only written down, unless `fitted` cannot decide yet: then it teaches."""

    def __init__(
        self, fitted: Fitted, weights: Path | None, random: np.random.Generator, **settings: Any
    ) -> None:
        super().__init__(FusedSettings(**settings), 0)
        _equip(self, fitted, weights)
        self.random, self._stray = random, np.zeros(4)
        self.rows: dict[str, list] = defaultdict(list)

    def record(self, footage: Footage, windows: bool = False) -> Table:
        """`windows` shows it only the region that it asks for, as the service may."""
        self._whole = Box(0, 0, *footage.size_wh)
        first = Box(*footage.boxes[0]).moved(*self.random.normal(0, 0.6, 2))
        result = self.init(footage.frames[0], first)
        for number, frame in enumerate(footage.frames[1:], 1):
            self._truth = Box(*footage.boxes[number].tolist())
            self._visible = footage.visible[number]
            self._examined = False
            result = self.update(_window(frame, result) if windows else frame)
            if not self._examined:
                continue
            self._note(
                tracking=result.status == "tracking",
                truth=self._truth.intersection(self._whole) if self._visible else [np.nan] * 4,
                visible=self._visible,
                gone=footage.gone[number],
                size_wh=footage.size_wh,
                first=len(self.rows["first"]) == 0,
            )
        return {
            key: np.concatenate(rows) if key.startswith("candidate_") else np.array(rows, "f4")
            for key, rows in self.rows.items()
        }

    def _note(self, **values: Any) -> None:
        for key, value in values.items():
            self.rows[key].append(value)

    def _overlap(self, box: Box) -> float:
        seen, truth = box.intersection(self._whole), self._truth.intersection(self._whole)
        return seen.iou(truth) if self._visible and truth.w * truth.h else 0.0

    def _decide(self, search: Search, measured: Measurements) -> Decision:
        overlaps = [self._overlap(candidate.box) for candidate in measured.candidates]
        self._examined = True
        if self.fitted.choice:
            decision = super()._decide(search, measured)
        else:
            decision = self._taught(search, measured, overlaps)
        self._note(
            candidate_features=measured.features,
            candidate_overlaps=np.array(overlaps, np.float32),
            candidates=len(overlaps),
            best=decision.best,
            last_sides=outward_sides(search.expected.last_box),
            trend=self.model.trend,
            **gather_options(search, measured, decision.best)._asdict(),
        )
        return decision

    def _taught(self, search: Search, measured: Measurements, overlaps: list[float]) -> Decision:
        best = 0 if overlaps[0] > 0.3 else int(np.argmax(overlaps))
        candidate = measured.candidates[best]
        score = 0.99 if overlaps[best] > 0.15 and self._visible > 0.3 else 0.01
        box = np.array(candidate.box)
        if score > 0.5:
            box += _TAUGHT_PULL * (self._guide() - box)
        chances = [score * (index == best) for index in range(len(overlaps))]
        quality = overlaps[best] * self._visible
        return Decision(best, chances, score, quality, 0, Box(*box.tolist()), self.model.trend)

    def _guide(self) -> Box:
        """A box that strays from the truth, as the tracker's own would."""
        self._stray = 0.95 * self._stray + self.random.normal(0, 0.04, 4)
        truth, (dx, dy, log_w, log_h) = self._truth, self._stray.tolist()
        x, y = truth.moved(dx * truth.w / 2, dy * truth.h / 2).center_xy
        return Box.around(x, y, truth.w * np.exp(log_w), truth.h * np.exp(log_h))


def _window(frame: np.ndarray, result: Result) -> Frame:
    x, y, w, h, _ = result.region
    return Frame(frame[y : y + h, x : x + w], origin_xy=(x, y), full_size_wh=frame.shape[1::-1])


def joined(tables: list[Table]) -> Table:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: np.concatenate([table[key] for table in tables if key in table]) for key in keys}
