"""Evidence that a proposal is the target, from models that had no part in proposing it.

WALSA's patch model judges structure, and WDD's dictionary the layout of colours. Both stand on
a small memory that keeps the first appearance and takes in only verified frames.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from followspot.features.boxes import ColourHistograms
from followspot.fused.colour import BINS
from followspot.fused.correlation import CHANNELS
from followspot.fused.pose import Pose
from followspot.fused.proposer import Proposal
from followspot.fused.view import View
from followspot.picture import Picture
from followspot.state import stored, within, zeros
from followspot.walsa.memory import similarities
from followspot.walsa.patch_model import PatchModel
from followspot.wdd.dictionary import Dictionary

_TEMPLATES, _BACKGROUND_VIEWS, _NEGATIVES = 8, 6, 24
_VIEW_SIDE, _CROP_PX, _PORTRAIT_PX = 8, 24, 32
_PATCH_SIGMA = 1.0
_SURROUNDINGS = ((1, 0), (-1, 0), (0, 0.7), (0, -0.7), (0.7, 0.7), (-0.7, -0.7))
_LAYOUT = ColourHistograms("hsv", cells=3, bins=8)
_CHECKS_PER_MEMORY = 2
_VERIFIED = 0.65
_USUAL_RATE = 0.07


class Evidence(NamedTuple):
    """The filters' matches, and what the long memory makes of a pose.

    Attributes:
        likeness: how well WALSA's patches are explained by the same places in the templates.
        cosine: the closest template's, WALSA's ρ.
        vote: by how much WDD's target atoms explain the colour layout better than its background.
        colour: the Bhattacharyya coefficient with the closest remembered histogram.
        contrast: the colour likelihood inside the box, less that around it.
    """

    match: float
    trusted_match: float
    likeness: float
    cosine: float
    vote: float
    colour: float
    contrast: float


# The first frame is its own template, so it scores higher than any later one.
_SECOND_FRAME_SHARE = Evidence(0.7, 0.7, 0.7, 0.8, 0.8, 0.95, 0.9)


def _blank_patches() -> PatchModel:
    shape = (_VIEW_SIDE, _VIEW_SIDE, CHANNELS)
    return PatchModel(
        np.zeros((_TEMPLATES, *shape), np.float32),
        np.zeros((_BACKGROUND_VIEWS, *shape), np.float32),
    )


def _layouts(picture: Picture, poses: list[Pose]) -> np.ndarray:
    crops = [picture.crop(pose.area(), (_CROP_PX, _CROP_PX), pose.angle_rad) for pose in poses]
    boxes = np.array([(0.0, row * _CROP_PX, _CROP_PX, _CROP_PX) for row in range(len(poses))])
    return _LAYOUT.describe(_LAYOUT.integrate(np.concatenate(crops)), boxes)


@dataclass
class Verifier:
    """The long memory.

    Attributes:
        colour_roots: the square roots of each template's colour histogram.
        usual: the running mean of the evidence while tracking.
        portraits: the templates as pictures, kept only to be shown.
        latest_view: the features under the last checked pose.
    """

    patches: PatchModel = stored("patches", default_factory=_blank_patches)
    dictionary: Dictionary = stored(
        "dictionary",
        default_factory=lambda: Dictionary.blank(_LAYOUT.size, _TEMPLATES, 16, sparsity=3),
    )
    positives: np.ndarray = zeros("positives", _TEMPLATES, _LAYOUT.size, low=-1.001, high=1.001)
    negatives: np.ndarray = zeros("negatives", _NEGATIVES, _LAYOUT.size, low=-1.001, high=1.001)
    colour_roots: np.ndarray = zeros("colour_roots", _TEMPLATES, BINS, low=0, high=2)
    usual: np.ndarray = zeros("usual", len(Evidence._fields), dtype=np.float64)
    checks: int = within("checks", 0, 2**62, default=0)
    portraits: np.ndarray = zeros(
        "portraits", _TEMPLATES, _PORTRAIT_PX, _PORTRAIT_PX, dtype=np.uint8
    )
    latest_view: np.ndarray = zeros(
        "latest_view", 1, _VIEW_SIDE, _VIEW_SIDE, CHANNELS, low=-1e3, high=1e3
    )

    def start(self, picture: Picture, view: View) -> None:
        around = [view.pose.shifted(*offset) for offset in _SURROUNDINGS]
        self.patches.background[:] = view.resample(around, _VIEW_SIDE)
        self.negatives[:] = np.resize(_layouts(picture, around), self.negatives.shape)
        self._start_from(slice(None), picture, view)

    @property
    def usual_evidence(self) -> Evidence:
        return Evidence(*self.usual.tolist())

    @property
    def patch_weights(self) -> np.ndarray:
        return self.patches.code(self.latest_view).weights(_PATCH_SIGMA / 4).reshape(3, 3)

    def examine(self, picture: Picture, view: View, proposals: list[Proposal]) -> list[Evidence]:
        poses = [proposal.pose for proposal in proposals]
        views = view.resample(poses, _VIEW_SIDE)
        likenesses = self.patches.code(views).likeness(_PATCH_SIGMA).tolist()
        target_errors, background_errors = self.dictionary.errors(_layouts(picture, poses))
        votes = (background_errors - target_errors).tolist()
        evidence = []
        for proposal, seen, likeness, vote in zip(proposals, views, likenesses, votes, strict=True):
            counts = view.colour_counts(proposal.pose)
            inside, outside = np.vecdot(counts, view.likelihood_of_bin).tolist()
            colour = float(np.vecdot(self.colour_roots, np.sqrt(counts[0])).max())
            cosine = float(similarities(seen, self.patches.templates, remove_means=True).max())
            evidence.append(
                Evidence(*proposal[1:], likeness, cosine, vote, colour, inside - outside)
            )
        return evidence

    def learn(
        self,
        picture: Picture,
        view: View,
        pose: Pose,
        rival: Pose | None,
        evidence: Evidence,
        belief: float,
    ) -> bool:
        """Take in a tracked frame; say whether it was verified and joined the memory."""
        self.checks += 1
        # Even doubted frames move the usual evidence a little, or a lasting change never would.
        rate = max(belief, 0.15) * max(_USUAL_RATE, 1 / (self.checks + 1))
        self.usual += rate * (np.array(evidence) - self.usual)
        self.latest_view[:] = view.resample([pose], _VIEW_SIDE)
        turn, phase = divmod(self.checks, _CHECKS_PER_MEMORY)
        if phase or belief < _VERIFIED:
            return False
        beside = pose.shifted(*_SURROUNDINGS[turn % len(_SURROUNDINGS)])
        opposite = pose.shifted(*_SURROUNDINGS[turn // 2 % len(_SURROUNDINGS)])
        other = rival if rival and turn % 2 else opposite
        self.patches.background[turn % _BACKGROUND_VIEWS] = view.resample([other], _VIEW_SIDE)
        pair = 2 * turn % _NEGATIVES
        self.negatives[pair : pair + 2] = _layouts(picture, [other, beside])
        slot = self._slot_to_replace(turn)
        self._store(slice(slot, slot + 1), picture, view, pose)
        return True

    def restart_colours(self, picture: Picture, view: View) -> None:
        """Replace a template at once: remembered colours say nothing after a switch to grey."""
        self._start_from(slice(-1, None), picture, view)

    def _start_from(self, slots: slice, picture: Picture, view: View) -> None:
        """Store the view's middle, and guess the usual evidence from it."""
        self.latest_view[:] = view.resample([view.pose], _VIEW_SIDE)
        self._store(slots, picture, view, view.pose)
        (own,) = self.examine(picture, view, [Proposal(view.pose, 0.7, 0.7)])
        self.usual[:] = np.multiply(own, _SECOND_FRAME_SHARE)

    def _slot_to_replace(self, turn: int) -> int:
        """The template most like another, which says least; now and then the next in line, so
        that none stays for ever but the first."""
        if turn % 4 == 0:
            return 1 + turn // 4 % (_TEMPLATES - 1)
        flat = self.patches.templates.reshape(_TEMPLATES, -1)
        flat = flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)
        return 1 + int((flat @ flat.T - 2 * np.eye(_TEMPLATES)).max(axis=1)[1:].argmax())

    def _store(self, slots: slice, picture: Picture, view: View, pose: Pose) -> None:
        """The template is `latest_view`, which the caller has taken at `pose`."""
        self.patches.templates[slots] = self.latest_view
        self.positives[slots] = _layouts(picture, [pose])
        self.colour_roots[slots] = np.sqrt(view.colour_counts(pose)[0])
        self.portraits[slots] = picture.crop_grey(
            pose.area(), (_PORTRAIT_PX, _PORTRAIT_PX), pose.angle_rad
        )
        self.patches.rebuild()
        self.dictionary.seed(self.positives, self.negatives)
        self.dictionary.refine(self.positives, self.negatives)
