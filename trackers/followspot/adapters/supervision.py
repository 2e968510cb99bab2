"""`supervision.Detections` in and out of a `MultiTracker`."""

from typing import Any

import numpy as np
import supervision as sv

from followspot import DEFAULT_TRACKER, Frame, MultiTracker

_NO_CLASS = -1


class DetectionTracker:
    """Follows every detected object through the frames on which the detector does not run.

    The arguments are those of `MultiTracker`, which is in `tracks`. Unless `start_confidence` is
    given, every detection counts: a supervision pipeline has filtered them already.
    """

    def __init__(self, name: str = DEFAULT_TRACKER, **arguments: Any) -> None:
        arguments.setdefault("start_confidence", 0.0)
        self.tracks = MultiTracker(name, **arguments)
        self._class_names: dict[int, str] = {}

    def update(
        self, frame: np.ndarray | Frame, detections: sv.Detections | None = None
    ) -> sv.Detections:
        """All tracks on this frame, with `tracker_id`, and each one's status in `data["status"]`.

        None means that the detector did not run, and empty detections that it saw nothing.
        """
        if detections is None:
            results = self.tracks.update(frame)
        else:
            results = self.tracks.update(frame, _rows_of(detections), detections.class_id)
            self._note_names(detections)
        class_ids = [int(label or _NO_CLASS) for label in self.tracks.labels.values()]
        data: dict[str, Any] = {"status": np.array([one.status for one in results.values()], str)}
        if self._class_names:
            names = [self._class_names.get(class_id, "") for class_id in class_ids]
            data["class_name"] = np.array(names, str)
        return sv.Detections(
            xyxy=np.array([one.box.xyxy for one in results.values()], np.float32).reshape(-1, 4),
            confidence=np.array([one.score for one in results.values()], np.float32),
            class_id=np.array(class_ids, int),
            tracker_id=np.array(list(results), int),
            data=data,
        )

    def _note_names(self, detections: sv.Detections) -> None:
        for row, name in enumerate(detections.data.get("class_name", ())):
            class_id = _NO_CLASS if detections.class_id is None else detections.class_id[row]
            self._class_names[int(class_id)] = str(name)


def _rows_of(detections: sv.Detections) -> np.ndarray:
    """A box that is inside out gets no size, and so starts no track."""
    corners = detections.xyxy
    rows = np.c_[corners[:, :2], (corners[:, 2:] - corners[:, :2]).clip(0)]
    if detections.confidence is None:
        return rows
    return np.c_[rows, np.nan_to_num(detections.confidence).clip(0, 1)]
