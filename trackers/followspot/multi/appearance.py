"""What a track looks like, and where that is in a frame."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followspot.box import Box
from followspot.multi import palette, templates
from followspot.multi.templates import AREA, CELLS, FREE
from followspot.picture import Picture
from followspot.state import stored, within, zeros
from followspot.tracker import Insight

MARGIN = (4, 4)
"""The reach of a patch that is not searched, in cells."""
_LOOSENESS_CELLS = 2
# The difference of colours at which likeness is a half, in spreads of the colours at the object.
_TOLERANCE, _LEAST_TOLERANCE_LEVELS = 0.65, 4.0
# From mean likeness to log likelihood.
_EVIDENCE_GAIN = 16.0
# What a cell that another track holds counts as, in the object's usual likeness.
_NEUTRAL = 0.6
_RECENT_RATE, _MASK_RATE, _USUAL_RATE = 0.45, 0.2, 0.1
_MEMORY_RATE, _UNCONFIRMED_MEMORY_RATE = 0.25, 0.05
_PALETTE_RATE, _PALETTE_SHARPNESS = 0.1, 25.0**-2
# Between these resemblances, a detection goes from teaching the memory next to nothing to all that
# it can: one that is unlike the object probably shows what hides it.
_STRANGE, _FAMILIAR, _LEAST_TRUST = 0.55, 0.9, 0.1
_FIRST_LIKENESS = 0.7
_STEADINESS_RATE = 0.15
# How much colour and steadiness each say about which cells are the object's.
_COLOUR_POWER, _STEADINESS_POWER = 0.7, 1.5


class Patch(NamedTuple):
    """A box and its surroundings, in the box's cells: see `templates`."""

    cells: np.ndarray
    area: Box

    @classmethod
    def around(cls, picture: Picture, box: Box, reach_xy: tuple[int, int]) -> "Patch":
        """`reach_xy` is in cells, on each side of the box."""
        columns, rows = CELLS + 2 * reach_xy[0], CELLS + 2 * reach_xy[1]
        area = Box.around(*box.center_xy, box.w * columns / CELLS, box.h * rows / CELLS)
        held = picture.extent.moved(-area.x, -area.y).rescaled(CELLS / box.w, CELLS / box.h)
        return cls(
            templates.patch_of(picture.crop(area, (columns, rows), rough=True), held.xyxy), area
        )

    def in_cells(self, box: Box) -> tuple[float, float, float, float]:
        _, rows, columns = self.cells.shape
        left, top, w, h = self.area
        across, down = columns / w, rows / h
        return (box.x - left) * across, (box.y - top) * down, box.w * across, box.h * down

    def view(self, box: Box) -> np.ndarray:
        return templates.cut(self.cells, *self.in_cells(box)[:2])

    def colours(self) -> np.ndarray:
        """The `palette` of the object amid a `MARGIN`."""
        view = templates.cut(self.cells, *MARGIN)
        mask = templates.segment(self.cells, view, *MARGIN, _PALETTE_SHARPNESS)
        return palette.histograms(view, mask * view[FREE])


class Sighting(NamedTuple):
    """Attributes:
    variance_xy: of the box's place, in pixels squared.
    free: the share of the object that is in the picture, and not another track's.
    quality: the `likeness` of that share, as a part of what is usual for this object.
    view: the patch's cells in the box.
    """

    box: Box
    variance_xy: tuple[float, float]
    free: float
    quality: float
    likeness: float
    view: np.ndarray


