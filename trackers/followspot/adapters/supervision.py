"""`supervision.Detections` in and out, so that a detector can start tracks."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import supervision as sv
from scipy.optimize import linear_sum_assignment

from followspot import DEFAULT_TRACKER, BoxError, Frame, Status, Tracker, check_box, create

_NO_CLASS = -1


@dataclass
class _Track:
    tracker: Tracker
    class_id: int
    class_name: str
    frames_unseen: int = 0


class DetectionTracker:
    """Follows every detected object through the frames on which the detector does not run.

    Args:
        name, arguments: those of `followspot.create`.
        match_iou: a detection that overlaps a track this much corrects it; any other starts a
            new one. Higher keeps neighbours apart, but gives a drifted track a second id.
        forget_after_frames: a track unseen for this long is dropped. Higher finds more of the
            objects that return, and costs a search on each frame.
    """

    def __init__(
        self,
        name: str = DEFAULT_TRACKER,
        *,
        match_iou: float = 0.3,
        forget_after_frames: int = 90,
        **arguments: Any,
    ) -> None:
        create(name, **arguments)  # bad arguments are refused now, not at the first detection
        self._name, self._arguments = name, arguments
        self._match_iou = match_iou
        self._forget_after_frames = forget_after_frames
        self._tracks: dict[int, _Track] = {}
        self._ids = count()

    def update(
        self, frame: np.ndarray | Frame, detections: sv.Detections | None = None
    ) -> sv.Detections:
        """All tracks on this frame, with `tracker_id`, and each one's status in `data["status"]`.

        Detections that are too small to track, or outside the frame, are left out.
        """
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        for track_id, track in list(self._tracks.items()):
            seen = track.tracker.update(frame).status is Status.TRACKING
            track.frames_unseen = 0 if seen else track.frames_unseen + 1
            if track.frames_unseen > self._forget_after_frames:
                del self._tracks[track_id]
        if detections:
            trackable = np.array([_is_trackable(xyxy, frame) for xyxy in detections.xyxy])
            self._adopt(frame, detections[trackable])
        return self._as_detections()

    def _adopt(self, frame: Frame, detections: Any) -> None:
        class_ids = detections.class_id
        if class_ids is None:
            class_ids = np.full(len(detections), _NO_CLASS)
        names = detections.data.get("class_name", [""] * len(detections))
        matches = self._match(detections.xyxy, class_ids)
        for row, xyxy in enumerate(detections.xyxy):
            tracker = create(self._name, **self._arguments)
            tracker.init(frame, xyxy, "xyxy")
            track_id = matches[row] if row in matches else next(self._ids)
            self._tracks[track_id] = _Track(tracker, int(class_ids[row]), str(names[row]))

    def _match(self, xyxy: np.ndarray, class_ids: np.ndarray) -> dict[int, int]:
        """For each row of `xyxy` that shows a known object, that object's id."""
        if not self._tracks or not len(xyxy):
            return {}
        known, track_ids = self._as_detections(), list(self._tracks)
        overlap = sv.box_iou_batch(xyxy, known.xyxy) * (class_ids[:, None] == known.class_id)
        return {
            int(row): track_ids[column]
            for row, column in zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
            if overlap[row, column] >= self._match_iou
        }

    def _as_detections(self) -> sv.Detections:
        tracks = self._tracks.values()
        results = [track.tracker.result for track in tracks]
        data: dict[str, Any] = {"status": np.array([result.status for result in results], str)}
        if any(track.class_name for track in tracks):
            data["class_name"] = np.array([track.class_name for track in tracks], str)
        return sv.Detections(
            xyxy=np.array([result.box.xyxy for result in results], np.float32).reshape(-1, 4),
            confidence=np.array([result.score for result in results], np.float32),
            class_id=np.array([track.class_id for track in tracks], int),
            tracker_id=np.array(list(self._tracks), int),
            data=data,
        )


def _is_trackable(xyxy: np.ndarray, frame: Frame) -> bool:
    try:
        check_box(xyxy, "xyxy", frame.size_wh)
    except BoxError:
        return False
    return True
