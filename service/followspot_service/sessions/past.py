"""The past frame that a command names, and those that have followed it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from followspot import Frame, FrameError
from followspot.multi.settings import MAX_AGE_FRAMES
from followspot_protocol import ErrorCode, ProtocolError, parse_reply, split_frame
from followspot_service.decoding.images import WORST_BYTES_A_PIXEL
from followspot_service.sessions.history import PastFrame
from followspot_service.sessions.joint import Joint
from followspot_service.sessions.session import Session
from followspot_service.sessions.steps import Borrow, Steps
from followspot_service.sessions.video import NeedsKeyFrame, Player

UNDECODABLE = FrameError, NeedsKeyFrame


def unavailable(message: str) -> ProtocolError:
    return ProtocolError(ErrorCode.FRAME_UNAVAILABLE, message)


def too_old(number: int) -> ProtocolError:
    return unavailable(
        f"frame {number} lies too far back: joint tracking reaches {MAX_AGE_FRAMES} tracked "
        "frames back, and not before its first"
    )


def named_frame(session: Session, number: int, image: bytes | None) -> PastFrame | None:
    """The caller's own image of it, or else the one that is held."""
    held = session.history.find(number)
    if image is None:
        return held
    header, payload = split_frame(image)
    if held:
        tick = held.tick
    elif later := session.history.tracked_after(number):
        tick = later[0].tick - (later[0].number - number)
    else:
        tick = session.tick - max(session.next_frame - 1 - number, 0)
    if header.timestamp_s is None and number in session.replies:
        reply = parse_reply(session.replies[number].text)
        header = header._replace(timestamp_s=getattr(reply, "timestamp_s", None))
    return PastFrame(number, max(tick, 0), header, payload, tracked=True)


def decode_whole(session: Session, joint: Joint, past: PastFrame | None) -> Steps[Frame | None]:
    """None if it is not held, or cannot be decoded any more."""
    if past is None:
        return None
    if past.group:
        if past.number <= joint.played_to:
            joint.player = Player()
        joint.played_to = past.number
    try:
        _, (frame,), _ = yield from session.decode_for([joint], past, joint.player)
    except UNDECODABLE:
        if past is not session.history.find(past.number):  # the caller's image
            raise
        return None
    return frame


@dataclass
class Replay:
    """What a joint session's tracks need, to be changed on a past frame.

    Attributes:
        frame: None if it is not to be had.
        later: for each frame that the tracks have seen since, the same.
    """

    session: Session
    joint: Joint
    frame: Frame | None
    later: list[PastFrame | None]
    borrowed_bytes: int = 0

    @classmethod
    def of(cls, session: Session, number: int, image: bytes | None) -> Steps[Self]:
        joint = session.joint
        assert joint is not None
        frames_ago = joint.frames_since(number)
        if frames_ago is None:
            raise too_old(number)
        frame = yield from decode_whole(session, joint, named_frame(session, number, image))
        numbers = joint.numbers[len(joint.numbers) - frames_ago :]
        replay = cls(session, joint, frame, list(map(session.history.find, numbers)))
        if any(replay.later) and session.size_wh:
            replay.borrowed_bytes = WORST_BYTES_A_PIXEL * math.prod(session.size_wh)
            replay.borrowed_bytes += session.video.size_bytes
            yield Borrow(2 * replay.borrowed_bytes)  # the named frame and the last are held too
        return replay

    @property
    def frames_ago(self) -> int:
        return len(self.later)

    @property
    def is_complete(self) -> bool:
        return self.frame is not None and all(self.later)

    def since(self) -> Iterator[Frame | None]:
        """Decodes each as it is asked for, which for most detections is never."""
        for past in self.later:
            yield self._decode_at_once(past)

    def _decode_at_once(self, past: PastFrame | None) -> Frame | None:
        """The tracks cannot pause, so a frame that needs more than was borrowed is left out."""
        steps = decode_whole(self.session, self.joint, past)
        try:
            while not (need := next(steps)) or need.size_bytes <= self.borrowed_bytes:
                pass
        except StopIteration as done:
            return done.value
        return None
