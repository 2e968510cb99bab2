"""A caller's frame as the payload of a message."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import cv2
import numpy as np

from followspot_client.errors import BadFrameError
from followspot_client.sources import SourceFrame
from followspot_client.sources.units import AccessUnit
from followspot_client.windows import cut_window
from followspot_protocol import HEADER_BYTES, Encoding, FrameHeader, ResultReply

FrameLike = np.ndarray | bytes | SourceFrame
"""Pixels as OpenCV gives them, an image file's bytes, or a source's frame."""
FrameEncoding = Literal["auto", "raw", "png", "jpeg"]

_JPEG, _PNG, _WEBP = b"\xff\xd8", b"\x89PNG", b"RIFF"
_SENT_AS_THEY_ARE = {"auto": (_JPEG, _PNG, _WEBP), "jpeg": (_JPEG,), "png": (_PNG,), "raw": ()}


def as_source_frame(frame: FrameLike, index: int, timestamp_s: float | None = None) -> SourceFrame:
    if isinstance(frame, SourceFrame):
        return frame if timestamp_s is None else replace(frame, timestamp_s=timestamp_s)
    if isinstance(frame, bytes | bytearray | memoryview):
        return SourceFrame.of_image(index, timestamp_s, bytes(frame))
    if not isinstance(frame, np.ndarray):
        raise BadFrameError(f"a frame is a numpy array or an image's bytes, not {type(frame)}")
    is_picture = frame.ndim >= 2 and frame.shape[2:] in ((), (1,), (3,), (4,)) and frame.size
    if not is_picture or frame.dtype not in (np.uint8, np.uint16):
        raise BadFrameError(
            f"a frame is grey, BGR or BGRA of 8 or 16 bits, not {frame.dtype} {frame.shape}"
        )
    return SourceFrame.of_pixels(index, timestamp_s, frame)


def as_image_file(frame: SourceFrame) -> bytes:
    """Without loss, for a command that carries its frame."""
    if frame.encoded and frame.encoded.startswith(_SENT_AS_THEY_ARE["auto"]):
        return frame.encoded
    return cv2.imencode(".png", frame.pixels)[1].tobytes()


@dataclass(frozen=True)
class Packer:
    """Makes messages that start with room for their header, and share no memory with the frame."""

    encoding: FrameEncoding
    jpeg_quality: int
    windows: bool
    server_takes_video: bool = True

    def __post_init__(self) -> None:
        if self.encoding not in get_args(FrameEncoding):
            raise ValueError(f"encoding must be one of {', '.join(get_args(FrameEncoding))}")
        if not 1 <= self.jpeg_quality <= 100:
            raise ValueError("jpeg_quality must be from 1 to 100")

    @property
    def passes_video(self) -> bool:
        return self.server_takes_video and self.encoding == "auto" and not self.windows

    def is_ready(self, frame: SourceFrame) -> bool:
        """Whether the frame's own file can be sent."""
        return (frame.encoded or b"").startswith(_SENT_AS_THEY_ARE[self.encoding])

    def pack(
        self, frame: SourceFrame, number: int, live: bool, guide: ResultReply | None
    ) -> tuple[FrameHeader, bytearray]:
        """With a `guide`, only the window that it asks for is packed."""
        header = FrameHeader(timestamp_s=frame.timestamp_s)
        try:
            cut = guide and cut_window(frame.pixels, guide, number - guide.frame, frame.timestamp_s)
            if not cut and self.is_ready(frame):
                return header, _after_header(frame.encoded or b"")
            pixels, window = cut or (frame.pixels, None)
        except BadFrameError:  # sent all the same, so that its refusal comes in its turn
            return header, _after_header(frame.encoded or b"")
        encoding = self.encoding
        if encoding == "auto":
            encoding = "jpeg" if live or (frame.encoded or b"").startswith(_JPEG) else "raw"
        header = header._replace(window=window)
        if encoding != "raw":
            return header, _after_header(self._compress(pixels, encoding, bool(window)).data)
        height, width, channels = np.atleast_3d(pixels).shape
        raw = Encoding.of_raw(channels, pixels.itemsize)
        header = header._replace(encoding=raw, size_wh=(width, height))
        return header, _after_header(np.ascontiguousarray(pixels).data)

    def _compress(self, pixels: np.ndarray, encoding: FrameEncoding, small: bool) -> np.ndarray:
        if encoding == "jpeg" and pixels.dtype == np.uint8:  # JPEG cannot hold 16 bits
            # Fitted Huffman tables take a second pass, which only a small picture repays.
            options = cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality, cv2.IMWRITE_JPEG_OPTIMIZE, small
            return cv2.imencode(".jpg", pixels, tuple(map(int, options)))[1]
        return cv2.imencode(".png", pixels)[1]


def pack_unit(unit: AccessUnit, timestamp_s: float | None) -> tuple[FrameHeader, bytearray]:
    return FrameHeader(None, timestamp_s, unit.chain.encoding), _after_header(unit.data)


def _after_header(payload: bytes | memoryview) -> bytearray:
    message = bytearray(HEADER_BYTES)
    message += payload
    return message
