"""First boxes from a benchmark, where a refusal would end the whole experiment."""

from collections.abc import Iterable

from followspot.box import MIN_SIDE_PX, Box


def nearest_trackable(xywh: Iterable[float], size_wh: tuple[int, int]) -> Box:
    """Widens a sliver, and moves in a box that barely touches the picture. Others are kept."""
    x, y, w, h = map(float, xywh)
    (x, w), (y, h) = _trackable_span(x, w, size_wh[0]), _trackable_span(y, h, size_wh[1])
    return Box(x, y, w, h)


def _trackable_span(start: float, length: float, picture_px: int) -> tuple[float, float]:
    fitted = min(max(length, MIN_SIDE_PX), 2.0 * picture_px)
    start += (length - fitted) / 2
    return min(max(start, MIN_SIDE_PX - fitted), picture_px - MIN_SIDE_PX), fitted
