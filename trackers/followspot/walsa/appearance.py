"""The target's appearance with its context: how boxes are scored, and how results are learned."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from followspot.box import Box
from followspot.features.patches import FeatureMap, centred
from followspot.picture import Picture
from followspot.state import derived, stored, within
from followspot.walsa.descriptors import Features
from followspot.walsa.memory import History, push, similarities, slot_to_discard
from followspot.walsa.patch_model import CONTEXT_SPAN, PATCHES, TEMPLATES, PatchModel
from followspot.walsa.settings import WalsaSettings

_THUMBNAIL_WH = (32, 32)
_BOXES_AT_ONCE = 32  # their patches then stay in the processor's cache
_BACKGROUND_SHIFTS = 0.75 * np.array(((-1, 0, 0, 0), (1, 0, 0, 0), (0, -1, 0, 0), (0, 1, 0, 0)))
_BACKGROUND_INTERVAL_FRAMES = 5


class Ratings(NamedTuple):
    """Each box's score, (boxes,), and the weights of its patches, (boxes, 9)."""

    scores: np.ndarray
    patch_weights: np.ndarray


@dataclass
class Appearance:
    """Attributes:
    reference: the pooled feature that eq. 11 compares boxes with.
    thumbnails: the grey crop that each template came from, for `inspect`.
    lessons: the number of frames learned.
    """

    patches: PatchModel = stored("patches")
    history: History = stored("history")
    settings: WalsaSettings = derived()
    reference: np.ndarray = within(
        "reference", 0, 1e3, default_factory=lambda: np.zeros(PATCHES, np.float32)
    )
    thumbnails: np.ndarray = stored(
        "thumbnails", default_factory=lambda: np.zeros((TEMPLATES, *_THUMBNAIL_WH), np.uint8)
    )
    lessons: int = within("lessons", 0, 2**62, default=0)

    @classmethod
    def blank(cls, settings: WalsaSettings, features: Features, l1_penalty: float | None) -> Self:
        background = len(_BACKGROUND_SHIFTS) if settings.has_background_atoms else 0
        patches = PatchModel.blank(features, TEMPLATES, background, l1_penalty)
        return cls(patches, History.blank(patches.templates[0].size), settings)

    def view(self, features: FeatureMap, box: Box) -> np.ndarray:
        return features.views(centred(box), self.patches.side)[0]

    def rate(self, features: FeatureMap, boxes_cxcywh: np.ndarray) -> Ratings:
        """The observation model, eq. 14, up to an increasing function."""
        rate = self._by_alignment if self.settings.scoring == "aligned" else self._by_reference
        parts = [
            rate(features, boxes_cxcywh[start : start + _BOXES_AT_ONCE])
            for start in range(0, len(boxes_cxcywh), _BOXES_AT_ONCE)
        ]
        return Ratings(*map(np.concatenate, zip(*parts, strict=True)))

    def likeness(self, features: FeatureMap, box: Box) -> float:
        """0 to 1, whichever way boxes are rated."""
        return float(self._by_alignment(features, centred(box)).scores[0])

    def learn(
        self, picture: Picture, features: FeatureMap, box: Box, random: np.random.Generator
    ) -> None:
        """Steps 3 to 10 of Algorithm 2."""
        patches, view = self.patches, self.view(features, box)
        if self.settings.temporal_context:
            self.history.record(view)
        template = self._next_template(view)
        if template is not None:
            self._keep(template, picture.crop_grey(box, _THUMBNAIL_WH), random)
        look_around = len(patches.background) and self.lessons % _BACKGROUND_INTERVAL_FRAMES == 0
        if look_around:
            around = centred(box) + _BACKGROUND_SHIFTS * (box.w, box.h, 0, 0)
            patches.background[:] = features.views(around, patches.side)
        if look_around or template is not None:
            patches.rebuild()
        if template is not None and self.settings.scoring == "reference":
            # After the insertion, as step 6 says. Coding it before tracks worse.
            self.reference = patches.code(view[None]).pooled(self._sigma)[0]
        self.lessons += 1

    @property
    def _sigma(self) -> float:
        return self.settings.weight_sigma if self.settings.patch_weighting else math.inf

    def _by_alignment(self, features: FeatureMap, boxes_cxcywh: np.ndarray) -> Ratings:
        coding = self.patches.code(features.views(boxes_cxcywh, self.patches.side))
        return Ratings(coding.likeness(self._sigma), coding.weights(self._sigma))

    def _by_reference(self, features: FeatureMap, boxes_cxcywh: np.ndarray) -> Ratings:
        """The exponent of eq. 11: like the reference, and surrounded by regions that are not."""
        patches = self.patches
        if self.settings.spatial_context:
            widened = boxes_cxcywh * (1, 1, CONTEXT_SPAN, CONTEXT_SPAN)
            side = round(CONTEXT_SPAN * patches.side)
            coding = patches.code_with_context(features.views(widened, side))
        else:
            coding = patches.code(features.views(boxes_cxcywh, patches.side))
        by_region = (len(boxes_cxcywh), -1, PATCHES)
        pooled = coding.pooled(self._sigma).reshape(by_region)
        distances = np.linalg.norm(pooled - self.reference, axis=2)
        weights = coding.weights(self._sigma).reshape(by_region)
        return Ratings(distances[:, 1:].sum(axis=1) - distances[:, 0], weights[:, 0])

    def _next_template(self, view: np.ndarray) -> np.ndarray | None:
        """The first results as they are; later ones cleaned, if they pass Algorithm 1's gate."""
        settings, patches = self.settings, self.patches
        if self.lessons < TEMPLATES:
            return view
        if not settings.temporal_context or self.lessons % settings.renewal_interval_frames:
            return None
        # ASLA, which has the L1 penalty, asks for sparse coefficients as well as a sparse error.
        coefficient_penalty = settings.error_penalty if patches.l1_penalty else 0.0
        cleaned = self.history.cleaned(view, settings.error_penalty, coefficient_penalty)
        nearest = settings.gate == "nearest"
        # With their means left in, nearly any two grey views have a cosine above the upper bound.
        cosines = similarities(cleaned, patches.templates, remove_means=nearest)
        lowest = cosines.max() if nearest else cosines.min()
        passes = settings.gate_low <= lowest and cosines.max() <= settings.gate_high
        return cleaned if passes else None

    def _keep(
        self, template: np.ndarray, thumbnail: np.ndarray, random: np.random.Generator
    ) -> None:
        if self.lessons == 0:
            self.patches.templates[:], self.thumbnails[:] = template, thumbnail
            return
        # Until there are ten results, slot 1 holds a spare copy of the first.
        slot = 1 if self.lessons < TEMPLATES else slot_to_discard(TEMPLATES, random)
        push(self.patches.templates, slot, template)
        push(self.thumbnails, slot, thumbnail)
