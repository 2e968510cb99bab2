"""One evaluation from start to end. Every file and setting is checked before any tracking."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from followspot_cli.console import CommandError, load_trackers, stderr, warn
from followspot_cli.evaluate.datasets import survey
from followspot_cli.evaluate.execution import Interrupted, evaluate_clips
from followspot_cli.evaluate.plan import Plan
from followspot_cli.evaluate.results import add_results, boxes_folder, read_results, save_boxes
from followspot_cli.evaluate.summary import Summary
from followspot_cli.evaluate.tables import print_tables

_MAX_FAULTS_SHOWN = 20


class Outputs(NamedTuple):
    report: Path | None
    boxes: Path | None
    as_json: bool

    @property
    def folders(self) -> list[Path]:
        return [folder for folder in (self.report, self.boxes) if folder]

    @property
    def report_files(self) -> list[Path]:
        return [self.report / "report.html", self.report / "report.json"] if self.report else []


def run_evaluation(
    folder: Path,
    patterns: Sequence[str],
    plan: Plan,
    result_folders: Sequence[str],
    outputs: Outputs,
    jobs: int,
) -> None:
    others = [_labelled(text) for text in result_folders]
    _check_trackers(plan, [label for label, _ in others])
    _check_outputs(outputs, plan, [folder, *(path for _, path in others)])
    # However this run ends, an earlier one's report must not pass for its own.
    for path in outputs.report_files:
        path.unlink(missing_ok=True)
    clips, left_out = survey(folder, patterns)
    results = {label: read_results(path, clips) for label, path in others}
    for path in outputs.folders:
        path.mkdir(parents=True, exist_ok=True)
    try:
        outcomes, interrupted = evaluate_clips(clips, plan, jobs), False
    except Interrupted as interruption:
        outcomes, interrupted = interruption.outcomes, True
    for outcome in outcomes:
        if outputs.boxes:
            save_boxes(outputs.boxes, outcome, plan.seeds)
        for label, files in results.items():
            add_results(label, files, outcome, plan.max_frames)
    summary = Summary(outcomes, left_out)
    _publish(summary, plan, outputs, folder.resolve().name)
    if interrupted:
        raise KeyboardInterrupt
    if summary.faults:
        for fault in summary.faults[:_MAX_FAULTS_SHOWN]:
            warn(fault)
        count = sum(bool(outcome.faults) for outcome in outcomes) + len(left_out)
        total = len(outcomes) + len(left_out)
        raise CommandError(f"the evaluation is incomplete on {count} of {total} clips")


def _labelled(text: str) -> tuple[str, Path]:
    label, _, folder = text.partition("=")
    if label and folder and not Path(text).is_dir():
        return label, Path(folder).expanduser()
    return Path(text).resolve().name, Path(text)


def _check_trackers(plan: Plan, other_labels: list[str]) -> None:
    for label, count in Counter([spec.label for spec in plan.trackers] + other_labels).items():
        if count > 1:
            raise CommandError(
                f"two trackers are called {label}: drop one, or write --results LABEL=DIR"
            )
    for spec in plan.trackers:
        load_trackers(spec.name, weights=plan.weights)
        spec.create(plan.seeds[0])


def _check_outputs(outputs: Outputs, plan: Plan, inputs: list[Path]) -> None:
    for folder in outputs.folders:
        if folder.exists() and any(path.exists() and folder.samefile(path) for path in inputs):
            raise CommandError(f"{folder} is an input: choose another folder to write to")
    for spec in plan.trackers:
        # Boxes left by an earlier run would pass for this one's.
        if outputs.boxes and any((taken := boxes_folder(outputs.boxes, spec.label)).glob("*")):
            raise CommandError(f"{taken} is not empty: choose another folder for --save-boxes")


def _publish(summary: Summary, plan: Plan, outputs: Outputs, title: str) -> None:
    """Files come first, so that a closed pipe cannot cost a long run its report."""
    document = json.dumps(summary.as_json(plan), indent=1, allow_nan=False)
    if outputs.report:
        from followspot_cli.evaluate.report import render_report  # matplotlib is slow to import

        page, figures = outputs.report_files
        figures.write_text(document + "\n", encoding="utf-8")
        page.write_text(render_report(summary, plan, title), encoding="utf-8", errors="replace")
        stderr.print(f"Wrote {page} and {figures}")
    if outputs.as_json:
        print(document)
    elif summary.scored:
        print_tables(summary, plan)
