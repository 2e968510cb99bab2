"""Tracks in the formats that other tools read, written to a stream that the caller opens."""

import io
from collections.abc import Iterable

from followspot.exports.base import Export, ExportFrame, ExportTarget, check_label
from followspot.exports.coco import CocoExport
from followspot.exports.cvat import CvatExport
from followspot.exports.lines import CsvExport, JsonLinesExport, MotExport, OtbExport
from followspot.exports.yolo import YoloExport

__all__ = ["EXPORTS", "Export", "ExportFrame", "ExportTarget", "check_label", "export_bytes"]

EXPORTS: dict[str, type[Export]] = {
    "csv": CsvExport,
    "jsonl": JsonLinesExport,
    "mot": MotExport,
    "otb": OtbExport,
    "cvat": CvatExport,
    "coco": CocoExport,
    "yolo": YoloExport,
}


def export_bytes(name: str, frames: Iterable[ExportFrame], frame_count: int = 0) -> bytes:
    """A whole file. `frame_count` is the video's, if it goes on after these frames."""
    if name not in EXPORTS:
        raise ValueError(f"unknown format {name!r}: choose from {', '.join(EXPORTS)}")
    frames, file = list(frames), io.BytesIO()
    export = EXPORTS[name](file, any(target.label for one in frames for target in one.targets))
    for frame in frames:
        export.write(frame)
    export.close(frame_count)
    return file.getvalue()