@dataclass
class Appearance:
    """Attributes:
    recent: follows changes of pose and light, and may drift.
    memory: learns from detections, and hardly at all between them.
    colours: its `palette`, learned slowly from detections.
    mask: for each cell, the chance that it is the object's.
    steadiness: how like the memory each cell stays, which the passing background does not.
    sharpness: the inverse square of the difference of colours at which likeness is a half.
    usual_likeness: of the object to `recent`, a frame later.
    known: False until a picture of the object has been seen.
    """

    recent: np.ndarray = zeros("recent", 3, AREA, low=-1e3, high=1e3)
    memory: np.ndarray = zeros("memory", 3, AREA, low=-1e3, high=1e3)
    colours: np.ndarray = zeros("colours", *palette.SHAPE, low=0, high=2)
    mask: np.ndarray = zeros("mask", AREA, low=-1e-3, high=1)
    steadiness: np.ndarray = zeros("steadiness", AREA, low=-1, high=2)
    sharpness: float = within("sharpness", 0, 1, default=0.0)
    usual_likeness: float = within("usual_likeness", 0.01, 1.01, default=_FIRST_LIKENESS)
    known: bool = stored("known", default=False)

    def claim(self, patch: Patch, box: Box) -> None:
        """Take this object, in `box`, out of another track's patch."""
        templates.claim(patch.cells, self.recent, self.mask, self.sharpness, patch.in_cells(box))

    def find(self, patch: Patch, box: Box, variance_xy: tuple[float, float]) -> Sighting:
        """`box` is in the middle of the patch, where the object is expected with that variance."""
        cell_w, cell_h = box.w / CELLS, box.h / CELLS
        neutral = _NEUTRAL * self.usual_likeness
        scores = templates.match(
            patch.cells, self.recent, self.memory, self.mask, self.sharpness, neutral
        )
        prior_xy = variance_xy[0] / cell_w**2 + 0.25, variance_xy[1] / cell_h**2 + 0.25
        left, top, spread_x, spread_y, _ = templates.best_place(scores, _EVIDENCE_GAIN, prior_xy)
        view = templates.cut(patch.cells, left, top)
        free, likeness = templates.compare(view, self.recent, self.mask, self.sharpness)
        return Sighting(
            Box(patch.area.x + left * cell_w, patch.area.y + top * cell_h, box.w, box.h),
            ((spread_x + 0.1) * cell_w**2, (spread_y + 0.1) * cell_h**2),
            free,
            likeness / self.usual_likeness,
            likeness,
            view,
        )

    def resemblance(self, patch: Patch) -> float:
        """Of a loose box amid a `MARGIN` to the memory, as a part of the usual likeness."""
        spare = MARGIN[0] - _LOOSENESS_CELLS
        cells = np.ascontiguousarray(patch.cells[:, spare:-spare, spare:-spare])
        neutral = _NEUTRAL * self.usual_likeness
        scores = templates.match(
            cells, self.memory, self.memory, self.mask, self.sharpness, neutral
        )
        return float(scores.max()) / self.usual_likeness

    def follow(self, patch: Patch, sighting: Sighting, with_mask: bool, missed: bool) -> None:
        """Learn from a clear view. One that the detector has `missed` may be of something else."""
        view = sighting.view
        templates.note_steadiness(
            self.steadiness, view, self.memory, self.sharpness, _STEADINESS_RATE
        )
        templates.blend(self.recent, view, _RECENT_RATE)
        if missed:
            return
        templates.blend(self.memory, view, _UNCONFIRMED_MEMORY_RATE)
        self.usual_likeness += _USUAL_RATE * (max(sighting.likeness, 0.1) - self.usual_likeness)
        if with_mask:
            self._learn_mask(patch, sighting.box, view, _MASK_RATE)

    def confirm(self, patch: Patch, box: Box, detections: int, afresh: bool) -> None:
        """Learn from a detection. `afresh` is for an object that was not where the track was."""
        view, first_rate = patch.view(box), 1 / max(detections, 1) if self.known else 1.0
        rate = max(_MEMORY_RATE, first_rate)
        if self.known and detections > 2:
            trust = (self.resemblance(patch) - _STRANGE) / (_FAMILIAR - _STRANGE)
            rate *= min(max(trust, _LEAST_TRUST), 1)
        self.colours += np.float32(max(_PALETTE_RATE, first_rate)) * (
            patch.colours() - self.colours
        )
        if not self.known:
            self.recent[:] = self.memory[:] = view[:FREE]
            self.steadiness[:] = _FIRST_LIKENESS
        templates.blend(self.memory, view, rate)
        if afresh:
            templates.blend(self.recent, view, 1.0)
        spread = float(np.sqrt(patch.cells[:FREE].var(axis=(1, 2)).sum()))
        self.sharpness = max(_TOLERANCE * spread, _LEAST_TOLERANCE_LEVELS) ** -2
        self._learn_mask(patch, box, view, rate)
        self.known = True

    def shift(self, sides_xy: tuple[float, float]) -> None:
        """The box has been moved over the object by so much, which `recent` must not undo."""
        planes = self.recent.reshape(3, CELLS, CELLS)
        self.recent = templates.cut(planes, CELLS * sides_xy[0], CELLS * sides_xy[1])

    def insight(self) -> Insight:
        lumas = np.array((self.memory[0], self.recent[0])).reshape(-1, CELLS, CELLS)
        weights = self.mask.reshape(CELLS, CELLS).astype(np.float64) + 1e-9
        return Insight(lumas.clip(0, 255).astype(np.uint8), weights / weights.sum())

    def _learn_mask(self, patch: Patch, box: Box, view: np.ndarray, rate: float) -> None:
        left, top, _, _ = patch.in_cells(box)
        by_colour = templates.segment(patch.cells, view, round(left), round(top), self.sharpness)
        steadiness = np.maximum(self.steadiness, 0.01)
        mask = by_colour**_COLOUR_POWER * (steadiness / steadiness.max()) ** _STEADINESS_POWER
        self.mask += np.float32(rate) * view[FREE] * (mask - self.mask)
