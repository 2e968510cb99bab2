"""The options of `followspot eval`. The work is imported late, so that help is instant."""

from pathlib import Path
from typing import Annotated

import typer

from followspot_cli.console import CommandError
from followspot_cli.options import Seed, TrackerSettings, Weights


def evaluate(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER",
            help="NAME.mp4 with NAME.txt, or OTB, VOT, UAV123, LaSOT or GOT-10k as downloaded.",
        ),
    ],
    trackers: Annotated[
        list[str] | None,
        typer.Option(
            "--tracker",
            "-t",
            metavar="NAME",
            help="fused (the default), walsa, wdd or asla. Repeat it to compare. "
            "Settings follow a colon: walsa:preset=paper,particles=300.",
        ),
    ] = None,
    settings: TrackerSettings = None,
    results: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=DIR", help="Score another tracker's result files."),
    ] = None,
    clips: Annotated[
        list[str] | None,
        typer.Option("--clip", metavar="PATTERN", help="Only the clips so named, such as 'Car*'."),
    ] = None,
    max_frames: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Only each clip's first N frames.")
    ] = None,
    seed: Seed = 0,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="Average N seeds, from --seed up.")
    ] = 1,
    weights: Weights = None,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Drop the frames that a slow tracker would miss.")
    ] = False,
    fps: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Real time at this frame rate, not each clip's own."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, metavar="N", help="Processes: one a core, or 1 in real time."
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write report.html and report.json here.")
    ] = None,
    save_boxes: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write every run's boxes here.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
) -> None:
    """Score trackers on annotated clips."""
    from followspot import DEFAULT_TRACKER
    from followspot_cli.evaluate.plan import Plan, TrackerSpec
    from followspot_cli.evaluate.workflow import Outputs, run_evaluation
    from followspot_service.workers import usable_cores

    if fps is not None and not 0.1 <= fps <= 1e6:
        raise CommandError("--fps takes a frame rate from 0.1 to 1,000,000")
    named = trackers or ([] if results else [DEFAULT_TRACKER])
    plan = Plan(
        tuple(TrackerSpec.parse(text, settings or ()) for text in named),
        tuple(range(seed, seed + seeds)),
        weights,
        max_frames,
        real_time or fps is not None,
        fps,
    )
    # Processes that compete for a core would drop frames that a lone tracker keeps.
    jobs = jobs or (1 if plan.real_time else usable_cores())
    outputs = Outputs(report, save_boxes, as_json)
    run_evaluation(folder, clips or [], plan, results or [], outputs, jobs)
