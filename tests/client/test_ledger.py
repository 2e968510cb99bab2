from collections import deque

from hypothesis import given, settings
from hypothesis import strategies as st

from followspot_client.ledger import Ledger
from followspot_protocol import (
    HEADER_BYTES,
    CorrectTarget,
    ErrorCode,
    ErrorReply,
    FrameHeader,
    Region,
    ResultReply,
    SkippedReply,
    Timing,
    parse_command,
    split_frame,
)

FRAME_BYTES = 100


def result(frame, stored_frame=None):
    region, timing = Region(x=0, y=0, w=9, h=9, scale=1), Timing(queue=0, decode=0, track=0)
    fields = {"targets": [], "size": (9, 9), "region": region, "timing_ms": timing}
    return ResultReply(frame=frame, stored_frame=stored_frame, **fields)


def ledger_with(count, replies, mode="lossless", buffer_bytes=10**6):
    ledger = Ledger(0, mode, buffer_bytes, message_bytes=1000)
    for _ in range(count):
        ledger.add_frame(FrameHeader(), bytearray(FRAME_BYTES), replies.append)
    return ledger


def sent_numbers(ledger):
    return [split_frame(message)[0].frame for message in iter(ledger.next_message, None)]


class ModelServer:
    """Applies each frame and command once, and loses what it has not stored when it crashes."""

    def __init__(self):
        self.applied, self.stored = [], []

    def answer(self, message):
        if isinstance(message, str):
            name = parse_command(message).request_id
        else:
            name = split_frame(message)[0].frame
        if name not in self.applied:
            self.applied.append(name)
        if isinstance(name, str):
            self.stored = list(self.applied)
        stored_frame = max((item for item in self.stored if isinstance(item, int)), default=None)
        if isinstance(name, str):  # the ledger treats every answer to a command alike
            fields = {"code": ErrorCode.INTERNAL, "message": "", "stored_frame": stored_frame}
            return ErrorReply(request_id=name, **fields)
        return result(name, stored_frame)


STEPS = ["frame"] * 3 + ["send", "read"] * 3 + ["command", "store", "drop", "crash"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(STEPS), min_size=20, max_size=80))
def test_whatever_fails_each_message_is_applied_and_answered_once_in_order(steps):
    made, replies, on_the_wire = [], [], deque()
    ledger, server = ledger_with(0, replies), ModelServer()
    for number, step in enumerate([*steps, *["send", "read"] * 80]):
        if step == "frame":
            made.append(ledger.next_frame)
            ledger.add_frame(FrameHeader(), bytearray(HEADER_BYTES), replies.append)
        elif step == "command":
            made.append(f"c{number}")
            ledger.add_command(CorrectTarget(box=(1, 1, 9, 9), request_id=made[-1]), replies.append)
        elif step == "send" and (message := ledger.next_message()):
            on_the_wire.append(server.answer(message))
        elif step == "read" and on_the_wire:
            ledger.receive(on_the_wire.popleft())
        elif step == "store":
            server.stored = list(server.applied)
        elif step in ("drop", "crash"):
            server.applied = list(server.stored) if step == "crash" else server.applied
            on_the_wire.clear()
            ledger.reconnected()
    assert [getattr(reply, "request_id", None) or reply.frame for reply in replies] == made
    assert server.applied == made


def test_only_frames_after_the_stored_one_are_resent():
    ledger = ledger_with(6, [])
    sent_numbers(ledger)
    for frame in range(4):
        ledger.receive(result(frame, stored_frame=min(frame, 1)))
    ledger.reconnected()
    assert sent_numbers(ledger) == [2, 3, 4, 5]


def test_the_buffer_is_bounded_while_nothing_is_stored():
    ledger = ledger_with(50, [], buffer_bytes=3 * FRAME_BYTES)
    for frame in sent_numbers(ledger)[:-1]:
        ledger.receive(result(frame))
        assert ledger.buffered_bytes <= 3 * FRAME_BYTES
    ledger.reconnected()
    assert sent_numbers(ledger) == [46, 47, 48, 49]
    assert not ledger.can_resend_all


def test_live_mode_resends_only_the_frame_that_a_box_belongs_to():
    replies = []
    ledger = ledger_with(4, replies, mode="live")
    sent_numbers(ledger)
    ledger.receive(result(0))
    ledger.receive(result(1))
    ledger.reconnected()
    assert sent_numbers(ledger) == [0]
    assert replies[2:] == [SkippedReply(frame=2), SkippedReply(frame=3)]


def test_no_window_is_cut_by_a_result_from_before_a_correction():
    ledger = ledger_with(2, [])
    sent_numbers(ledger)
    ledger.receive(result(0))
    assert ledger.guide.frame == 0
    ledger.add_command(CorrectTarget(box=(1, 1, 9, 9), request_id="c"), print)
    ledger.receive(result(1))
    assert ledger.guide is None
