"""A video with the boxes drawn and the source's sound, as H.264 that a browser plays."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc, VideoReformatter

from followspot_cli.drawing import Overlay
from followspot_cli.engines import Tracked
from followspot_cli.soundtrack import Soundtrack, soundtracks
from followspot_client.images import to_display
from followspot_client.sources import Display, RemoteVideo, Source, VideoFile

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv")

_TIME_BASE = Fraction(1, 90_000)
_MAX_WAITING_FRAMES = 8
_BT709 = 1  # FFmpeg's code for its matrix, its primaries and its transfer curve alike
_BT2020_MATRIX = 9
_UNSTATED = (0, 2, 3)  # reserved or unspecified, for primaries and transfer curves alike
# The signal for the white of graphics in HDR (ITU-R BT.2408). A full one would dazzle.
_GRAPHICS_WHITE: dict[int, float] = {ColorTrc.SMPTE2084: 0.58, ColorTrc.ARIB_STD_B67: 0.75}


class Rendering:
    """Encodes in a thread of its own, which Ctrl-C cannot stop in the middle of a frame."""

    def __init__(self, path: Path, source: Source) -> None:
        self._source = source
        self._fps = Fraction(source.fps or 30).limit_denominator(1001)
        options = {} if path.suffix.lower() == ".mkv" else {"movflags": "+faststart"}
        self._container = av.open(str(path.absolute()), "w", options=options)
        self._stream = self._container.add_stream(
            "libx264", self._fps, options={"preset": "veryfast", "crf": "20"}
        )
        self._overlay, self._reformatter = Overlay(), VideoReformatter()
        self._encoder = ThreadPoolExecutor(1)
        self._waiting: deque[Future[None]] = deque()
        self._first_s: float | None = None
        self._last_pts = -1
        self._matrix = Colorspace.ITU709
        self._soundtracks: list[Soundtrack] = []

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
        canvas, display = to_display(tracked.source.pixels), tracked.source.display
        self._overlay.draw(canvas, tracked.targets, _GRAPHICS_WHITE.get(display.transfer, 1.0))
        # Browsers need 4:2:0, which needs even sides.
        rows, columns = canvas.shape[:2]
        canvas = cv2.copyMakeBorder(canvas, 0, rows % 2, 0, columns % 2, cv2.BORDER_REPLICATE)
        time_s = tracked.source.timestamp_s
        time_s = float(tracked.source.index / self._fps) if time_s is None else time_s
        if self._first_s is None:
            self._first_s = time_s
            self._configure(canvas.shape[1], canvas.shape[0], display)
            if isinstance(self._source, VideoFile | RemoteVideo):  # a pipe cannot be read again
                self._soundtracks = soundtracks(self._source, time_s, self._container)
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(np.asarray(canvas, np.uint8), "bgr24"),
            self._stream.codec_context.width,
            self._stream.codec_context.height,
            "yuv420p",
            dst_colorspace=self._matrix,
        )
        self._last_pts = max(round((time_s - self._first_s) / _TIME_BASE), self._last_pts + 1)
        frame.pts, frame.time_base = self._last_pts, _TIME_BASE
        self._container.mux(self._stream.encode(frame))
        for soundtrack in self._soundtracks:
            soundtrack.write_until(float(self._last_pts * _TIME_BASE + 1 / self._fps))

    def _configure(self, width: int, height: int, display: Display) -> None:
        """The pixels keep the source's shape and colours, so they get its tags."""
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.time_base = _TIME_BASE
        codec.sample_aspect_ratio = display.pixel_aspect
        codec.color_primaries = _BT709 if display.primaries in _UNSTATED else display.primaries
        codec.color_trc = _BT709 if display.transfer in _UNSTATED else display.transfer
        codec.colorspace = _BT709
        if display.primaries == ColorPrimaries.BT2020:
            codec.colorspace, self._matrix = _BT2020_MATRIX, Colorspace.BT2020

    def _finish(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))
            for soundtrack in self._soundtracks:
                soundtrack.close()
