"""Keyframes from the bytes of a file: our CSV, also as spreadsheets save it, or CVAT's XML."""

import codecs

from followspot.box import BoxFormat
from followspot.keyframes.files.content import KeyframeFile
from followspot.keyframes.files.cvat import read_tracks
from followspot.keyframes.files.table import read_table

__all__ = ["MAX_BYTES", "KeyframeFile", "read_keyframes"]

MAX_BYTES = 64 * 2**20


def read_keyframes(
    data: bytes, size_wh: tuple[int, int], box_format: BoxFormat = "xywh"
) -> KeyframeFile:
    """`size_wh` is the picture's, and `box_format` a CSV's. A `ValueError` names any fault."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is past the limit of {MAX_BYTES // 2**20} MiB for keyframes")
    if data.startswith(b"PK\x03\x04"):
        raise ValueError("it is a workbook or an archive: save it as CSV, or unpack its XML")
    is_xml = data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")
    content = KeyframeFile(size_wh, "xywh" if is_xml else box_format)
    (read_tracks if is_xml else read_table)(data, content)
    if not content.keyframes:
        raise ValueError("; ".join(["it holds no box to track from", *content.warnings]))
    return content
