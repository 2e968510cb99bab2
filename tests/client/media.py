"""Files for the sources to read, and the library's own answer to compare with."""

from fractions import Fraction

import av
import cv2

import followspot

BOX = (60, 80, 40, 48)
BOX_TEXT = "60,80,40,48"


def write_video(path, frames, codec="libx264", pixel_format="yuv420p", **container_options):
    layout = "bgr24" if frames[0].ndim == 3 else "gray16le"
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, Fraction(30), options={"preset": "veryfast"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pixel_format
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, layout)))
        container.mux(stream.encode(None))
    return path


def encoded(frame, suffix=".jpg"):
    return cv2.imencode(suffix, frame)[1].tobytes()


def write_folder(folder, frames, suffix=".png"):
    folder.mkdir()
    for index, frame in enumerate(frames):
        (folder / f"{index}{suffix}").write_bytes(encoded(frame, suffix))
    return folder


def read_with_opencv(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


def library_boxes(frames, box=BOX, **arguments):
    tracker = followspot.create(**arguments)
    return [tracker.init(frames[0], box).box, *(tracker.update(frame).box for frame in frames[1:])]


def overlap(box, other):
    return followspot.Box(*box).iou(followspot.Box(*other))
