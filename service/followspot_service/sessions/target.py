"""One followed object: its tracker, and the box that may be waiting for a frame."""

import itertools
import json
import math
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

import followspot
from followspot import (
    Box,
    BoxError,
    BoxFormat,
    Frame,
    Insight,
    Region,
    Result,
    Status,
    Tracker,
    check_box,
)
from followspot_protocol import InsightReply, TargetState

_MARGIN_PX = 8
"""For interpolation, and for the colour that a JPEG decoder takes from neighbouring blocks."""
next_revision = itertools.count().__next__


class Recipe(NamedTuple):
    tracker: str
    seed: int
    params: dict[str, Any]

    def build(self, weights: Path | None) -> Tracker:
        # Parsed first, so that no caller reaches an argument of `create` through `params`.
        followspot.settings_type(self.tracker).parse(self.params)
        return followspot.create(self.tracker, seed=self.seed, weights=weights, **self.params)

    def snapshot_bytes(self, weights: Path | None) -> int:
        """Known before any frame, as a tracker's settings fix the size of its state."""
        return _snapshot_bytes(self.tracker, json.dumps(self.params), weights)


@lru_cache(maxsize=256)
def _snapshot_bytes(name: str, params_json: str, weights: Path | None) -> int:
    tracker = Recipe(name, 0, json.loads(params_json)).build(weights)
    tracker.init(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8), (32,) * 4)
    return len(tracker.snapshot())


class Mark(NamedTuple):
    """A box as its caller gave it."""

    box: tuple[float, float, float, float]
    box_format: BoxFormat

    def on(self, frame: Frame) -> Box:
        box = check_box(self.box, self.box_format, frame.size_wh)
        assert box is not None
        return box

    def check_on(self, frame: Frame) -> None:
        if not shows(frame, self.on(frame)):
            raise BoxError("the box is outside this window: send the whole frame")


@dataclass
class Target:
    """Attributes:
    result: for the latest frame; None until the tracker has started.
    tick, timestamp_s: of the latest frame that the tracker saw.
    mark: a box that belongs to the next frame.
    mark_refused: whether it has already failed to fit one.
    mark_frame: after a crash, the only frame that it is sure to belong to.
    track_id: in a joint session, its track once it has one. `tracker` is then never started.
    revision: changes whenever the tracker's state does.
    """

    id: int
    label: str | None
    recipe: Recipe
    tracker: Tracker
    snapshot_bytes: int
    result: Result | None = None
    tick: int = 0
    timestamp_s: float | None = None
    mark: Mark | None = None
    mark_refused: bool = False
    mark_frame: int | None = None
    track_id: int | None = None
    revision: int = field(default_factory=next_revision)

    def start(self, frame: Frame, tick: int, mark: Mark, corrects: Tracker) -> None:
        self.result = self.tracker.init(frame, *mark, corrects=corrects)
        self.tick, self.timestamp_s, self.revision = tick, frame.timestamp_s, next_revision()
        self.mark, self.mark_refused = None, False

    def follow(self, frame: Frame, tick: int) -> None:
        self.result = self.tracker.update(frame)
        self.tick, self.timestamp_s, self.revision = tick, frame.timestamp_s, next_revision()

    def snapshot(self) -> bytes:
        return self.tracker.snapshot()

    def need(self, tick: int, timestamp_s: float | None) -> Region | None:
        """What to decode of a frame at that time; None is all of it."""
        if self.mark or not self.result:
            return None
        x, y, w, h, scale = self.result.region
        elapsed_s = (tick - self.tick) / 30
        if timestamp_s is not None and self.timestamp_s is not None:
            elapsed_s = min(abs(timestamp_s - self.timestamp_s), 60)
        dx, dy = (
            math.ceil(_MARGIN_PX / scale + min(abs(speed) * elapsed_s, 1e5))
            for speed in self.result.velocity_xy
        )
        return Region(x - dx, y - dy, w + 2 * dx, h + 2 * dy, scale)

    @property
    def is_lost(self) -> bool:
        return self.result is not None and self.result.status is Status.LOST

    def state(self) -> TargetState:
        result = None if self.mark else self.result
        return TargetState(
            id=self.id,
            label=self.label,
            **self.recipe._asdict(),
            weights_sha256=self.tracker.weights_sha256,
            status=result.status.value if result else "pending",
            box=result.box if result else self.mark and check_box(*self.mark),
            score=result.score if result else None,
        )

    def entry(self) -> dict[str, Any]:
        """A `TargetResult` as a plain dictionary, which is several times cheaper."""
        result = self.result
        assert result is not None
        entry = {
            "id": self.id,
            "box": tuple(result.box),
            "score": result.score,
            "status": result.status.value,
            "velocity": result.velocity_xy,
        }
        return entry if self.label is None else entry | {"label": self.label}

    def insight(self, seen: Insight | None) -> InsightReply:
        templates, weights = seen or ((), ())
        return InsightReply(
            target=self.id,
            templates=[cv2.imencode(".png", template)[1].tobytes() for template in templates],
            patch_weights=[row.tolist() for row in weights],
        )


def shows(frame: Frame, box: Box) -> bool:
    """Whether a frame, which may be a window, holds nearly all that the picture has of a box."""
    rows, columns = frame.pixels.shape[:2]
    visible = box.intersection(Box(0, 0, *frame.size_wh))
    held = visible.intersection(Box(*frame.origin_xy, columns / frame.scale, rows / frame.scale))
    return held.w * held.h >= 0.8 * visible.w * visible.h
