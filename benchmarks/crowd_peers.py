"""norfair and ByteTrack on recorded detections, which are all that they look at.

It runs under an interpreter that has `norfair` and `trackers`, which bring another OpenCV. It
reads JSON runs from standard input, and prints each one's boxes by id for every frame.
"""

import json
import sys

import norfair
import numpy as np
import supervision as sv

from trackers import ByteTrackTracker


def xyxy(row):
    return np.array((row[:2], np.add(row[:2], row[2:4])))


def xywh(corners):
    left, top, right, bottom = np.ravel(corners).tolist()
    return left, top, right - left, bottom - top


def run_norfair(detections, every):
    """At each rate, with the best of several settings that were tried on PETS."""
    if every == 1:
        tracker = norfair.Tracker("iou", 0.8, hit_counter_max=6, initialization_delay=2)
    else:
        tracker = norfair.Tracker(
            "euclidean", 80, hit_counter_max=3 * every, initialization_delay=every + 1
        )
    for rows in detections:
        found = [norfair.Detection(xyxy(row)) for row in rows or ()]
        tracks = tracker.update() if rows is None else tracker.update(found, period=every)
        yield {track.id: xywh(track.estimate) for track in tracks}


def run_bytetrack(detections, every):
    """It has no step without detections, so its boxes are held between them."""
    tracker, boxes = ByteTrackTracker(), {}
    for rows in detections:
        if rows is not None:
            corners = np.array([xyxy(row) for row in rows]).reshape(-1, 4)
            found = sv.Detections(corners, confidence=np.array([row[4] for row in rows]))
            tracks = tracker.update(found)
            pairs = zip(tracks.tracker_id.tolist(), tracks.xyxy, strict=True) if tracks else ()
            boxes = {key: xywh(box) for key, box in pairs if key >= 0}
        yield boxes


if __name__ == "__main__":
    run = {"norfair": run_norfair, "ByteTrack": run_bytetrack}[sys.argv[1]]
    print(json.dumps([list(run(*arguments)) for arguments in json.load(sys.stdin)]))
