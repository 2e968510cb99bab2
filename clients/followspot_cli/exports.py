"""Boxes in the formats that other tools read. Each frame is one write, so Ctrl-C splits no row."""

import csv
import io
import json
import shutil
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import IO, TextIO
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from followspot_cli.engines import Tracked
from followspot_cli.job import ExportFormat
from followspot_cli.section import Section
from followspot_protocol import TargetResult

_DECIMALS = 4
_SPOOL_BYTES = 2**18
"""A shorter track takes no file, as a detector may begin more than a process can open."""


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [round(number, _DECIMALS) for number in numbers]


class Export:
    """`labelled` says that targets which begin later will have labels."""

    def __init__(self, file: TextIO, section: Section, labelled: bool = False) -> None:
        self._file, self._section, self._labelled = file, section, labelled
        self._last_frame: int | None = None

    def write(self, tracked: Tracked) -> None:
        self._file.write(self._text(tracked))
        self._file.flush()  # a pipe's reader wants each frame at once
        self._last_frame = tracked.source.index

    def close(self) -> None:
        """Ends the text, and leaves the file open."""

    def _text(self, tracked: Tracked) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(self._rows(tracked))
        return text.getvalue()

    def _rows(self, tracked: Tracked) -> Iterable[list[object]]:
        raise NotImplementedError


class CsvExport(Export):
    """A `label` column is added if any target has one on the first frame."""

    def _rows(self, tracked: Tracked) -> Iterable[list[object]]:
        if self._last_frame is None:
            self._labelled |= any(target.label for target in tracked.targets)
            yield ["frame", "target", *"xywh", "score", "status", *["label"] * self._labelled]
        for target in tracked.targets:
            numbers = _rounded((*target.box, target.score))
            label = [_inert(target.label or "")] * self._labelled
            yield [tracked.source.index, target.id, *numbers, target.status, *label]


def _inert(text: str) -> str:
    """A spreadsheet would run these as formulas, even in quotes."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


class MotExport(Export):
    """MOTChallenge counts frames, ids and pixels from 1, and has no row for an absent object."""

    def _rows(self, tracked: Tracked) -> Iterable[list[object]]:
        for target in tracked.targets:
            if target.status != "lost":
                x, y, w, h = target.box
                numbers = _rounded((x + 1, y + 1, w, h, target.score))
                yield [tracked.source.index + 1, target.id + 1, *numbers, -1, -1, -1]


class OtbExport(Export):
    """A row's place is its frame, so frames without a result get a row of NaN.

    Of targets that come and go, it follows the first.
    """

    _target: int | None = None

    def _rows(self, tracked: Tracked) -> Iterable[list[object]]:
        due = 0 if self._last_frame is None else self._last_frame + 1
        for _ in range(due, tracked.source.index):
            yield ["NaN"] * 4
        boxes = {target.id: target.box for target in tracked.targets}
        if self._target is None:
            self._target = next(iter(boxes), None)
        yield [*_rounded(boxes[self._target])] if self._target in boxes else ["NaN"] * 4


class JsonLinesExport(Export):
    def _text(self, tracked: Tracked) -> str:
        targets = [
            {
                "id": target.id,
                "label": target.label,
                "box": _rounded(target.box),
                "score": round(target.score, _DECIMALS),
                "status": target.status,
            }
            for target in tracked.targets
        ]
        line = {"frame": tracked.source.index, "timestamp_s": tracked.source.timestamp_s}
        return json.dumps(line | {"targets": targets}) + "\n"


class CvatExport(Export):
    """CVAT for video 1.1. It lists track after track, so their boxes wait in temporary files."""

    def __init__(self, file: TextIO, section: Section, labelled: bool = False) -> None:
        super().__init__(file, section, labelled)
        self._boxes: dict[int, IO[str]] = {}
        self._latest: dict[int, tuple[int, TargetResult]] = {}
        self._size_wh = (0, 0)

    def _text(self, tracked: Tracked) -> str:
        height, width = tracked.source.pixels.shape[:2]
        self._size_wh = width, height
        for target in tracked.targets:
            if target.id not in self._boxes:
                boxes = SpooledTemporaryFile(_SPOOL_BYTES, "w+", encoding="utf-8")  # noqa: SIM115
                self._boxes[target.id] = boxes
            outside = target.status == "lost"
            self._boxes[target.id].write(self._box(tracked.source.index, target, outside))
            self._latest[target.id] = tracked.source.index, target
        return ""

    def close(self) -> None:
        size = after = (self._last_frame or 0) + 1
        if after < self._section.frames_found:
            size = max(self._section.frames_found, self._section.source.frame_count or 0)
        names = {target.id: target.label or "object" for _, target in self._latest.values()}
        labels = "".join(
            f"<label><name>{escape(name)}</name></label>" for name in dict.fromkeys(names.values())
        )
        self._file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
            f"  <meta><task><size>{size}</size><mode>interpolation</mode>"
            f"<labels>{labels}</labels></task></meta>\n"
        )
        for last_frame, target in self._latest.values():
            label = quoteattr(names[target.id])
            self._file.write(f'  <track id="{target.id}" label={label} source="auto">\n')
            with self._boxes[target.id] as boxes:
                boxes.seek(0)
                shutil.copyfileobj(boxes, self._file)
            if last_frame + 1 < size:  # or CVAT would hold the last box until the video ends
                self._file.write(self._box(last_frame + 1, target, outside=True))
            self._file.write("  </track>\n")
        self._file.write("</annotations>\n")

    def _box(self, frame: int, target: TargetResult, outside: bool) -> str:
        x, y, w, h = target.box
        corners = np.clip((x, y, x + w, y + h), 0, self._size_wh * 2).round(2)
        left, top, right, bottom = corners.tolist()
        outside = outside or left == right or top == bottom
        return (
            f'    <box frame="{frame}" keyframe="1" outside="{outside:d}" '
            f'occluded="{target.status == "occluded":d}" '
            f'xtl="{left:.2f}" ytl="{top:.2f}" xbr="{right:.2f}" ybr="{bottom:.2f}" z_order="0"/>\n'
        )


EXPORTS: dict[ExportFormat, type[Export]] = {
    "csv": CsvExport,
    "jsonl": JsonLinesExport,
    "mot": MotExport,
    "otb": OtbExport,
    "cvat": CvatExport,
}
