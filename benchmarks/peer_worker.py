"""Times one of OpenCV's trackers on frames in a .npy file, and prints its seconds for each.

It runs under an interpreter that has opencv-contrib-python-headless, which cannot be installed
beside followspot's OpenCV.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np


def make_tracker(name: str, weights: str):
    if name == "CSRT":
        return cv2.TrackerCSRT.create()
    params = cv2.TrackerNano.Params()
    params.backbone = str(next(Path(weights).glob("nanotrack_backbone*.onnx")))
    params.neckhead = str(next(Path(weights).glob("nanotrack_head*.onnx")))
    return cv2.TrackerNano.create(params)


if __name__ == "__main__":
    name, frames_path, box, weights = sys.argv[1:]
    cv2.setNumThreads(1)
    first, *rest = np.load(frames_path)
    tracker = make_tracker(name, weights)
    tracker.init(first, [round(value) for value in json.loads(box)])
    seconds = []
    for frame in rest:
        start_s = time.perf_counter()
        tracker.update(frame)
        seconds.append(time.perf_counter() - start_s)
    print(json.dumps(seconds))
