"""The binary result files that the VOT toolkit writes by default."""

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from followspot_cli.evaluate.boxfiles import DataError, bounding_box, parse_box

_VERSION = 1
_CODE, _RECTANGLE, _POLYGON, _MASK = range(4)
_GIVEN_BOX = 1  # the code of the frame that the tracker starts on


def read_vot_boxes(path: Path) -> np.ndarray:
    """(frames, 4) upright bounding boxes, NaN where there is none."""
    file = io.BytesIO(path.read_bytes())
    boxes: list[list[float]] = []
    try:
        version, count = _unpack(file, "hI")
        if version != _VERSION:
            raise DataError(f"{path} is not a result file of the VOT toolkit")
        for frame in range(count):
            try:
                numbers = _read_region(file)
                numbers = [0] if (frame, numbers) == (0, [_GIVEN_BOX]) else numbers
                boxes.append(parse_box(",".join(map(str, numbers))))
            except ValueError as error:
                raise DataError(f"{path}, frame {frame}: {error}") from None
    except struct.error:
        raise DataError(f"{path} breaks off after {len(boxes)} frames") from None
    return np.reshape(boxes, (-1, 4))


def _read_region(file: BinaryIO) -> list[float]:
    """A code, or a box."""
    (kind,) = _unpack(file, "B")
    if kind == _CODE:
        return _unpack(file, "I")
    if kind == _RECTANGLE:
        return _unpack(file, "4f")
    if kind == _POLYGON:
        (corners,) = _unpack(file, "H")
        return bounding_box(_unpack(file, f"{2 * corners}f"))
    if kind == _MASK:
        *box, runs = _unpack(file, "hhHHH")
        _unpack(file, f"{runs}H")
        return box
    raise ValueError("only rectangles, polygons and masks can be scored")


def _unpack(file: BinaryIO, fields: str) -> list[Any]:
    layout = struct.Struct(f"<{fields}")
    return list(layout.unpack(file.read(layout.size)))
