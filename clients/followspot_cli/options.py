"""Options that several commands share. Nothing heavy is imported, so that help is instant."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from followspot_cli.console import CommandError

TrackerName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="fused (the default), walsa, wdd or asla."),
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same boxes.")]
Weights = Annotated[
    Path | None,
    typer.Option(
        envvar="FOLLOWSPOT_WEIGHTS",
        metavar="FOLDER",
        help="NanoTrack's model, which adds a learned proposer to fused.",
    ),
]
TrackerSettings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A tracker setting, such as preset=paper."),
]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """Values are JSON where they can be, and text otherwise."""
    settings = {}
    for assignment in assignments or []:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise CommandError(f"--set {assignment} has no value: write --set NAME=VALUE")
        if name in ("name", "seed", "weights"):
            raise CommandError(f"{name} is no tracker setting: see --tracker, --seed and --weights")
        try:
            settings[name] = json.loads(value)
        except json.JSONDecodeError:
            settings[name] = value
    return settings
