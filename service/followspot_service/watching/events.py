"""What watchers are told, in a form that can travel between replicas."""

import json
from enum import IntEnum
from typing import NamedTuple, Self

from followspot_protocol import split_frame
from followspot_service.sessions.reports import Taken


class Kind(IntEnum):
    FRAME = 0
    """It has no picture, or one that stands alone."""
    KEY = 1
    DELTA = 2
    """A video's frame that needs the one before."""
    CHANGE = 3
    BREAK = 4
    """Events up to its frame may be missing."""


class Event(NamedTuple):
    """Attributes:
    text: the result or the ack, if there is one.
    numbered: its sender chose the frame's number, so the same number is the same frame.
    picture: a binary message, with the frame's number in its header.
    """

    kind: Kind
    frame: int = -1
    text: str = ""
    numbered: bool = False
    picture: bytes = b""

    @classmethod
    def of_frame(cls, taken: Taken, message: memoryview, with_stills: bool) -> Self:
        if not taken.is_picture:
            return cls(Kind.FRAME, taken.frame)
        header, payload = split_frame(message)
        kind, picture = Kind.FRAME, b""
        if header.encoding.is_video:
            kind = Kind.DELTA if taken.key_sets is None else Kind.KEY
        # A video is kept even unwatched, so that a newcomer need not wait for a key frame.
        if with_stills or header.encoding.is_video:
            pieces = header._replace(frame=taken.frame).pack(), taken.key_sets or b"", payload
            picture = b"".join(pieces)
        text = taken.text if taken.outcome == "tracked" else ""
        return cls(kind, taken.frame, text, header.frame is not None, picture)


class Place(NamedTuple):
    """How far a reader has come in the feed of that name."""

    feed: str
    position: int


class Question(NamedTuple):
    """A reader with no `place` starts at the present."""

    place: Place | None
    pictures: bool

    def pack(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def unpack(cls, message: bytes) -> Self:
        place, pictures = json.loads(message)
        return cls(place and Place(*place), pictures)


class News(NamedTuple):
    events: list[Event]
    place: Place

    def pack(self) -> bytes:
        rows = [(*event[:-1], len(event.picture)) for event in self.events]
        head = json.dumps((rows, self.place)).encode()
        return b"".join((head, b"\n", *(event.picture for event in self.events)))

    @classmethod
    def unpack(cls, message: bytes) -> Self:
        end = message.index(b"\n") + 1
        rows, place = json.loads(message[:end])
        events = [
            Event(Kind(kind), frame, text, numbered, message[end : (end := end + size)])
            for kind, frame, text, numbered, size in rows
        ]
        return cls(events, Place(*place))
