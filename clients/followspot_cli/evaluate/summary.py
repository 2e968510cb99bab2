"""Scores for each clip, their means, and the JSON form of both."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from followspot import Tracker
from followspot.evaluation import (
    DISTANCES_PX,
    IOU_THRESHOLDS,
    CalibrationBin,
    Scores,
    calibration,
    mean_scores,
    score,
)
from followspot_cli.evaluate.known import ATTRIBUTE_NAMES
from followspot_cli.evaluate.plan import Plan
from followspot_cli.evaluate.tracking import Outcome

FORMAT_VERSION = 1


class Summary:
    """Every mean is over the clips that have scores, which are the same for all trackers."""

    def __init__(
        self, outcomes: Sequence[Outcome], left_out: Mapping[str, str] | None = None
    ) -> None:
        self.outcomes, self.left_out = outcomes, dict(left_out or {})
        self.scored = [outcome for outcome in outcomes if outcome.runs]
        self.labels = list(self.scored[0].runs) if self.scored else []
        self.faults = [
            f"{outcome.clip.name}: {fault}" for outcome in outcomes for fault in outcome.faults
        ] + [f"{name} is left out: {reason}" for name, reason in self.left_out.items()]
        self._run_scores = {
            (outcome.clip.name, label): [score(run, outcome.truth_xywh) for run in runs]
            for outcome in self.scored
            for label, runs in outcome.runs.items()
        }

    def of_clip(self, outcome: Outcome, label: str) -> Scores:
        return mean_scores(self._run_scores[outcome.clip.name, label])

    def overall(self, label: str, attribute: str | None = None) -> Scores:
        outcomes = self.with_attribute(attribute) if attribute else self.scored
        return mean_scores([self.of_clip(outcome, label) for outcome in outcomes])

    def auc_of_each_seed(self, label: str) -> list[float]:
        by_clip = [self._run_scores[outcome.clip.name, label] for outcome in self.scored]
        return [mean_scores(one_seed).auc for one_seed in zip(*by_clip, strict=False)]

    def calibration(self, label: str) -> list[CalibrationBin]:
        return calibration(
            (run, outcome.truth_xywh) for outcome in self.scored for run in outcome.runs[label]
        )

    @property
    def attributes(self) -> list[str]:
        present = {code for outcome in self.scored for code in outcome.clip.attributes}
        usual = [code for code in ATTRIBUTE_NAMES if code in present]
        return usual + sorted(present.difference(usual))

    def with_attribute(self, attribute: str) -> list[Outcome]:
        return [outcome for outcome in self.scored if attribute in outcome.clip.attributes]

    def as_json(self, plan: Plan) -> dict[str, Any]:
        origins = {spec.label: _origin(spec.create(weights=plan.weights)) for spec in plan.trackers}
        return {
            "format": FORMAT_VERSION,
            "followspot": version("followspot"),
            "complete": not self.faults,
            "left_out": self.left_out,
            "seeds": plan.seeds,
            "max_frames": plan.max_frames,
            "real_time": plan.real_time,
            "real_time_fps": plan.fps,
            "iou_thresholds": IOU_THRESHOLDS.round(2).tolist(),
            "distances_px": DISTANCES_PX.tolist(),
            "trackers": {
                label: origins.get(label, {}) | self._tracker_json(label) for label in self.labels
            },
            "clips": {outcome.clip.name: self._clip_json(outcome) for outcome in self.outcomes},
        }

    def _tracker_json(self, label: str) -> dict[str, Any]:
        return _figures(self.overall(label)) | {
            "auc_of_each_seed": self.auc_of_each_seed(label),
            "attributes": {code: _figures(self.overall(label, code)) for code in self.attributes},
            "calibration": [row._asdict() for row in self.calibration(label)],
        }

    def _clip_json(self, outcome: Outcome) -> dict[str, Any]:
        return {
            "frames": len(outcome.truth_xywh),
            "attributes": outcome.clip.attributes,
            "faults": outcome.faults,
            "trackers": {label: _figures(self.of_clip(outcome, label)) for label in outcome.runs},
        }


def _origin(tracker: Tracker) -> dict[str, Any]:
    return {
        "tracker": tracker.name,
        "settings": tracker.settings.model_dump(mode="json"),
        "weights_sha256": tracker.weights_sha256,
    }


def _figures(scores: Scores) -> dict[str, Any]:
    curves = {
        "success_curve": scores.success_curve.round(6).tolist(),
        "precision_curve": scores.precision_curve.round(6).tolist(),
    }
    return {"auc": scores.auc, "precision": scores.precision} | vars(scores) | curves
