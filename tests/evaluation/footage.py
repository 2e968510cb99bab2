"""Generated clips on disk."""

import cv2
import numpy as np

from tests.client import media
from tests.scenes import moving_target

FRAMES, BOXES = moving_target(12, (160, 120), start=(30, 40, 32, 32), step_xy=(3, 1))
TRUTH = np.array(BOXES, float)


def write_boxes(path, boxes=TRUTH, origin=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.add(boxes, (origin, origin, 0, 0)), "%g", ",")
    return path


def write_images(folder, frames=FRAMES, pattern="{:04d}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, 1):
        (folder / pattern.format(number)).write_bytes(cv2.imencode(".png", frame)[1])
    return folder


def write_numbered_images(folder, count, first=1):
    """Each image spells its own number: see `numbers_of`."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(first, first + count):
        image = np.full((2, 2, 3), (*divmod(number, 256), 0), np.uint8)
        cv2.imwrite(str(folder / f"{number:06d}.png"), image)


def numbers_of(clip):
    """The numbers of the images that go with the clip's first and last boxes."""
    frames = list(clip.frames())
    pixels = [frames[index].pixels[0, 0].tolist() for index in (0, len(clip.truth_xywh) - 1)]
    return tuple(256 * high + low for high, low, _ in pixels)


def write_video(path, frames=FRAMES):
    """Lossless, so that it gives the same boxes as the frames themselves."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return media.write_video(path, frames, "ffv1", "bgr0")


def write_pair(folder, name="clip", frames=FRAMES, boxes=TRUTH):
    write_boxes(folder / f"{name}.txt", boxes)
    return write_video(folder / f"{name}.avi", frames)
