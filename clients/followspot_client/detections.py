"""A detector's rows, as the protocol carries them."""

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

from followspot_client.errors import BadBoxError, BadFrameError
from followspot_client.packing import FrameLike, as_source_frame
from followspot_client.sources import SourceFrame

Rows = Iterable[Sequence[Any]]
"""Of x, y, w and h, then optionally the confidence, and then the class."""
Detect = Callable[[SourceFrame], Rows | None]
"""None means that the detector did not run on that frame."""


def detections_on(frame: FrameLike, place: int, detect: Detect) -> Rows | None:
    """A frame that cannot be read has none. Its own result says why."""
    try:
        return detect(as_source_frame(frame, place))
    except BadFrameError:
        return None


def as_detections(rows: Rows) -> list[dict[str, Any]]:
    try:
        return [_as_detection(*row) for row in rows]
    except (TypeError, ValueError):
        raise BadBoxError(
            "detections are rows of x, y, width, height, and optionally confidence and class"
        ) from None


def _as_detection(
    x: float, y: float, w: float, h: float, confidence: float = 1.0, label: Any = None
) -> dict[str, Any]:
    if isinstance(label, Real):  # a class's number, which an array holds as a float
        label = f"{float(label):.15g}"
    return {"box": [*map(float, (x, y, w, h))], "confidence": float(confidence), "label": label}
