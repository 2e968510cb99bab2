"""CVAT for video 1.1. As in CVAT's own files every box is listed, and it imports the keyframes."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from followspot.exports.base import DEFAULT_LABEL, NOT_TEXT, Export, ExportFrame
from followspot.result import Status

TOLERANCE_PX = 1.5
"""How far a side may lie from where CVAT puts it between two keyframes."""

_FRAME, _CORNERS, _OUTSIDE, _OCCLUDED, _COLUMNS = 0, slice(1, 5), 5, 6, 7


class CvatExport(Export):
    """It lists track after track, so their rows wait until the end."""

    suffix, media_type = ".xml", "application/xml"

    def __init__(self, file: IO[bytes], labelled: bool = False) -> None:
        super().__init__(file, labelled)
        self._rows: dict[int, array[float]] = defaultdict(lambda: array("d"))
        self._labels: dict[int, str] = {}
        self._size_wh = (0, 0)

    def _text(self, frame: ExportFrame) -> str:
        self._size_wh = frame.size_wh
        for key, label, point in frame.targets:
            if point.box:
                corners = np.clip(point.box.xyxy, 0, frame.size_wh * 2).round(2).tolist()
                left, top, right, bottom = corners
                outside = point.status == Status.LOST or left == right or top == bottom
                occluded = point.status == Status.OCCLUDED
                self._labels[key] = NOT_TEXT.sub(" ", label or DEFAULT_LABEL)
                self._rows[key].fromlist([frame.number, *corners, outside, occluded])
            elif key in self._rows:
                self._rows[key].fromlist(_gone(self._rows[key], frame.number))
        return ""

    def _ending(self, frame_count: int) -> Iterable[str]:
        size = max((self._last_frame or 0) + 1, frame_count)
        width, height = self._size_wh
        names = dict.fromkeys(self._labels.values())
        labels = "".join(f"<label><name>{escape(name)}</name></label>" for name in names)
        yield (
            '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
            f"  <meta><task><size>{size}</size><mode>interpolation</mode>"
            f"<original_size><width>{width}</width><height>{height}</height></original_size>"
            f"<labels>{labels}</labels></task></meta>\n"
        )
        for key, rows in self._rows.items():
            after = int(rows[-_COLUMNS]) + 1
            if after < size:  # or CVAT would hold the last box until the video ends
                rows.fromlist(_gone(rows, after))
            yield f'  <track id="{key}" label={quoteattr(self._labels[key])} source="auto">\n'
            yield from _boxes(np.reshape(rows, (-1, _COLUMNS)))
            yield "  </track>\n"
        yield "</annotations>\n"


def _gone(rows: "array[float]", frame: int) -> list[float]:
    """The last row's corners, outside."""
    return [frame, *rows[-_COLUMNS:][_CORNERS], 1, 0]


def _boxes(rows: np.ndarray) -> Iterator[str]:
    # CVAT stays outside until the next keyframe, so only the first such row says anything.
    was_outside = np.concatenate(([0], rows[:-1, _OUTSIDE]))
    rows = rows[rows[:, _OUTSIDE] * was_outside == 0]
    flags_change = np.flatnonzero(np.diff(rows[:, _OUTSIDE:], axis=0).any(axis=1)) + 1
    for run in np.split(rows, flags_change):
        keyframes = _needed_rows(run[:, _FRAME], run[:, _CORNERS])
        for index, (frame, left, top, right, bottom, outside, occluded) in enumerate(run):
            yield (
                f'    <box frame="{frame:.0f}" keyframe="{index in keyframes:d}" '
                f'outside="{outside:.0f}" occluded="{occluded:.0f}" '
                f'xtl="{left:.2f}" ytl="{top:.2f}" xbr="{right:.2f}" ybr="{bottom:.2f}" '
                'z_order="0"/>\n'
            )


def _needed_rows(frames: np.ndarray, corners: np.ndarray) -> set[int]:
    """The rows to interpolate between: from each, the farthest that a straight line can reach."""
    kept, start = {0}, 0
    while start < len(frames) - 1:
        lowest, highest = np.full(4, -np.inf), np.full(4, np.inf)  # slopes that suit all so far
        for index in range(start + 1, len(frames)):
            elapsed = frames[index] - frames[start]
            slopes = (corners[index] - corners[start]) / elapsed
            if (lowest <= slopes).all() and (slopes <= highest).all():
                farthest = index
            lowest = np.maximum(lowest, slopes - TOLERANCE_PX / elapsed)
            highest = np.minimum(highest, slopes + TOLERANCE_PX / elapsed)
            if (lowest > highest).any():
                break
        kept.add(start := farthest)
    return kept
