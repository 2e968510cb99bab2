"""Follow whatever is in the middle of a webcam's first picture, with no server.

python examples/webcam.py [--camera 0] [--frames 300]
"""

import argparse
from itertools import islice

import followspot
from followspot_client import open_source

parser = argparse.ArgumentParser(description="Hold an object in front of the camera, then move it.")
parser.add_argument("--camera", type=int, default=0)
parser.add_argument("--frames", type=int, default=300)
options = parser.parse_args()

tracker = followspot.create()
frames = iter(open_source(options.camera))  # always gives the newest frame

first = next(frames)
tracker.init(
    followspot.Frame(first.pixels, first.timestamp_s), (0.4, 0.35, 0.2, 0.3), "xywh_normalized"
)
for frame in islice(frames, options.frames):
    result = tracker.update(followspot.Frame(frame.pixels, frame.timestamp_s))
    x, y = result.box.center_xy
    print(f"{frame.timestamp_s:6.2f} s  {result.status:8}  centre {x:.0f} {y:.0f}")
