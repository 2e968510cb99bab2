"""A camera attached to this machine."""

from collections.abc import Generator

import cv2

from followspot_client.errors import SourceError
from followspot_client.sources.base import SourceFrame
from followspot_client.sources.live import LiveSource

_MJPEG = cv2.VideoWriter.fourcc(*"MJPG")


class Webcam(LiveSource):
    def __init__(self, number: int = 0) -> None:
        self.name = f"camera {number}"
        self._number = number

    def connect(self) -> Generator[SourceFrame, None, None]:
        capture = cv2.VideoCapture(self._number)
        try:
            if not capture.isOpened():
                raise SourceError(
                    f"cannot open {self.name}: check that it is plugged in, free and permitted"
                )
            gives_jpegs = _ask_for_jpegs(capture)
            while (image := capture.read()[1]) is not None:
                timestamp_s = max(capture.get(cv2.CAP_PROP_POS_MSEC), 0) / 1000 or None
                if gives_jpegs:
                    yield SourceFrame.of_image(0, timestamp_s, image.tobytes())
                else:
                    yield SourceFrame.of_pixels(0, timestamp_s, image)
        finally:
            capture.release()


def _ask_for_jpegs(capture: cv2.VideoCapture) -> bool:
    """Only OpenCV's Video4Linux backend hands over a camera's JPEGs undecoded."""
    return (
        capture.getBackendName() == "V4L2"
        and capture.set(cv2.CAP_PROP_FOURCC, _MJPEG)
        and capture.get(cv2.CAP_PROP_FOURCC) == _MJPEG
        and capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    )
