"""The formats with lines for each frame, which can be read while they grow."""

import csv
import io
import json
from abc import abstractmethod
from collections.abc import Iterable

from followspot.exports.base import Export, ExportFrame, rounded
from followspot.result import Status

_FORMULA_STARTS = ("=", "+", "-", "@")


class _Table(Export):
    def _text(self, frame: ExportFrame) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(self._rows(frame))
        return text.getvalue()

    @abstractmethod
    def _rows(self, frame: ExportFrame) -> Iterable[list[object]]: ...


class CsvExport(_Table):
    """A `label` column is added if any target has one on the first frame."""

    suffix, media_type = ".csv", "text/csv"

    def _rows(self, frame: ExportFrame) -> Iterable[list[object]]:
        if self._last_frame is None:
            self._labelled |= any(target.label for target in frame.targets)
            yield [
                *("frame", "target", *"xywh", "score", "status"),
                *["label"] * self._labelled,
                *("timestamp_s", "velocity_x", "velocity_y", "origin"),
            ]
        time_s = None if frame.timestamp_s is None else round(frame.timestamp_s, 6)
        for key, label, point in frame.targets:
            box: Iterable[object] = rounded(point.box) if point.box else [None] * 4
            yield [
                *(frame.number, key, *box, *rounded([point.score]), point.status),
                *[inert(label or "")] * self._labelled,
                *(time_s, *rounded(point.velocity_xy), point.origin),
            ]


def inert(text: str) -> str:
    """A spreadsheet would run these as formulas, even in quotes."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


class MotExport(_Table):
    """MOTChallenge counts frames, ids and pixels from 1, and has no row for an absent object."""

    suffix = ".mot.txt"

    def _rows(self, frame: ExportFrame) -> Iterable[list[object]]:
        for key, _, point in frame.targets:
            if point.box and point.status != Status.LOST:
                numbers = rounded((*point.box.moved(1, 1), point.score))
                yield [frame.number + 1, key + 1, *numbers, -1, -1, -1]


class OtbExport(_Table):
    """A row's place is its frame, so frames without a box get a row of NaN.

    Of targets that come and go, it follows the first.
    """

    suffix = ".txt"
    _target: int | None = None

    def _rows(self, frame: ExportFrame) -> Iterable[list[object]]:
        due = 0 if self._last_frame is None else self._last_frame + 1
        for _ in range(due, frame.number):
            yield ["NaN"] * 4
        boxes: dict[int | None, Iterable[float] | None] = {
            key: point.box for key, _, point in frame.targets
        }
        if self._target is None:
            self._target = next(iter(boxes), None)
        box = boxes.get(self._target)
        yield [*rounded(box)] if box else ["NaN"] * 4


class JsonLinesExport(Export):
    suffix, media_type = ".jsonl", "application/jsonl"

    def _text(self, frame: ExportFrame) -> str:
        targets = [
            {
                "id": key,
                "label": label,
                "box": point.box and rounded(point.box),
                "score": rounded([point.score])[0],
                "status": point.status,
                "velocity": rounded(point.velocity_xy),
                "origin": point.origin,
            }
            for key, label, point in frame.targets
        ]
        line = {"frame": frame.number, "timestamp_s": frame.timestamp_s, "targets": targets}
        return json.dumps(line) + "\n"
