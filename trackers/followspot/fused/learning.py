"""What `fused` takes from a frame in which it has its target."""

from dataclasses import dataclass

import numpy as np

from followspot.fused import odds
from followspot.fused.anchor import drift_correction
from followspot.fused.judge import UNBROKEN_STEPS, Candidate
from followspot.fused.model import Model
from followspot.fused.pose import Pose
from followspot.fused.search import Outcome
from followspot.fused.settings import FusedSettings
from followspot.picture import Picture
from followspot.presence import probability

_LEARNABLE_ANOMALY = 1.0
_VOUCHING_LOG_ODDS = 6.0
_FRAMES_PER_ANCHORING = 16
# Small corrections only shape the reported box. Fed back, they would unsettle the filter.
_TOLERATED_CORRECTION = np.array((0.1, 0.1, 0.2, 0.2))
_OUTLINE_FEEDBACK, _NETWORK_FEEDBACK = 0.2, 0.25
_LOOKALIKE_RESEMBLANCE = 0.55


@dataclass
class Lesson:
    """Lives for one frame, in which `best` was accepted with `score`."""

    model: Model
    settings: FusedSettings
    picture: Picture
    best: Candidate
    score: float

    def learn(self, outcome: Outcome) -> Pose:
        """Update every model, and give the target's pose."""
        model, best = self.model, self.best
        if outcome.overruled:
            model.proposer.revert(best.view, best.pose)
        afresh = model.unseen_steps > UNBROKEN_STEPS
        if afresh and best.clues.distance > 0.5:
            model.confirmed, model.health = False, 0.0
        # A steady target that turns strange is being covered, and the cover must not be learned.
        vouched = best.opinion is not None and best.opinion.log_odds > _VOUCHING_LOG_ODDS
        learnable = vouched or best.clues.anomaly <= _LEARNABLE_ANOMALY
        pose = self._adapt() if learnable and not afresh else self._refit()
        self._verify(pose)
        certain = self.score > 0.85 and model.health > 0.7 and not model.unseen_steps
        if certain and self.settings.lookalikes:
            self._note_lookalikes(outcome.candidates)
        feedback = _NETWORK_FEEDBACK if model.learned else _OUTLINE_FEEDBACK
        resizing = self._excess_correction() * (0, 0, feedback, feedback)
        model.correction -= resizing
        return pose.corrected(resizing)

    def _refit(self) -> Pose:
        """Learn nothing, but rule out that the target only looks strange at the wrong size."""
        pose = self.best.pose
        correction = self._drift(pose)
        if correction is not None:
            return pose.corrected(correction)
        return self.model.shape.resize(self.picture, pose) if self.model.unseen_steps else pose

    def _drift(self, pose: Pose) -> np.ndarray | None:
        first = self.model.verifier.patches.templates[0]
        return drift_correction(self.best.view, pose, first, self.settings.rigid)

    def _adapt(self) -> Pose:
        """Fit the shape, and teach the eager models."""
        model, best, excess = self.model, self.best, self._excess_correction()
        match = best.evidence.match
        # The network knows aspect better than a ladder does.
        size_only = self.settings.rigid or model.learned is not None
        pose = model.shape.follow(self.picture, best.pose, match, excess, size_only)
        self._revise_correction(pose)
        # Colours of the target that fell outside too small a box would count as background.
        extent = best.pose.corrected(model.correction.clip((-1, -1, 0, 0)))
        centred = best.pose.shifted(*(excess[:2] / 2).tolist())
        match_share = match / max(model.verifier.usual_evidence.match, 0.02)
        model.proposer.learn(best.view, centred, extent, match_share)
        due = model.proposer.frames_learned % _FRAMES_PER_ANCHORING == 0
        return self._anchor(pose) if due else pose

    def _excess_correction(self) -> np.ndarray:
        correction = self.model.correction
        return correction - correction.clip(-_TOLERATED_CORRECTION, _TOLERATED_CORRECTION)

    def _revise_correction(self, pose: Pose) -> None:
        model, best, match = self.model, self.best, self.best.evidence.match
        if self.settings.rigid:
            return
        if model.learned and best.opinion:
            model.correction = model.learned.revise(model.correction, pose, best.opinion, match)
        elif not model.learned and self.settings.outline and model.proposer.frames_learned % 2:
            wanted = model.outline.correction(best.view, pose, match).clip(-0.6, 0.6)
            model.correction += 0.55 * (wanted - model.correction)

    def _anchor(self, pose: Pose) -> Pose:
        model = self.model
        correction = self._drift(pose)
        if correction is None:
            return pose
        pose = pose.corrected(0.7 * correction)
        model.proposer.relearn(self.picture, pose)
        model.shape.relearn(self.picture, pose)
        model.correction *= 0.5
        return pose

    def _verify(self, pose: Pose) -> None:
        """Keep count of the track's health, and let a healthy frame into the long memory."""
        model, best = self.model, self.best
        health = probability(best.identity)
        model.health += 0.5 * (health - model.health)
        model.suspect_frames = model.suspect_frames + 1 if model.health < 0.4 else 0
        if not best.checked:
            return
        model.last_evidence[:] = best.evidence
        model.confirmed = model.confirmed or model.health > 0.7
        if not model.confirmed:
            return
        strangeness = min(odds.strangeness(best.clues) + 0.5, 3 * model.volatility, 100)
        model.volatility += 0.08 * max(health, 0.2) * (strangeness - model.volatility)
        belief = health * self.score
        if model.verifier.learn(
            self.picture, best.view, best.pose, best.rival, best.evidence, belief
        ):
            model.proposer.trust(0.25)
            model.trusted.move(pose, self.picture.size_wh)

    def _note_lookalikes(self, candidates: list[Candidate]) -> None:
        lookalikes = self.model.lookalikes
        for other in candidates:
            distance = min(other.pose.distance(self.best.pose), lookalikes.nearest(other.pose)[1])
            if distance > 0.7 and other.resemblance > _LOOKALIKE_RESEMBLANCE:
                lookalikes.add(other.pose)
