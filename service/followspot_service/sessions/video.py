"""A session's H.264 or H.265 stream: which units can be decoded, and their pictures.

Taking a unit in does not decode it. That waits until a picture is wanted, so frames that live mode
skips cost nothing if a key frame follows them.
"""

from collections.abc import Callable
from time import perf_counter

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from followspot import FrameError
from followspot_protocol import Encoding, ErrorCode, ProtocolError
from followspot_protocol.annexb import Layout, Unit, VideoError, missing_sets, read_unit
from followspot_protocol.video import UnitDecoder, upright_pixels
from followspot_service.decoding.images import check_size
from followspot_service.sessions.history import Group
from followspot_service.sessions.steps import Keep, Steps

MAX_GROUP_BYTES, MAX_GROUP_UNITS = 16 * 2**20, 1024

_COPIES_OF_A_GROUP = 2
"""Here, and in a checkpoint."""
_MAX_REFERENCES, _SPARE_PICTURES = 16, 3


class NeedsKeyFrame(ProtocolError):
    def __init__(self, cause: str) -> None:
        message = f"{cause}: tracking goes on at the video's next key frame"
        super().__init__(ErrorCode.NEEDS_KEY_FRAME, message)


def decoder_bytes(layout: Layout) -> int:
    """A picture's motion vectors and block types take up to a byte a pixel."""
    pictures = min(layout.references, _MAX_REFERENCES) + _SPARE_PICTURES
    return pictures * (layout.picture_bytes + layout.size_wh[0] * layout.size_wh[1])


class Player:
    """A decoder, and its place in the stream.

    Attributes:
        spent_s: in all its work so far.
    """

    def __init__(self) -> None:
        self.spent_s = 0.0
        self._decoder: UnitDecoder | None = None
        self._group: Group | None = None
        self._next = 0
        self._reformatter = VideoReformatter()

    @property
    def has_failed(self) -> bool:
        return self._group is not None and self._decoder is None

    def pixels(self, group: Group, number: int) -> Steps[np.ndarray]:
        frame = yield from self.play_to(group, number)
        if frame is None:
            raise NeedsKeyFrame("the picture is still building up")
        started_at = perf_counter()
        try:
            return upright_pixels(frame, self._reformatter)
        except VideoError as error:
            raise FrameError(f"frame {number} cannot be used: {error}") from None
        finally:
            self.spent_s += perf_counter() - started_at

    def play_to(self, group: Group, number: int) -> Steps[av.VideoFrame | None]:
        is_inside = self._group is group and group.first <= self._next <= number + 1
        is_at_start = group.continues and self._next == group.first
        if not (self._decoder and (is_inside or is_at_start)):
            if not group.has_key:
                raise FrameError(f"frame {number} lies too far behind its key frame")
            self._decoder = None  # first, so that two never take memory together
            self._decoder, self._next = UnitDecoder(group.encoding), group.first
        self._group, frame = group, None
        while self._next <= number:
            started_at = perf_counter()
            try:
                frame = self._decoder.decode(group.units[self._next - group.first])
            except VideoError as error:
                self._decoder = None
                raise FrameError(f"frame {self._next} cannot be decoded: {error}") from None
            self.spent_s += perf_counter() - started_at
            self._next += 1
            if self._next <= number:
                yield None
        return frame


class Video:
    """Attributes:
    group: the units since the latest key frame; None while one is awaited.
    encoding, parameter_sets: the latest, for key frames that come without their own.
    """

    def __init__(self) -> None:
        self.group: Group | None = None
        self.player = Player()
        self.encoding = Encoding.H264
        self.parameter_sets: dict[int, bytes] = {}
        self._layout: Layout | None = None
        self._next_count: int | None = None

    @property
    def size_bytes(self) -> int:
        group = self.group
        return decoder_bytes(group.layout) + _COPIES_OF_A_GROUP * group.size_bytes if group else 0

    def interrupt(self) -> None:
        if self.group:
            self.group, self.player = None, Player()

    def read(self, encoding: Encoding, data: bytes) -> Unit:
        """Also takes note of the parameter sets."""
        if encoding is not self.encoding:
            self.interrupt()
            self.encoding, self.parameter_sets, self._layout = encoding, {}, None
        unit = read_unit(encoding, data)
        self.parameter_sets |= unit.parameter_sets
        self._layout = unit.layout or self._layout
        return unit

    def take(
        self,
        number: int,
        encoding: Encoding,
        payload: memoryview,
        max_pixels: int,
        session_bytes: Callable[[], int],
    ) -> Steps[bytes | None]:
        """Adds the unit to `group`. For a key frame, gives the parameter sets that it lacks."""
        try:
            unit = self.read(encoding, bytes(payload))
            if self._layout:
                check_size(self._layout.size_wh, max_pixels)
            if unit.pictures != 1:
                raise VideoError(f"it holds {unit.pictures} pictures, where one belongs")
            return (yield from self._add(number, unit, payload, session_bytes))
        except Exception as error:
            self.interrupt()
            if isinstance(error, VideoError):
                name = "H.264" if encoding is Encoding.H264 else "H.265"
                raise FrameError(f"the frame is no {name} access unit: {error}") from None
            raise

    def _add(
        self, number: int, unit: Unit, payload: memoryview, session_bytes: Callable[[], int]
    ) -> Steps[bytes | None]:
        layout, group = self._layout, None if self.player.has_failed else self.group
        if layout is None:
            raise NeedsKeyFrame("no parameter sets have come")
        count, next_count = unit.counts(layout) or (None, None)
        # A decoder hides a lost H.264 frame without a word, but the count of frames shows it.
        is_next = count == self._next_count or (unit.is_key and unit.is_intra)
        follows = group and is_next and (group.end, group.layout) == (number, layout)
        self._next_count = next_count
        if not unit.is_key:
            if not (group and follows):
                raise NeedsKeyFrame("this frame builds on one that is missing or damaged")
            if group.size_bytes > MAX_GROUP_BYTES or len(group.units) >= MAX_GROUP_UNITS:
                yield from self.player.play_to(group, number - 1)
                group.forget()
            group.add(payload)
            return None
        if group and follows and not unit.is_intra:
            yield from self.player.play_to(group, number - 1)
        if not self.group or self.group.layout != layout:
            self.interrupt()
            yield Keep(session_bytes() + decoder_bytes(layout))
        elif not follows:
            self.player = Player()
        sets = missing_sets(unit, self.parameter_sets)
        self.group = Group(self.encoding, layout, number, continues=bool(follows))
        self.group.add(memoryview(sets + payload) if sets else payload)
        return sets
