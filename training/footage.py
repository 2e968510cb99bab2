"""Frames with their truth, and the folds that clips fall into."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.datasets import find_clips

FOLDERS = "otb", "field", "extra", "davis"
FOLDS = 3
# Parts of one UAV123 video differ only in a suffix. These clips also share their footage.
_SAME_VIDEO = {"tld-car": "Suv", "tld-panda": "Panda", "mallard-fly": "mallard-water"}
_LARGE_SIDE_PX = 110
_MAX_FRAMES = 500


@dataclass(frozen=True)
class Footage:
    """Attributes:
    boxes: (frames, 4) of x, y, w, h; NaN where the target's place is not known.
    visible: the share of the target that can be seen.
    gone: 1 where it has left or gone with a cut, 0 where it has not, NaN where that is not known.
        lead: for so many frames nothing is to happen, so that the tracker settles first.
    """

    frames: list[np.ndarray]
    boxes: np.ndarray
    visible: np.ndarray
    gone: np.ndarray
    lead: int = 0

    @classmethod
    def of(cls, frames: list[np.ndarray], boxes: np.ndarray) -> Self:
        seen = ~np.isnan(boxes[:, 0])
        return cls(frames, boxes, seen.astype(float), np.where(seen, 0.0, np.nan))

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.frames[0].shape[1], self.frames[0].shape[0]

    @property
    def side(self) -> float:
        return float(np.nanmedian(np.sqrt(self.boxes[:, 2] * self.boxes[:, 3])))

    def take(self, numbers: np.ndarray) -> Self:
        frames = [self.frames[number] for number in numbers]
        truth = self.boxes[numbers], self.visible[numbers], self.gone[numbers]
        return type(self)(frames, *truth, self.lead)

    def showing(self, frames: list[np.ndarray]) -> Self:
        return replace(self, frames=frames)


def folded_clips(root: Path) -> Iterator[tuple[str, Clip, int]]:
    """Each clip with its folder and fold. Videos are dealt in turn, so folds are alike."""
    fold_of: dict[str, int] = {}
    for folder in FOLDERS:
        for clip in find_clips(root / folder):
            video = _SAME_VIDEO.get(clip.name, re.sub(r"_\d+$", "", clip.name))
            yield folder, clip, fold_of.setdefault(video, len(fold_of) % FOLDS)


def read(clip: Clip, cache: Path, max_frames: int = _MAX_FRAMES) -> Footage:
    """Decoding would be a third of each round, so frames are kept on disk as raw I420."""
    path = cache / f"{clip.name}.npy"
    if not path.exists():
        frames = (frame.pixels for frame in islice(clip.frames(), _MAX_FRAMES))
        even = (frame[: len(frame) & -2, : frame.shape[1] & -2] for frame in frames)
        np.save(path, [cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420) for frame in even])
    planes = np.load(path, mmap_mode="r")[: min(max_frames, len(clip.truth_xywh))]
    frames = [cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_I420) for frame in planes]
    return Footage.of(frames, clip.truth_xywh[: len(frames)].copy())


def lightened(footage: Footage) -> Footage:
    """Halved if the target is large, which the tracker hardly notices, and saves time."""
    if footage.side < _LARGE_SIDE_PX:
        return footage
    size_wh = footage.size_wh[0] // 2, footage.size_wh[1] // 2
    frames = [cv2.resize(frame, size_wh, interpolation=cv2.INTER_AREA) for frame in footage.frames]
    return replace(footage, frames=frames, boxes=footage.boxes / 2)


def excerpt(footage: Footage, length: int, random: np.random.Generator) -> Footage:
    """From any frame, in either direction, at up to thrice the speed, cut down around the target.

    It turns back at the clip's ends.
    """
    usable = (footage.visible > 0) & (footage.boxes[:, 2:].min(axis=1) >= 8)
    stride = random.choice((1, 1, 1, 2, 2, 3)) * random.choice((1, -1))
    last = len(footage) - 1
    numbers = random.choice(np.flatnonzero(usable)) + stride * np.arange(length)
    part = footage.take(last - np.abs(numbers % (2 * last) - last))
    margins = random.uniform(2, 7, (2, 2)) * part.side
    near = np.maximum(np.nanmin(part.boxes[:, :2], axis=0) - margins[0], 0).astype(int)
    far = (np.nanmax(part.boxes[:, :2] + part.boxes[:, 2:], axis=0) + margins[1]).astype(int)
    frames = [frame[near[1] : far[1], near[0] : far[0]].copy() for frame in part.frames]
    return replace(part, frames=frames, boxes=part.boxes - (*near, 0, 0))
