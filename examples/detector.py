"""Run a detector from the Hugging Face hub on every Nth frame, and get tracks on all of them.

    pip install transformers timm torch
    python examples/detector.py video.mp4 --every 5 --label person > tracks.csv

The first run downloads the model. With --background the detector runs beside the tracking, on the
newest frame whenever it is free, as it would for a camera: its answers then come late.
"""

import argparse
import csv
import sys
from concurrent.futures import ThreadPoolExecutor

from PIL import Image
from transformers import pipeline

import followspot
from followspot_client import open_source

MOST_FRAMES_LATE = 60

parser = argparse.ArgumentParser()
parser.add_argument("source", help="a video, a folder of images or a camera")
parser.add_argument("--model", default="facebook/detr-resnet-50")
parser.add_argument("--every", type=int, default=5, help="frames from one detection to the next")
parser.add_argument("--label", help="the one class to follow; all if left out")
parser.add_argument("--background", action="store_true")
options = parser.parse_args()
detector = pipeline("object-detection", model=options.model)


def detect(pixels):
    """Rows of x, y, w, h and confidence, and each one's class."""
    rows, labels = [], []
    for found in detector(Image.fromarray(pixels[..., ::-1]), threshold=0.7):
        if options.label in (None, found["label"]):
            left, top, right, bottom = (
                found["box"][key] for key in ("xmin", "ymin", "xmax", "ymax")
            )
            rows.append((left, top, right - left, bottom - top, found["score"]))
            labels.append(found["label"])
    return rows, labels


tracks = followspot.MultiTracker()
output = csv.writer(sys.stdout, lineterminator="\n")
output.writerow(["frame", "target", "x", "y", "w", "h", "score", "status", "label"])
with ThreadPoolExecutor(1) as pool:
    running, recent = None, []
    for frame in open_source(options.source):
        tracks.update(followspot.Frame(frame.pixels, frame.timestamp_s))
        if not running and frame.index % options.every == 0:
            running, recent = pool.submit(detect, frame.pixels), []
        if running:
            recent.append(frame.pixels)
            if running.done() or not options.background or len(recent) > MOST_FRAMES_LATE:
                then, *since = recent
                tracks.match(then, *running.result(), frames_ago=len(since), since=since)
                running = None
        labels = tracks.labels
        for key, result in tracks.results.items():
            numbers = [f"{number:.2f}" for number in (*result.box, result.score)]
            output.writerow([frame.index, key, *numbers, result.status, labels[key]])
