"""The runs that the networks are fitted on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from followspot import Box
from training.disturbances import WEIGHTS, Disturbance, disturb
from training.footage import Footage, excerpt, folded_clips, lightened, read
from training.painting import puppet

_STRANGER_FRAMES, _STRANGER_WH = 16, (480, 320)
_GREY_SHARE = 0.1


class Plan(NamedTuple):
    """For each clip: so many excerpts of `length` frames, and perhaps the clip as it is.

    Attributes:
        counts: how many disturbances an excerpt has; one of these is drawn.
        lead: how many more frames come first, undisturbed.
    """

    excerpts: int
    length: int
    counts: tuple[int, ...]
    whole: bool
    kinds: tuple[Disturbance, ...] = tuple(WEIGHTS)
    puppet_share: float = 0.25
    lead: int = 0


class Episode(NamedTuple):
    """`whole` marks a clip as it is."""

    footage: Footage
    fold: int
    whole: bool


class Episodes:
    """Makes each clip's episodes. A fold's frames appear in no other fold's."""

    def __init__(self, root: Path, cache: Path) -> None:
        self.clips, self._cache = list(folded_clips(root)), cache
        self._strangers = [
            [
                cv2.resize(frame, _STRANGER_WH)
                for frame in read(clip, cache, _STRANGER_FRAMES).frames
            ]
            for _, clip, _ in self.clips
        ]

    def of_clip(self, index: int, random: np.random.Generator, *plans: Plan) -> Iterator[Episode]:
        _, clip, fold = self.clips[index]
        footage = read(clip, self._cache)
        if any(plan.whole for plan in plans):
            yield Episode(footage, fold, whole=True)
        footage = lightened(footage)
        # Neighbours by name may share a scene, and a cut to the same target is no cut.
        others = [i for i, (*_, f) in enumerate(self.clips) if f == fold and abs(i - index) > 6]
        for plan in [one for one in plans for _ in range(one.excerpts)]:
            count, stranger = random.choice(plan.counts), self._strangers[random.choice(others)]
            part = excerpt(footage, plan.lead + plan.length * (1 if count else 2), random)
            if random.random() < plan.puppet_share:
                part = puppet(part, stranger[0], random)
            part = disturb(replace(part, lead=plan.lead), stranger, random, count, plan.kinds)
            if random.random() < _GREY_SHARE:
                part = part.showing([cv2.cvtColor(f, cv2.COLOR_BGR2GRAY) for f in part.frames])
            inside = Box(*part.boxes[0]).share_within(Box(0, 0, *part.size_wh))
            if part.visible[0] * inside > 0.8:
                yield Episode(part, fold, whole=False)
