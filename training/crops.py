"""Wide crops along the true track, from which the outline network's examples are cut."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from followspot import Box, Frame
from followspot.fused.colour import ColourModel
from followspot.fused.pose import Pose
from followspot.fused.propose.evidence import cut_crop
from followspot.fused.propose.motion import LastView
from followspot.fused.propose.survey import cells_for
from followspot.fused.view import View, look
from followspot.picture import Levels, Picture
from training import disturbances
from training.episodes import Episodes, Plan
from training.footage import Footage
from training.parallel import in_parallel

CROP_PX, _SPAN = 96, 3.2
_UNSEEN = disturbances.twins, disturbances.vanish, disturbances.cover, disturbances.walk_out
_KINDS = tuple(kind for kind in disturbances.WEIGHTS if kind in disturbances.HARMLESS + _UNSEEN)
_PLAN = Plan(30, 24, (0, 1, 1, 1, 2), whole=True, kinds=_KINDS, puppet_share=0.5)
_CROPS_OF_WHOLE, _CROPS_OF_EXCERPT = 100, 6
_DECOYS_OF_WHOLE = 20


class Track(NamedTuple):
    """Attributes:
    crops: as `cut_crop` gives them. Those of other things in the scene come last.
    corners: left, top, right and bottom of the box in each, as shares of the crop.
    visible: the share of the target that can be seen in that box.
    """

    crops: np.ndarray
    corners: np.ndarray
    visible: np.ndarray
    fold: int
    whole: bool


def crops_along(footage: Footage, count: int, random: np.random.Generator) -> Iterator[tuple]:
    """Each is placed a little off, so that neither its rim nor its sharpness gives the box away."""
    boxes, size_wh = disturbances.known_boxes(footage), footage.size_wh
    whole, cells_wh = Box(0, 0, *size_wh), cells_for(Pose.of(boxes[0]))
    colour, last = ColourModel(), LastView()

    def view_of(number: int, box: Box) -> View:
        picture = Picture(Frame(footage.frames[number]), size_wh, Levels())
        return look(picture, Pose.of(box), cells_wh, colour.likelihood)

    colour.start(view_of(0, boxes[0]).colour_counts(Pose.of(boxes[0])))
    for number in np.unique(np.linspace(0, len(footage) - 1, count).astype(int)).tolist():
        before = max(number - int(random.choice((1, 1, 1, 2, 4))), 0)
        box, last_box = boxes[number], boxes[before]
        if min(box.w, box.h, last_box.w, last_box.h) < 2 or box.share_within(whole) < 0.1:
            continue
        dx, dy, log_growth = random.normal(0, (0.04 * box.w, 0.04 * box.h, 0.1)).tolist()
        placed = box.moved(dx, dy).grown(np.exp(log_growth))
        last.keep(view_of(before, last_box), last_box)
        view, area = view_of(number, placed), placed.grown(_SPAN)
        guess_x, guess_y = np.subtract(placed.center_xy, last_box.center_xy).tolist()
        movement = last.movement(view, last_box, [(guess_x, guess_y)], size_wh)
        seen = box.intersection(whole).moved(-area.x, -area.y).rescaled(1 / area.w, 1 / area.h)
        crop = cut_crop(view, last, movement, area, CROP_PX, size_wh)
        yield crop, seen.xyxy, footage.visible[number]


def _decoy(footage: Footage, random: np.random.Generator) -> Iterator[tuple]:
    """A crop of something else in the scene, if the place that is drawn is clear of the target."""
    start = random.integers(len(footage) - 1)
    pair = footage.take(np.array((start, start + 1)))
    if np.isnan(pair.boxes).any():
        return
    shift_xy = disturbances.free_place(pair, random, random.choice((2, 5)))
    if not Box(*pair.boxes[1]).moved(*shift_xy).grown(1.3).iou(Box(*pair.boxes[1])):
        boxes = np.tile(pair.boxes[1] + (*shift_xy, 0, 0), (2, 1))
        yield from list(crops_along(replace(pair, boxes=boxes, visible=np.zeros(2)), 2, random))[1:]


def cut_tracks(episodes: Episodes) -> list[Track]:
    def tracks_of(index: int) -> list[Track]:
        random, tracks = np.random.default_rng(index), []
        for footage, fold, whole in episodes.of_clip(index, random, _PLAN):
            rows = [*crops_along(footage, _CROPS_OF_WHOLE if whole else _CROPS_OF_EXCERPT, random)]
            for _ in range(_DECOYS_OF_WHOLE if whole else 1):
                rows += _decoy(footage, random)
            if rows and rows[0][2] > 0.8:
                crops, corners, visible = map(np.array, zip(*rows, strict=True))
                tracks.append(Track(crops, corners, visible, fold, whole))
        return tracks

    return list(chain(*in_parallel(tracks_of, len(episodes.clips))))
