"""Where a job's results go."""

import os
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from followspot_cli.console import CommandError
from followspot_cli.engines import Tracked
from followspot_cli.exports import EXPORTS, Export
from followspot_cli.job import ExportFormat, Job
from followspot_cli.rendering import VIDEO_SUFFIXES, Rendering
from followspot_cli.section import Section
from followspot_client.sources import ImageFolder, ImageStack, Source, VideoFile

_STDOUT = Path("-")
_FORMATS_BY_ENDING: dict[str, ExportFormat] = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".mot.txt": "mot",
    ".txt": "otb",
    ".xml": "cvat",
}


class Outputs:
    """Checked at once but opened at the first result, so that a refused job overwrites nothing."""

    def __init__(self, job: Job, section: Section) -> None:
        self._section, self._video, source = section, job.render, section.source
        paths = job.out or ([] if job.render and sys.stdout.isatty() else [_STDOUT])
        self._files = [path for path in (*paths, job.render) if path and path != _STDOUT]
        self.fill_the_terminal = _STDOUT in paths and sys.stdout.isatty()
        self._writers: list[Export | Rendering] = []
        self._opened = ExitStack()
        if job.render:
            check_video_path(job.render, source)
        for number, path in enumerate(self._files):
            _check_path(path, source, self._files[:number], job.detections)
        self._has_classes = bool(job.detection_file and job.detection_file.has_classes)
        self._exports = [(path, job.format or _format_of(path)) for path in paths]

    def check_target_count(self, count: float) -> None:
        if count > 1 and any(name == "otb" for _, name in self._exports):
            raise CommandError("OTB text holds one target: for several, name it .mot.txt or .csv")

    def write(self, tracked: Tracked) -> None:
        if not self._writers:
            self._open()
        for writer in self._writers:
            writer.write(tracked)

    def close(self) -> None:
        self._opened.close()

    def __str__(self) -> str:
        return f" Wrote {', '.join(map(str, self._files))}." if self._files else ""

    def _open(self) -> None:
        keep = self._opened.enter_context
        for path, name in self._exports:
            file = (
                sys.stdout
                if path == _STDOUT
                else keep(path.open("w", encoding="utf-8", newline=""))
            )
            export = EXPORTS[name](file, self._section, self._has_classes)
            self._writers.append(keep(closing(export)))
        if self._video:
            self._writers.append(keep(closing(Rendering(self._video, self._section.source))))


def _format_of(path: Path) -> ExportFormat:
    if path == _STDOUT:
        return "jsonl"
    for ending, name in _FORMATS_BY_ENDING.items():
        if path.name.lower().endswith(ending):
            return name
    raise CommandError(
        f"cannot tell the format of {path}: end it with .csv, .jsonl, .mot.txt, .txt or .xml, "
        "or give --format. For a video, use --render"
    )


def check_video_path(path: Path, source: Source) -> None:
    _check_path(path, source, [])
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise CommandError(f"--render writes H.264: end its name with .mp4, not {path}")


def _check_path(
    path: Path, source: Source, other_outputs: list[Path], other_input: Path | None = None
) -> None:
    inputs = [source.path] if isinstance(source, VideoFile | ImageStack) else []
    inputs += source.paths if isinstance(source, ImageFolder) else []
    inputs += [other_input] if other_input and other_input.exists() else []
    if path.exists() and any(path.samefile(other) for other in inputs):
        raise CommandError(f"{path} is the input, and would be lost: write to another file")
    if any(path.resolve() == other.resolve() for other in other_outputs):
        raise CommandError(f"{path} is named for two outputs: give each its own file")
    if path.is_dir():
        raise CommandError(f"{path} is a folder: name a file in it")
    if not path.parent.is_dir():
        raise CommandError(f"the folder of {path} does not exist: create it first")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise CommandError(f"no permission to write {path}: choose another place")
