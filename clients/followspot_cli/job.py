"""The options that `track` and `stream` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from followspot_cli.console import CommandError
from followspot_cli.options import Seed, TrackerName, TrackerSettings

if TYPE_CHECKING:
    from followspot_cli.detections import DetectionFile

ExportFormat = Literal["csv", "jsonl", "mot", "otb", "cvat", "coco", "yolo"]
BoxValues = tuple[float, float, float, float]


class Target(NamedTuple):
    box: BoxValues
    box_format: Any = "xywh"
    label: str | None = None


@dataclass(frozen=True)
class Job:
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            envvar="FOLLOWSPOT_CAMERA",
            help="A video, a folder of images, a camera's number or address, or - for a pipe.",
        ),
    ]
    box: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,W,H",
            help="A target on the first frame. Repeat for more. With none, draw in the browser.",
        ),
    ] = None
    box_format: Annotated[
        Literal["xywh", "xyxy", "xywh_normalized", "xyxy_normalized"],
        typer.Option(help="How to read --box. Output is always x, y, w, h in pixels."),
    ] = "xywh"
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A name for each box, in order.")
    ] = None
    detections: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A detector's boxes in MOTChallenge's form, which begin, correct and end targets.",
        ),
    ] = None
    detections_every: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="It ran on every Nth frame. By default the rows tell."
        ),
    ] = None
    start: Annotated[
        int, typer.Option(min=0, metavar="FRAME", help="The frame that the boxes are on, from 0.")
    ] = 0
    end: Annotated[
        int | None, typer.Option(min=0, metavar="FRAME", help="The last frame to track.")
    ] = None
    out: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Write boxes: .csv, .jsonl, .mot.txt (MOTChallenge), .txt (OTB), .xml (CVAT), "
            ".json (COCO) or .zip (YOLO). Repeat for more. "
            "With none, or -, JSON Lines go to standard output.",
        ),
    ] = None
    format: Annotated[
        ExportFormat | None, typer.Option(help="The format of --out, whatever its name.")
    ] = None
    images: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Save the frames, under the names that COCO gives them."
        ),
    ] = None
    render: Annotated[
        Path | None, typer.Option(metavar="FILE.mp4", help="Write a video with the boxes drawn.")
    ] = None
    tracker: TrackerName = None
    seed: Seed = 0
    settings: TrackerSettings = None

    def __post_init__(self) -> None:
        if self.end is not None and self.end < self.start:
            raise CommandError(f"--end {self.end} is before --start {self.start}: swap them")
        if self.detections_every and not self.detections:
            raise CommandError("--detections-every needs --detections FILE")
        if self.box and len(self.label or []) > len(self.box):
            raise CommandError("there are more labels than boxes: give one --label for each --box")

    @cached_property
    def detection_file(self) -> "DetectionFile | None":
        if self.detections is None:
            return None
        from followspot_cli.detections import read_detections

        return read_detections(self.detections, self.detections_every)

    def targets(self) -> list[Target]:
        from followspot.exports import check_label

        for label in self.label or []:
            check_label(label)
        boxes, labels = map(_parse_box, self.box or []), iter(self.label or [])
        return [Target(box, self.box_format, next(labels, None)) for box in boxes]


def _parse_box(text: str) -> BoxValues:
    try:
        x, y, w, h = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise CommandError(f"--box {text} is not four numbers: write --box X,Y,W,H") from None
    return x, y, w, h


def takes_job(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of `Job` in place of a command's first parameter."""
    shared = inspect.signature(Job).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command, assigned=("__name__", "__doc__"))
    def with_job(**values: Any) -> None:
        command(Job(**{name: values.pop(name) for name in shared}), **values)

    parameters = [*shared.values(), *own]
    with_job.__dict__["__signature__"] = inspect.Signature(parameters)
    with_job.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_job
