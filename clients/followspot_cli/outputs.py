"""Where a job's results go."""

import os
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from followspot.exports import EXPORTS, Export, ExportFrame
from followspot_cli.console import CommandError
from followspot_cli.engines import Tracked
from followspot_cli.job import Job
from followspot_cli.pictures import Pictures
from followspot_cli.rendering import VIDEO_SUFFIXES, Rendering
from followspot_cli.section import Section
from followspot_client.sources import (
    ImageFolder,
    ImageStack,
    SeekableVideo,
    Source,
    VideoFile,
    list_images,
)

_STDOUT = Path("-")
# The longest first, as .mot.txt also ends with .txt.
_FORMATS_BY_ENDING = {".ndjson": "jsonl"} | {
    EXPORTS[name].suffix: name for name in sorted(EXPORTS, key=lambda n: -len(EXPORTS[n].suffix))
}


class Outputs:
    """Checked at once but opened at the first result, so that a refused job overwrites nothing.

    Attributes:
        labelled: whether targets that begin after the first frame have labels.
    """

    def __init__(self, job: Job, section: Section, keyframes: Path | None = None) -> None:
        source = section.source
        self._source = source = source.recording if isinstance(source, SeekableVideo) else source
        self._section, self._video, self._images = section, job.render, job.images
        paths = job.out or ([] if job.render and sys.stdout.isatty() else [_STDOUT])
        self._files = [path for path in (*paths, job.render) if path and path != _STDOUT]
        self.fill_the_terminal = _STDOUT in paths and sys.stdout.isatty()
        if job.render:
            check_video_path(job.render, source)
        if job.images:
            _check_image_folder(job.images)
        for number, path in enumerate(self._files):
            _check_path(path, source, self._files[:number], job.detections or keyframes)
        self.labelled = bool(job.detection_file and job.detection_file.has_classes)
        self._exports = [(path, job.format or _format_of(path)) for path in paths]
        self._formats = {name for _, name in self._exports}
        if self.fill_the_terminal and "yolo" in self._formats and job.format:
            raise CommandError("a YOLO data set is an archive: give --out NAME.zip")
        self._pictures, self._last_frame = Pictures(source), -1
        self._writers: list[Export] = []
        self._rendering: Rendering | None = None
        self._opened = ExitStack()

    @property
    def need_pixels(self) -> bool:
        return bool(self._video or self._images or "yolo" in self._formats)

    def check_target_count(self, count: float) -> None:
        if count > 1 and "otb" in self._formats:
            raise CommandError("OTB text holds one target: for several, name it .mot.txt or .csv")

    def write(self, tracked: Tracked) -> None:
        if self._last_frame < 0:
            self._open()
        source, self._last_frame = tracked.source, tracked.source.index
        image, name = partial(self._pictures.file, source), self._pictures.own_name(source)
        frame = ExportFrame(
            source.index, source.timestamp_s, tracked.size_wh, tracked.targets, image, name
        )
        for export in self._writers:
            export.write(frame)
        if self._images:
            (self._images / frame.image_name).write_bytes(image())
        if self._rendering:
            self._rendering.write(tracked)

    def close(self) -> None:
        self._opened.close()

    def __str__(self) -> str:
        written = [str(path) for path in (*self._files, self._images) if path]
        return f" Wrote {', '.join(written)}." if written else ""

    def _open(self) -> None:
        keep = self._opened.enter_context
        if self._images:
            self._images.mkdir(parents=True, exist_ok=True)
        for path, name in self._exports:
            file = sys.stdout.buffer if path == _STDOUT else keep(path.open("wb"))
            export = EXPORTS[name](file, self.labelled)
            self._opened.callback(self._close, export)
            self._writers.append(export)
        if self._video:
            self._rendering = keep(closing(Rendering(self._video, self._source)))

    def _close(self, export: Export) -> None:
        export.close(self._section.frame_count_past(self._last_frame))


def _format_of(path: Path) -> str:
    if path == _STDOUT:
        return "jsonl"
    for ending, name in _FORMATS_BY_ENDING.items():
        if path.name.lower().endswith(ending):
            return name
    raise CommandError(
        f"cannot tell the format of {path}: end it with .csv, .jsonl, .mot.txt, .txt, .xml, "
        ".json or .zip, or give --format. For a video, use --render"
    )


def check_video_path(path: Path, source: Source) -> None:
    _check_path(path, source, [])
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise CommandError(f"--render writes H.264: end its name with .mp4, not {path}")


def _check_image_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or list_images(folder)):
        raise CommandError(f"--images {folder} is in use: name a new folder, or one without images")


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
