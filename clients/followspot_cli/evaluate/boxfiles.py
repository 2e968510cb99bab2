"""Text files with one box a line: ground truth, and other trackers' results."""

import math
import re
from pathlib import Path

import numpy as np

from followspot.box import MAX_COORDINATE_PX

_NO_BOX = [math.nan] * 4
_HEADER = re.compile(r"\W*(x|left)\W+(y|top)\W+w(idth)?\W+h(eight)?\W*", re.IGNORECASE)
_QUOTED = re.compile(r'"([^",]*)"')


class DataError(ValueError):
    """A data set or a result file cannot be read; the message names the file."""


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_boxes(path: Path, origin: int = 0) -> np.ndarray:
    """0-based (lines, 4) boxes, NaN where there is none. `origin` is the file's first pixel."""
    text = read_text(path).rstrip(" \t\n,;")
    if not text:
        raise DataError(f"{path} is empty: write one x,y,w,h line for each frame")
    boxes = []
    for number, line in enumerate(text.split("\n"), 1):
        if number == 1 and _HEADER.fullmatch(line):
            continue
        if number == 1 and line.strip() == "1":  # how VOT's result files mark the given box
            line = "0"
        try:
            boxes.append(parse_box(line.strip()))
        except ValueError as error:
            raise DataError(f"{path}, line {number}: {error}") from None
    return np.reshape(boxes, (-1, 4)) - (origin, origin, 0, 0)


def read_flags(path: Path) -> np.ndarray:
    """Whole numbers, one for each frame or attribute, on one line or on many."""
    flags: list[int] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            flags += map(int, line.replace(",", " ").split())
        except ValueError:
            raise DataError(f"{path}, line {number}: expected whole numbers") from None
    return np.array(flags, int)


def parse_box(line: str) -> list[float]:
    """x, y, w, h, or four NaNs for a line that says there is no box."""
    if not line:
        raise ValueError("it is blank: write a box, or NaN,NaN,NaN,NaN for a frame without one")
    # A VOT mask starts with its bounding box.
    values = parse_numbers(",".join(line[1:].split(",")[:4]) if re.match(r"m-?\d", line) else line)
    if values == [0] or (len(values) in (1, 4, 8) and any(map(math.isnan, values))):
        return _NO_BOX
    if values == [2]:
        raise ValueError("VOT's code 2 marks a restart, and only one-pass results can be scored")
    if len(values) == 8:
        values = bounding_box(values)
    if len(values) != 4:
        raise ValueError(f"expected x,y,w,h or a polygon's 8 numbers, found {len(values)}")
    if max(map(abs, values)) > MAX_COORDINATE_PX:
        raise ValueError(f"a box's numbers must lie within ±{MAX_COORDINATE_PX:,.0f}")
    return values if min(values[2:]) > 0 else _NO_BOX


def bounding_box(polygon_xy: list[float]) -> list[float]:
    xs, ys = polygon_xy[::2], polygon_xy[1::2]
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


def parse_numbers(line: str) -> list[float]:
    line = _QUOTED.sub(r"\1", line).rstrip(",;")
    if ";" in line:  # a spreadsheet's export where the comma is the decimal mark
        cells = line.replace(",", ".").split(";")
    else:
        cells = line.split(",") if "," in line else line.split()
    numbers = []
    for cell in cells:
        try:
            numbers.append(float(cell))
        except ValueError:
            raise ValueError(
                f"{cell.strip()[:30]!r} is not a number: "
                "use one kind of separator, and a point as the decimal mark"
            ) from None
    return numbers
