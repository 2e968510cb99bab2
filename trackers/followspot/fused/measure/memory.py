"""Evidence that a candidate is the target, from models that had no part in proposing it.

WALSA's patch model judges structure, and WDD's dictionary the layout of colours. Both stand on
a small memory that keeps the first appearance and takes in only verified frames.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followspot.features.boxes import ColourHistograms
from followspot.fused.colour import BINS
from followspot.fused.pose import Pose
from followspot.fused.propose.survey import Peak
from followspot.fused.view import CHANNELS, View
from followspot.picture import Picture
from followspot.sparse.omp import row_lengths
from followspot.sparse.products import inner_products
from followspot.state import derived, stored, within, zeros
from followspot.walsa.patch_model import PatchModel
from followspot.wdd.dictionary import Dictionary

_TEMPLATES, _BACKGROUND_VIEWS, _NEGATIVES = 8, 6, 24
_VIEW_SIDE, _CROP_PX, _PORTRAIT_PX = 8, 24, 32
_VIEW_SHAPE = _VIEW_SIDE, _VIEW_SIDE, CHANNELS
_PATCH_SIGMA = 1.0
_SURROUNDINGS = ((1, 0), (-1, 0), (0, 0.7), (0, -0.7), (0.7, 0.7), (-0.7, -0.7))
_LAYOUT = ColourHistograms("hsv", cells=3, bins=8)


class Appearance(NamedTuple):
    """What the filters and the long memory make of a pose. More is better in each.

    Attributes:
        match, trusted_match: the square roots of the filters' responses.
        likeness: how well WALSA's patches are explained by the same places in the templates.
        worst_patch: the same for the patch that is explained least, which a cover reaches first.
        cosine: the closest template's, WALSA's ρ; then the first's, and the last learned view's.
        vote: by how much WDD's target atoms explain the colour layout better than its background.
        layout: how much of that layout the target atoms explain.
        colour: the Bhattacharyya coefficient with the closest remembered histogram, and the first.
        contrast: the colour likelihood inside the box, less that around it.
    """

    match: float
    trusted_match: float
    likeness: float
    worst_patch: float
    cosine: float
    first_cosine: float
    last_cosine: float
    vote: float
    layout: float
    colour: float
    first_colour: float
    contrast: float


def _blank_patches() -> PatchModel:
    targets, others = (np.zeros((n, *_VIEW_SHAPE), "f4") for n in (_TEMPLATES, _BACKGROUND_VIEWS))
    return PatchModel(targets, others)


def _layouts(picture: Picture, poses: list[Pose]) -> np.ndarray:
    crops = [picture.crop(pose.area(), (_CROP_PX, _CROP_PX), pose.angle_rad) for pose in poses]
    boxes = np.array([(0.0, row * _CROP_PX, _CROP_PX, _CROP_PX) for row in range(len(poses))])
    return _LAYOUT.describe(_LAYOUT.integrate(np.concatenate(crops)), boxes)


def _unit_rows(views: np.ndarray) -> np.ndarray:
    """Each channel's mean is removed, since all objects have much the same one."""
    cells = views.reshape(len(views), -1, CHANNELS)
    rows = (cells - cells.sum(axis=1, keepdims=True) / cells.shape[1]).reshape(len(views), -1)
    return rows / (row_lengths(rows)[:, None] + np.float32(0.1))


