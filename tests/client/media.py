"""Files for the sources to read, and the library's own answer to compare with."""

import subprocess
from fractions import Fraction

import av
import cv2

import followspot
from tests.programs import find_program, on_its_own_thread

BOX = (60, 80, 40, 48)
BOX_TEXT = "60,80,40,48"


@on_its_own_thread
def write_video(
    path, frames, codec="libx264", pixel_format="yuv420p", encoder_options=None, **container_options
):
    layout = "bgr24" if frames[0].ndim == 3 else "gray16le"
    with av.open(str(path), "w", options=container_options) as container:
        options = {"preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(
            codec, Fraction(30), options=options | (encoder_options or {})
        )
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pixel_format
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, layout)))
        container.mux(stream.encode(None))
    return path


def write_camera_video(path, frames, codec="libx264", **options):
    """As a camera encodes: no B-frames, and a key frame every `g` frames."""
    steady = {"x265-params": "log-level=none"} if codec == "libx265" else {"sc_threshold": "0"}
    options = {"preset": "veryfast", "tune": "zerolatency", "g": "8"} | steady | options
    return write_video(path, frames, codec, encoder_options=options)


def ffmpeg(*arguments):
    """Runs the program, and gives its output."""
    command = [find_program("ffmpeg"), "-v", "error", "-nostdin", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def zero_packets(path, numbers):
    """Wipes these video packets, counted as stored."""
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packets = [(packet.pos, bytes(packet)) for packet in container.demux(video=0)]
    for number in numbers:
        position, content = packets[number]
        start = data.index(content, position)
        data[start : start + len(content)] = bytes(len(content))
    path.write_bytes(data)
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
