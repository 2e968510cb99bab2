"""What every source gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Self

import numpy as np

from followspot_client.errors import BadFrameError
from followspot_client.images import decode_image

if TYPE_CHECKING:
    from followspot_client.sources.units import AccessUnit


class Display(NamedTuple):
    """How a player should show the pixels.

    Attributes:
        pixel_aspect: an upright pixel's width over its height.
        primaries, transfer: the colours' codes in ITU-T H.273, where 2 means unspecified.
    """

    pixel_aspect: Fraction = Fraction(1)
    primaries: int = 2
    transfer: int = 2


_PLAIN = Display()


@dataclass(eq=False)
class SourceFrame:
    """One picture of a source.

    Attributes:
        index: its place in the source, from 0. There are gaps where a camera was not read,
            and where a video is damaged.
        timestamp_s: when it was captured, or None where the source does not say.
        decode: makes the pixels. It is called at most once, and only if they are wanted.
        encoded: the image file that the source gave, which can be sent on as it is.
        unit: its piece of an H.264 or H.265 video, which can be sent on after those before it.
    """

    index: int
    timestamp_s: float | None
    decode: Callable[[], np.ndarray] = field(repr=False)
    encoded: bytes | None = field(default=None, repr=False)
    display: Display = field(default=_PLAIN, repr=False)
    unit: "AccessUnit | None" = field(default=None, repr=False)
    _pixels: np.ndarray | None = field(default=None, init=False, repr=False)

    @classmethod
    def of_pixels(
        cls, index: int, timestamp_s: float | None, pixels: np.ndarray, display: Display = _PLAIN
    ) -> Self:
        return cls(index, timestamp_s, lambda: pixels, display=display)

    @classmethod
    def of_image(
        cls, index: int, timestamp_s: float | None, encoded: bytes, name: str = "the frame"
    ) -> Self:
        return cls(index, timestamp_s, partial(decode_image, encoded, name), encoded)

    @classmethod
    def of_error(cls, index: int, error: BadFrameError) -> Self:
        def refuse() -> NoReturn:
            raise error

        return cls(index, None, refuse)

    @property
    def pixels(self) -> np.ndarray:
        """The upright picture as OpenCV would give it. Raises `BadFrameError` if there is none."""
        if self._pixels is None:
            self._pixels = self.decode()
        return self._pixels


class Source(ABC):
    """Frames to iterate over. Whatever the iterator opens is closed with it.

    Attributes:
        name: for messages; never holds a password.
        live: whether frames come at their own pace, so that late ones are better left out.
        fps: the nominal frame rate, where the source states one.
        frame_count: how many frames to expect, where that is known. It may be an estimate.
        may_have_units: whether `unbroken_frames` can give more than `frames`.
    """

    name: str
    live: bool = False
    fps: float | None = None
    frame_count: int | None = None
    may_have_units: bool = False

    def __iter__(self) -> Iterator[SourceFrame]:
        return self.frames()

    @abstractmethod
    def frames(self) -> Iterator[SourceFrame]:
        """A new pass over the source."""

    def unbroken_frames(self) -> Iterator[SourceFrame]:
        """As `frames`, but a camera leaves out no unit that later ones are decoded from."""
        return self.frames()

    def frames_from(self, first: int) -> Iterator[SourceFrame | None]:
        """The frames from `first` on. None stands for one that is passed on the way there."""
        return (frame if frame.index >= first else None for frame in self.frames())