@dataclass
class Memory:
    """Attributes:
    colour_roots: the square roots of each template's colour histogram.
    portraits: the templates as pictures.
    latest_view: the features under the last pose that was learned.
    """

    patches: PatchModel = stored("patches", default_factory=_blank_patches)
    dictionary: Dictionary = stored(
        "dictionary",
        default_factory=lambda: Dictionary.blank(_LAYOUT.size, _TEMPLATES, 16, sparsity=3),
    )
    positives: np.ndarray = zeros("positives", _TEMPLATES, _LAYOUT.size, low=-1.001, high=1.001)
    negatives: np.ndarray = zeros("negatives", _NEGATIVES, _LAYOUT.size, low=-1.001, high=1.001)
    colour_roots: np.ndarray = zeros("colour_roots", _TEMPLATES, BINS, low=0, high=2)
    portraits: np.ndarray = zeros(
        "portraits", _TEMPLATES, _PORTRAIT_PX, _PORTRAIT_PX, dtype=np.uint8
    )
    latest_view: np.ndarray = zeros("latest_view", 1, *_VIEW_SHAPE, low=-1e3, high=1e3)
    views_taken: int = within("views_taken", 0, 2**62, default=0)
    _unit_views: np.ndarray = derived(default_factory=lambda: np.empty(0))

    def start(self, picture: Picture, view: View) -> None:
        around = [view.pose.shifted(*offset) for offset in _SURROUNDINGS]
        self.patches.background[:] = view.resample(around, _VIEW_SIDE)
        self.negatives[:] = np.resize(_layouts(picture, around), self.negatives.shape)
        self.latest_view = view.resample([view.pose], _VIEW_SIDE)
        self._store(slice(None), picture, view, view.pose)

    def rebuild(self) -> None:
        self.patches.rebuild()
        self._unit_views = _unit_rows(np.concatenate((self.patches.templates, self.latest_view)))

    @property
    def patch_weights(self) -> np.ndarray:
        return self.patches.code(self.latest_view).weights(_PATCH_SIGMA / 4).reshape(3, 3)

    def portrait(self, turn: int) -> np.ndarray:
        return self.portraits[turn % _TEMPLATES]

    def examine(self, picture: Picture, peaks: list[Peak]) -> tuple[list[Appearance], np.ndarray]:
        """Each peak's appearance, and the features under it."""
        views = np.concatenate([p.survey.view.resample([p.pose], _VIEW_SIDE) for p in peaks])
        aligned, errors = self.patches.code(views)
        explained = (aligned * np.exp(errors / -_PATCH_SIGMA)).tolist()
        cosines = inner_products(_unit_rows(views), self._unit_views).tolist()
        layout_errors = self.dictionary.errors(_layouts(picture, [peak.pose for peak in peaks]))
        appearances = []
        for peak, patches, (*templates, last), target_error, background_error in zip(
            peaks, explained, cosines, *(errors.tolist() for errors in layout_errors), strict=True
        ):
            counts = peak.survey.view.colour_counts(peak.pose)
            inside, outside = np.vecdot(counts, peak.survey.colour.likelihood).tolist()
            colours = np.vecdot(self.colour_roots, np.sqrt(counts[0])).tolist()
            appearance = Appearance(
                peak.match**0.5,
                peak.trusted_match**0.5,
                sum(patches) / len(patches),
                min(patches),
                max(templates),
                templates[0],
                last,
                background_error - target_error,
                1 - target_error,
                max(colours),
                colours[0],
                inside - outside,
            )
            appearances.append(appearance)
        return appearances, views

    def glimpse(self, features: np.ndarray) -> None:
        """Keep one of the views that `examine` gave, until the next."""
        self.latest_view = features[None].copy()
        self._unit_views[-1:] = _unit_rows(self.latest_view)

    def take_in(self, picture: Picture, view: View, pose: Pose, rival: Pose | None) -> None:
        """Make the last glimpse a template. It was taken at `pose`."""
        turn = self.views_taken = self.views_taken + 1
        beside = pose.shifted(*_SURROUNDINGS[turn % len(_SURROUNDINGS)])
        opposite = pose.shifted(*_SURROUNDINGS[turn // 2 % len(_SURROUNDINGS)])
        other = rival if rival and turn % 2 else opposite
        self.patches.background[turn % _BACKGROUND_VIEWS] = view.resample([other], _VIEW_SIDE)
        pair = 2 * turn % _NEGATIVES
        self.negatives[pair : pair + 2] = _layouts(picture, [other, beside])
        slot = self._slot_to_replace(turn)
        self._store(slice(slot, slot + 1), picture, view, pose)

    def _slot_to_replace(self, turn: int) -> int:
        """The template most like another, which says least; now and then the next in line, so
        that none stays for ever but the first."""
        if turn % 4 == 0:
            return 1 + turn // 4 % (_TEMPLATES - 1)
        templates = self._unit_views[:_TEMPLATES]
        cosines = inner_products(templates, templates) - 2 * np.eye(_TEMPLATES)
        return 1 + int(cosines.max(axis=1)[1:].argmax())

    def _store(self, slots: slice, picture: Picture, view: View, pose: Pose) -> None:
        self.patches.templates[slots] = self.latest_view
        self.positives[slots] = _layouts(picture, [pose])
        self.colour_roots[slots] = np.sqrt(view.colour_counts(pose)[0])
        self.portraits[slots] = picture.crop_grey(
            pose.area(), (_PORTRAIT_PX, _PORTRAIT_PX), pose.angle_rad
        )
        self.rebuild()
        self.dictionary.seed(self.positives, self.negatives)
        self.dictionary.refine(self.positives, self.negatives)
