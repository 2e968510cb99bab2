"""Boxes, trails and tags on a frame. Status shows in the line and in words, not only in colour."""

from collections import defaultdict, deque
from itertools import pairwise

import cv2
import numpy as np

from followspot import Box
from followspot.exports import ExportTarget
from followspot.keyframes import Origin

_COLOURS_BGR = (
    (87, 200, 255),
    (255, 212, 86),
    (199, 143, 255),
    (135, 231, 126),
    (255, 167, 196),
    (92, 157, 255),
)
_INK_BGR = (27, 19, 16)
_DASH_AND_GAP = {"tracking": None, "occluded": (5, 4), "lost": (0.5, 4)}  # in line widths
_TRAIL_FRAMES = 45
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FRACTION_BITS = 4  # OpenCV draws between pixels in fixed point


class Overlay:
    def __init__(self) -> None:
        self._trails: dict[int, deque[tuple[float, float]]] = defaultdict(
            lambda: deque(maxlen=_TRAIL_FRAMES)
        )

    def draw(self, canvas: np.ndarray, targets: list[ExportTarget], white: float = 1.0) -> None:
        """`white` is the share of the full signal that the brightest colour takes."""
        line_px = max(2, round(min(canvas.shape[:2]) / 300))
        shown = [(target, target.point.box) for target in targets if target.point.box]
        for ended in self._trails.keys() - {target.id for target, _ in shown}:
            del self._trails[ended]
        for target, box in shown:
            colour = tuple(
                round(white * level) for level in _COLOURS_BGR[target.id % len(_COLOURS_BGR)]
            )
            trail = self._trails[target.id]
            if target.point.status == "tracking":
                trail.append(box.center_xy)
            else:
                trail.clear()
            _stroke(canvas, [np.array(trail)] if trail else [], colour, line_px // 2)
            outline = _outline(box, target.point.status, line_px)
            _stroke(canvas, outline, _INK_BGR, line_px + 1)
            _stroke(canvas, outline, colour, line_px)
            _tag(canvas, _caption(target), box, colour, line_px)


def _outline(box: Box, status: str, line_px: int) -> list[np.ndarray]:
    x, y, w, h = box
    corners = np.array(((x, y), (x + w, y), (x + w, y + h), (x, y + h), (x, y)))
    if not (pattern := _DASH_AND_GAP[status]):
        return [corners]
    dash_px, period_px = pattern[0] * line_px, sum(pattern) * line_px
    dashes = []
    for start, end in pairwise(corners):
        length = float(np.abs(end - start).max())
        for along in np.arange(0, length, period_px):
            ends = np.array(((along,), (min(along + dash_px, length),)))
            dashes.append(start + (end - start) * ends / length)
    return dashes


def _stroke(
    canvas: np.ndarray, lines: list[np.ndarray], colour: tuple[int, ...], width_px: int
) -> None:
    points = [np.rint((line - 0.5) * 2**_FRACTION_BITS).astype(np.int32) for line in lines]
    cv2.polylines(canvas, points, False, colour, width_px, cv2.LINE_AA, _FRACTION_BITS)


def _caption(target: ExportTarget) -> str:
    point = target.point
    state = f"{point.score:.2f}" if point.status == "tracking" else point.status
    name = target.label or f"#{target.id}"
    return f"{name}  {state if point.origin == Origin.TRACKED else point.origin}"


def _tag(canvas: np.ndarray, text: str, box: Box, colour: tuple[int, ...], line_px: int) -> None:
    size, weight, pad = 0.24 * line_px, line_px // 2, 2 * line_px
    (text_w, text_h), _ = cv2.getTextSize(text, _FONT, size, weight)
    tag_w, tag_h = text_w + 2 * pad, text_h + 2 * pad
    left = max(min(round(box.x) - line_px, canvas.shape[1] - tag_w), 0)
    top = max(min(round(box.y), canvas.shape[0]) - tag_h, 0)
    cv2.rectangle(canvas, (left, top, tag_w, tag_h), colour, cv2.FILLED)
    origin = left + pad, top + pad + text_h - line_px // 2
    cv2.putText(canvas, text, origin, _FONT, size, _INK_BGR, weight, cv2.LINE_AA)
