"""A video with the boxes drawn, as H.264 that a browser plays."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from followspot_cli.drawing import Overlay
from followspot_cli.engines import Tracked
from followspot_client.images import to_display

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv")

_TIME_BASE = Fraction(1, 90_000)
_MAX_WAITING_FRAMES = 8
_BT709 = 1  # FFmpeg's code for its matrix, its primaries and its transfer curve alike


class Rendering:
    """Encodes in a thread of its own, which Ctrl-C cannot stop in the middle of a frame."""

    def __init__(self, path: Path, fps: float | None) -> None:
        self._fps = Fraction(fps or 30).limit_denominator(1001)
        self._container = av.open(str(path.absolute()), "w", options={"movflags": "+faststart"})
        self._stream = self._container.add_stream(
            "libx264", self._fps, options={"preset": "veryfast", "crf": "20"}
        )
        self._overlay, self._reformatter = Overlay(), VideoReformatter()
        self._encoder = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()
        self._first_s: float | None = None
        self._last_pts = -1

    def write(self, tracked: Tracked) -> None:
        self._waiting.append(self._encoder.submit(self._encode, tracked))
        if len(self._waiting) > _MAX_WAITING_FRAMES:
            self._waiting.popleft().result()

    def close(self) -> None:
        self._waiting.append(self._encoder.submit(self._finish))
        self._encoder.shutdown()
        for work in self._waiting:
            work.result()

    def _encode(self, tracked: Tracked) -> None:
        canvas = to_display(tracked.source.pixels)
        self._overlay.draw(canvas, tracked.targets)
        # Browsers need 4:2:0, which needs even sides.
        rows, columns = canvas.shape[:2]
        canvas = cv2.copyMakeBorder(canvas, 0, rows % 2, 0, columns % 2, cv2.BORDER_REPLICATE)
        time_s = tracked.source.timestamp_s
        time_s = float(tracked.source.index / self._fps) if time_s is None else time_s
        if self._first_s is None:
            self._first_s = time_s
            self._configure(canvas.shape[1], canvas.shape[0])
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(np.asarray(canvas, np.uint8), "bgr24"),
            self._stream.width,
            self._stream.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
        )
        self._last_pts = max(round((time_s - self._first_s) / _TIME_BASE), self._last_pts + 1)
        frame.pts, frame.time_base = self._last_pts, _TIME_BASE
        self._container.mux(self._stream.encode(frame))

    def _configure(self, width: int, height: int) -> None:
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.time_base = _TIME_BASE
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709

    def _finish(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))
