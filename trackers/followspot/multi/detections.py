"""Detections as callers hand them over."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from followspot.box import MAX_COORDINATE_PX, MIN_SIDE_PX, Box, BoxFormat, check_format
from followspot.errors import BoxError
from followspot.multi.settings import MAX_DETECTIONS, MAX_LABEL_CHARACTERS

Labels = Sequence[str | int | None] | np.ndarray


class Detection(NamedTuple):
    """`row` is its place among the caller's."""

    row: int
    box: Box
    confidence: float
    label: str | None


def check_rows(rows: ArrayLike, box_format: BoxFormat, size_wh: tuple[int, int]) -> np.ndarray:
    """Float64 (count, 5): x, y, w and h in pixels, and the confidence, or 1 if there is none."""
    check_format(box_format)
    try:
        table = np.asarray(rows, np.float64)
    except (TypeError, ValueError, OverflowError):
        table = np.zeros(())
    if table.ndim and not len(table):
        return np.zeros((0, 5))
    if table.ndim != 2 or table.shape[1] not in (4, 5):
        raise BoxError("detections are rows of x, y, width, height and, if known, confidence")
    if len(table) > MAX_DETECTIONS:
        raise BoxError(f"a frame is limited to {MAX_DETECTIONS} detections, not {len(table)}")
    table = np.c_[table, np.ones(len(table))][:, :5]
    given = table.copy()
    if box_format.startswith("xyxy"):
        table[:, 2:4] -= np.nan_to_num(table[:, :2])
    for faulty, cause in (
        (~(np.abs(given) <= MAX_COORDINATE_PX).all(axis=1), "must hold finite numbers"),
        ((table[:, 2:4] < 0).any(axis=1), "has a negative width or height"),
        ((table[:, 4] < 0) | (table[:, 4] > 1), "needs a confidence from 0 to 1"),
    ):
        if faulty.any():
            row = int(faulty.argmax())
            raise BoxError(f"detection {row} ({', '.join(f'{n:g}' for n in given[row])}) {cause}")
    if box_format.endswith("normalized"):
        table[:, :4] *= (*size_wh, *size_wh)
    elif (np.abs(given[:, :4]) <= 1).all() and (given[:, :4] % 1).any():
        raise BoxError(
            "the detections look like normalised coordinates: give pixels, "
            f"or declare the box format '{box_format}_normalized'"
        )
    return table


def check_labels(labels: Labels | None, count: int) -> list[str | None]:
    if labels is None:
        return [None] * count
    if not isinstance(labels, list | tuple | np.ndarray) or len(labels) != count:
        raise BoxError(f"labels is a list with a class for each of the {count} detections")
    texts = [None if label is None else str(label) for label in labels]
    if any(text and len(text) > MAX_LABEL_CHARACTERS for text in texts):
        raise BoxError(f"a label is limited to {MAX_LABEL_CHARACTERS} characters")
    return texts


def trackable(
    table: np.ndarray, labels: list[str | None], picture: Box, factors_xy: tuple[float, float]
) -> list[Detection]:
    """Those with enough pixels in the picture, rescaled to it. The most confident come first."""
    detections = []
    for row, (*xywh, confidence) in enumerate(table.tolist()):
        box = Box(*xywh).rescaled(*factors_xy).intersection(picture)
        if min(box.w, box.h) >= MIN_SIDE_PX:
            detections.append(Detection(row, box, confidence, labels[row]))
    return sorted(detections, key=lambda detection: -detection.confidence)
