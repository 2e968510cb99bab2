"""The rules of a stream, with no I/O: what to send, what to keep, and which reply answers what."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from followspot_protocol import (
    HEADER_BYTES,
    AddTarget,
    Command,
    CorrectTarget,
    ErrorCode,
    ErrorReply,
    FrameHeader,
    Mode,
    Reply,
    ResultReply,
    SkippedReply,
)

Deliver = Callable[[Reply], None]


@dataclass(eq=False, slots=True)
class _Entry:
    message: bytearray | str
    deliver: Deliver | None
    """None once it is answered."""
    frame: int | None = None
    resend: bool = True


class Ledger:
    """Delivers exactly one reply for each message, in order, over any number of connections.

    Attributes:
        guide: the newest result that a window may be cut by; None while whole frames are needed.
        tracked_frame: the newest that has a result.
        buffered_bytes: the size of the answered frames that are kept for resending.
    """

    def __init__(self, next_frame: int, mode: Mode, buffer_bytes: int, message_bytes: int) -> None:
        self.mode = mode
        self.next_frame = next_frame
        self.guide: ResultReply | None = None
        self.tracked_frame = -1
        self.buffered_bytes = 0
        self._max_buffered_bytes = buffer_bytes
        self._max_message_bytes = message_bytes
        self._stored_frame = self._forgotten_frame = -1
        self._box_frame = next_frame  # the frame that a waiting box will be placed on
        self._unstored: deque[_Entry] = deque()
        self._unanswered: deque[_Entry] = deque()
        # On the present connection:
        self._unsent: deque[_Entry] = deque()
        self._awaited: deque[_Entry] = deque()

    @property
    def unanswered(self) -> int:
        return len(self._unanswered)

    @property
    def can_resend_all(self) -> bool:
        """False while frames that the buffer had no room for are still not stored."""
        return self._forgotten_frame <= self._stored_frame

    def add_frame(self, header: FrameHeader, message: bytearray, deliver: Deliver) -> None:
        """Numbers the frame. `message` starts with room for the header."""
        frame = self.next_frame
        message[:HEADER_BYTES] = header._replace(frame=frame).pack()
        # Later units of a video are decoded from this one, however stale it is.
        resend = self.mode == "lossless" or frame == self._box_frame or header.encoding.is_video
        if self._add(_Entry(message, deliver, frame, resend)):
            self.next_frame += 1

    def add_command(self, command: Command, deliver: Deliver) -> None:
        """The command needs a `request_id`, so that resending it does not repeat it."""
        if isinstance(command, AddTarget | CorrectTarget):
            self._box_frame, self.guide = self.next_frame, None
        self._add(_Entry(command.model_dump_json(), deliver))

    def next_message(self) -> bytearray | str | None:
        if not self._unsent:
            return None
        self._awaited.append(self._unsent.popleft())
        return self._awaited[-1].message

    def receive(self, reply: Reply) -> bool:
        """Whether the reply was news, and not a repeat after a reconnect."""
        entry = self._awaited.popleft()
        if (stored_frame := getattr(reply, "stored_frame", None)) is not None:
            self._stored_frame = max(self._stored_frame, stored_frame)
        deliver, entry.deliver = entry.deliver, None
        if deliver:
            self._unanswered.popleft()
            if entry.frame is not None and entry.resend:
                self._unstored.append(entry)
                self.buffered_bytes += len(entry.message)
            if isinstance(reply, ResultReply):
                self.tracked_frame = reply.frame
                if reply.frame >= self._box_frame:
                    self.guide = None if reply.faults else reply
            deliver(reply)
        self._trim()
        return deliver is not None

    def reconnected(self) -> None:
        """Queues everything that the server may have lost. Stale live frames are skipped."""
        for entry in [entry for entry in self._unanswered if not entry.resend]:
            assert entry.deliver and entry.frame is not None
            self._unanswered.remove(entry)
            entry.deliver(SkippedReply(frame=entry.frame))
        self._unsent = self._unstored + self._unanswered
        self._awaited.clear()

    def _add(self, entry: _Entry) -> bool:
        assert entry.deliver
        if len(entry.message) > self._max_message_bytes:
            message = (
                f"{len(entry.message):,} bytes is past the server's limit of "
                f"{self._max_message_bytes:,} for a message: send JPEG or PNG"
            )
            entry.deliver(ErrorReply(code=ErrorCode.TOO_LARGE, message=message))
            return False
        self._unanswered.append(entry)
        self._unsent.append(entry)
        return True

    def _trim(self) -> None:
        while self._unstored:
            oldest = self._unstored[0]
            assert oldest.frame is not None
            if oldest.frame > self._stored_frame:
                if self.buffered_bytes <= self._max_buffered_bytes:
                    return
                self._forgotten_frame = oldest.frame
            self.buffered_bytes -= len(self._unstored.popleft().message)
