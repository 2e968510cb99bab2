"""A video's access units as they were encoded, which are decoded only if pixels are wanted."""

import threading
from dataclasses import dataclass, field
from typing import Self, cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from followspot_client.errors import BadFrameError
from followspot_client.sources.pictures import upright_pixels
from followspot_protocol import Encoding
from followspot_protocol.annexb import Layout, VideoError, missing_sets, read_unit
from followspot_protocol.video import CODECS, UnitDecoder, orientation

_ENCODINGS = {name: encoding for encoding, name in CODECS.items()}
_MAX_UNITS_BETWEEN_CUTS = 512


@dataclass(eq=False)
class AccessUnit:
    """One picture in Annex B form. A key frame has its parameter sets.

    Attributes:
        is_entry: it is a key frame that is whole at once, and does not build up over later ones.
        is_sound: nothing since the latest key frame is known to be lost or malformed.
        previous: the unit before, for as long as decoding this one may need it.
    """

    chain: "UnitChain"
    number: int
    data: bytes = field(repr=False)
    is_key: bool
    is_entry: bool
    is_sound: bool
    previous: "AccessUnit | None" = field(repr=False)

    def follows(self, other: "AccessUnit | None") -> bool:
        return other is not None and (other.chain, other.number + 1) == (self.chain, self.number)

    def pixels(self) -> np.ndarray:
        return self.chain.decode(self)


class UnitChain:
    """The units of one stream, in order. `name` is for messages."""

    def __init__(self, encoding: Encoding, name: str) -> None:
        self.encoding, self._name = encoding, name
        self._sets: dict[int, bytes] = {}
        self._layout: Layout | None = None
        self._next_count: int | None = None
        self._last: AccessUnit | None = None
        self._next_cut: AccessUnit | None = None
        self._decoding = threading.Lock()
        self._decoder: av.VideoCodecContext | None = None
        self._decoded = -1
        self._reformatter = VideoReformatter()

    def note_sets(self, data: bytes) -> None:
        """Those that came apart from the stream."""
        unit = read_unit(self.encoding, data)
        self._sets, self._layout = unit.parameter_sets, unit.layout

    def add(self, data: bytes) -> AccessUnit:
        last, is_key, is_entry, is_sound = self._last, False, False, False
        try:
            unit = read_unit(self.encoding, data)
            self._sets, self._layout = self._sets | unit.parameter_sets, unit.layout or self._layout
            count, next_count = (self._layout and unit.counts(self._layout)) or (None, None)
            is_next, self._next_count = count == self._next_count, next_count
            is_key, is_entry = unit.is_key, unit.is_key and unit.is_intra
            is_sound = unit.pictures == 1 and (is_entry or bool(is_next and last and last.is_sound))
            data = missing_sets(unit, self._sets) + data if is_key else data
        except VideoError:
            pass  # whoever decodes it says what is wrong
        number = last.number + 1 if last else 0
        previous = None if is_entry else last
        self._last = AccessUnit(self, number, data, is_key, is_entry, is_sound, previous)
        # A key frame that builds up gradually is whole by the next, so the cut comes one late.
        cut = self._next_cut
        if is_key or not cut or number - cut.number >= _MAX_UNITS_BETWEEN_CUTS:
            if cut:
                cut.previous = None
            self._next_cut = self._last
        return self._last

    def decode(self, unit: AccessUnit) -> np.ndarray:
        """Goes on from the last unit that was decoded, or else from a key frame."""
        with self._decoding:
            needed = [unit]
            while needed[-1].number != self._decoded + 1 and (previous := needed[-1].previous):
                needed.append(previous)
            if not self._decoder or needed[-1].number != self._decoded + 1:
                codec = av.CodecContext.create(CODECS[self.encoding], "r")
                self._decoder = cast(av.VideoCodecContext, codec)
            frames = []
            for one in reversed(needed):
                frames = _frames_of(self._decoder, one)
            self._decoded = unit.number
            if not frames:
                raise BadFrameError(f"{self._name} sent a frame that cannot be decoded")
            return upright_pixels(frames[0], self._reformatter, self._name)


def _frames_of(decoder: av.VideoCodecContext, unit: AccessUnit) -> list[av.VideoFrame]:
    packet = av.Packet(len(unit.data))  # with the padding that FFmpeg may read
    packet.update(unit.data)
    packet.pts = unit.number
    try:
        return [frame for frame in decoder.decode(packet) if frame.pts == unit.number]
    except av.FFmpegError:
        return []


class Tap:
    """Turns a container's packets into access units."""

    def __init__(self, stream: av.VideoStream, chain: UnitChain) -> None:
        self._chain = chain
        name = f"{CODECS[chain.encoding]}_mp4toannexb"
        self._filter = av.BitStreamFilterContext(name, stream)
        extradata = stream.codec_context.extradata or b""
        if extradata.startswith((b"\0\0\1", b"\0\0\0\1")):  # the filter inserts those of an MP4
            chain.note_sets(extradata)

    @classmethod
    def of(cls, stream: av.VideoStream, name: str) -> Self | None:
        """None if the stream's frames cannot be answered one by one."""
        encoding = _ENCODINGS.get(stream.codec_context.name)
        if encoding is None or stream.codec_context.reorder_depth:
            return None
        try:
            return cls(stream, UnitChain(encoding, name))
        except (av.FFmpegError, VideoError):
            return None

    def take(self, packet: av.Packet) -> AccessUnit:
        """This empties the packet."""
        try:
            data = b"".join(map(bytes, self._filter.filter(packet)))
        except av.FFmpegError:
            data = b""
        return self._chain.add(data)


def stands_alone(unit: AccessUnit, frame: av.VideoFrame) -> bool:
    """Whether the server gets this picture from a key frame alone.

    A container may turn, crop or recolour a picture in ways that the unit does not tell.
    """
    try:
        bare = UnitDecoder(unit.chain.encoding).decode(unit.data)
    except VideoError:
        return False
    return bare is not None and unit.is_sound and _looks(bare) == _looks(frame)


def _looks(frame: av.VideoFrame) -> tuple[object, ...]:
    colours = frame.format.name, frame.colorspace, frame.color_range
    return frame.width, frame.height, *colours, orientation(frame)
