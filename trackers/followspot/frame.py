"""A frame as callers hand it over."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import cast

import numpy as np

from followspot.errors import FrameError

MAX_SIDE_PX = 32_000  # OpenCV's warps hold coordinates in 16 bits
_MAX_TIMESTAMP_S = 1e15


class DeferredPixels(ABC):
    """Stands in for a frame's array, to be decoded on demand. `Picture` uses nothing else."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        """Rows, columns and perhaps channels, each forwards."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Pixels with their capture time and, for a window, their place in the full picture.

    Attributes:
        pixels: grey, BGR or BGRA, uint8 or uint16. Never changed.
        timestamp_s: capture time in seconds, on any clock.
        origin_xy: where the window's top-left corner lies, in pixels of the full picture.
        scale: window pixels for each pixel of the full picture; 0.5 is half resolution.
        full_size_wh: the full picture's size. A window or a reduced frame must give it.
        skipped_before: frames left out just before this one, for streams without timestamps.
    """

    pixels: np.ndarray
    timestamp_s: float | None = None
    origin_xy: tuple[float, float] = (0.0, 0.0)
    scale: float = 1.0
    full_size_wh: tuple[int, int] | None = None
    skipped_before: int = 0

    def __post_init__(self) -> None:
        _check_pixels(self.pixels)
        if self.timestamp_s is not None:
            _check_timestamp(self.timestamp_s)
        if not _within(self.skipped_before, 0, 1e9):
            raise FrameError("skipped_before must be a count of frames")
        if not _within(self.scale, 1 / 1024, 16):
            raise FrameError("scale must be between 1/1024 and 16")
        if not _pair_within(self.origin_xy, -MAX_SIDE_PX, MAX_SIDE_PX):
            raise FrameError(f"origin_xy must be two numbers within ±{MAX_SIDE_PX}")
        if self.full_size_wh is None:
            if self.scale != 1 or any(self.origin_xy):
                raise FrameError("a window or a reduced frame needs full_size_wh")
        elif not _pair_within(self.full_size_wh, 1, MAX_SIDE_PX):
            raise FrameError(f"full_size_wh must be two numbers from 1 to {MAX_SIDE_PX}")

    @property
    def size_wh(self) -> tuple[int, int]:
        """The full picture's size."""
        width, height = self.full_size_wh or self.pixels.shape[1::-1]
        return int(width), int(height)


def _within(number: object, low: float, high: float) -> bool:
    return isinstance(number, (int, float, Real)) and low <= cast(float, number) <= high


def _pair_within(pair: object, low: float, high: float) -> bool:
    return (
        isinstance(pair, tuple | list | np.ndarray)
        and len(pair) == 2
        and all(_within(number, low, high) for number in pair)
    )


def _check_timestamp(timestamp_s: float) -> None:
    if _within(timestamp_s, -_MAX_TIMESTAMP_S, _MAX_TIMESTAMP_S):
        return
    # Each range holds the years 2001 to 2286, counted from 1970.
    for unit, per_second in (("microseconds", 1e6), ("nanoseconds", 1e9)):
        if _within(timestamp_s, 1e9 * per_second, 1e10 * per_second):
            raise FrameError(
                f"timestamp_s is in seconds, and {float(timestamp_s):.3g} looks like {unit}: "
                f"divide it by {per_second:,.0f}"
            )
    raise FrameError(f"timestamp_s must be a finite number of seconds within ±{_MAX_TIMESTAMP_S:g}")


def _check_pixels(pixels: object) -> None:
    if not isinstance(pixels, np.ndarray | DeferredPixels):
        hint = "; the image or video was probably not read" if pixels is None else ""
        raise FrameError(f"a frame is a numpy array, not {type(pixels).__name__}{hint}")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise FrameError(f"a frame holds uint8 or uint16 pixels, not {pixels.dtype}")
    if len(pixels.shape) < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise FrameError(f"a frame is grey, BGR or BGRA with rows first, not shape {pixels.shape}")
    if 0 in pixels.shape:
        raise FrameError("the frame is empty")
    if max(pixels.shape) > MAX_SIDE_PX:
        raise FrameError(f"a frame's sides are limited to {MAX_SIDE_PX} pixels")
