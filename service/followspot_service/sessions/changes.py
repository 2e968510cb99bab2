"""Opening a session, and the commands that change its targets.

A change gives a new `Session` and leaves the old one whole, so that one which fails, or which
cannot be stored, has not happened.
"""

from dataclasses import replace
from enum import Enum, auto
from time import perf_counter

from followspot import DEFAULT_TRACKER, BoxError, FrameError, check_box
from followspot_protocol import (
    AckReply,
    AddTarget,
    Change,
    CorrectTarget,
    CreateSession,
    ErrorCode,
    LabelTarget,
    Placement,
    ProtocolError,
    TargetSpec,
    parse_reply,
    split_frame,
)
from followspot_service.sessions.history import PastFrame
from followspot_service.sessions.reports import session_bytes
from followspot_service.sessions.session import Session, Surroundings
from followspot_service.sessions.steps import Keep, Steps
from followspot_service.sessions.target import Mark, Recipe, Target, shows
from followspot_service.sessions.video import NeedsKeyFrame, Player

KEPT_ACKS = 64
_UNDECODABLE = FrameError, NeedsKeyFrame


class _Progress(Enum):
    """How far a target that starts on a past frame has come."""

    CAUGHT_UP = auto()
    JUMPED = auto()
    """It saw the newest frame, but not all before it."""
    BEHIND = auto()


def open_session(
    request: CreateSession, image: memoryview | None, history_bytes: int, around: Surroundings
) -> Steps[Session]:
    recipe = Recipe(request.tracker or DEFAULT_TRACKER, request.seed, request.params)
    weights_sha256 = recipe.build(around.weights).weights_sha256
    session = Session(around, recipe, request.full_decode, weights_sha256)
    session.history.limit(history_bytes)
    check_target_count(len(request.all_targets), around)
    for spec in request.all_targets:
        target = _new_target(session, spec)
        target.mark = Mark(spec.box, spec.box_format)
        check_box(*target.mark)
        session.targets[target.id] = target
        session.next_target += 1
        yield None
    yield Keep(session.size_bytes())
    if image is not None:
        reply = parse_reply((yield from session.take_frame(image, perf_counter())).text)
        faults = [reply] if reply.type == "error" else getattr(reply, "faults", [])
        for fault in faults:
            raise ProtocolError(fault.code, fault.message)
    return session


def apply_change(session: Session, change: Change) -> Steps[tuple[Session, str]]:
    """The session after the change, and the reply to send once that session is stored."""
    changed = replace(session, targets=dict(session.targets), acks=dict(session.acks))
    if isinstance(change, AddTarget):
        check_target_count(len(session.targets) + 1, session.around)
        target = _new_target(session, change)
        growth = session_bytes([target.snapshot_bytes]) - session_bytes([])
        yield Keep(session.size_bytes() + growth)
        changed.next_target += 1
    else:
        target = find_target(session, change.target)
    progress = _Progress.CAUGHT_UP
    if isinstance(change, AddTarget | CorrectTarget):
        target, progress = yield from _place(session, target, change)
    elif isinstance(change, LabelTarget):
        target = replace(target, label=change.label)
    changed.targets[target.id] = target
    if change.type == "remove":
        del changed.targets[target.id]
    state = target.state()
    if progress is _Progress.BEHIND:  # its box is only the last known place
        state = state.model_copy(update={"status": "lost", "score": 0.0})
    ack = AckReply(
        command=change.type,
        target=state,
        caught_up=progress is _Progress.CAUGHT_UP,
        next_frame=session.next_number,
        stored_frame=session.last_frame,
        request_id=change.request_id,
    ).model_dump_json()
    if change.request_id:
        changed.acks = dict([*session.acks.items(), (change.request_id, ack)][-KEPT_ACKS:])
    return changed, ack


def find_target(session: Session, target_id: int) -> Target:
    if target_id not in session.targets:
        known = ", ".join(map(str, session.targets)) or "none"
        raise ProtocolError(ErrorCode.TARGET_NOT_FOUND, f"no such target: the session has {known}")
    return session.targets[target_id]


def check_target_count(count: int, around: Surroundings) -> None:
    if count > (limit := around.limits.max_targets):
        raise ProtocolError(ErrorCode.TOO_MANY_TARGETS, f"a session is limited to {limit} targets")


def _new_target(session: Session, spec: TargetSpec) -> Target:
    name = spec.tracker or session.recipe.tracker
    inherited = session.recipe.params if name == session.recipe.tracker else {}
    recipe = Recipe(
        name,
        session.recipe.seed if spec.seed is None else spec.seed,
        inherited if spec.params is None else spec.params,
    )
    weights = session.around.weights
    tracker, size = recipe.build(weights), recipe.snapshot_bytes(weights)
    return Target(session.next_target, spec.label, recipe, tracker, size)


def _place(session: Session, old: Target, placement: Placement) -> Steps[tuple[Target, _Progress]]:
    mark = Mark(placement.box, placement.box_format)
    coming = session.next_number
    number = coming if placement.frame is None else placement.frame
    if number > coming:
        raise _unavailable(f"frame {number} has not come: next is {coming}")
    if number in (session.next_frame, coming) and placement.image is None:
        check_box(*mark, session.size_wh)
        # Between the two lie frames that a failed server answered, and that may be sent again.
        mark_frame = number if number < coming else None
        waiting = replace(old, mark=mark, mark_refused=False, mark_frame=mark_frame)
        return waiting, _Progress.CAUGHT_UP
    check_box(*mark)
    tracker = old.recipe.build(session.around.weights)
    target = Target(old.id, old.label, old.recipe, tracker, old.snapshot_bytes)
    later = session.history.tracked_after(number)
    past = _marked_frame(session, number, placement.image, later)
    player = Player()
    try:
        size_wh, (frame,), _ = yield from session.decode_for([target], past, player)
    except _UNDECODABLE:
        if past.group:
            raise _unavailable(f"frame {number} cannot be decoded: send its image") from None
        raise
    check_box(*mark, size_wh)
    try:
        mark.check_on(frame)
    except BoxError:
        raise _unavailable(f"only a window of frame {number} is held: send its image") from None
    target.start(frame, past.tick, mark, corrects=old.tracker)
    del frame
    missed = behind = number + 1 < session.history.complete_from
    for past in later:
        yield None
        behind = not (yield from _follow_past(session, target, past, player))
        missed |= behind
    jumped = _Progress.JUMPED if missed else _Progress.CAUGHT_UP
    return target, _Progress.BEHIND if behind else jumped


def _follow_past(session: Session, target: Target, past: PastFrame, player: Player) -> Steps[bool]:
    """Say whether the frame could be used."""
    try:
        _, (frame,), _ = yield from session.decode_for([target], past, player)
    except _UNDECODABLE:  # as for damage in a part that no target needed at the time
        return False
    assert target.result is not None
    if usable := not past.header.window or shows(frame, target.result.box):
        target.follow(frame, past.tick)
    return usable


def _marked_frame(
    session: Session, number: int, image: bytes | None, later: list[PastFrame]
) -> PastFrame:
    held = session.history.find(number)
    if image is None:
        if held is None:
            raise _unavailable(f"frame {number} is not held: send its image with the box")
        return held
    header, payload = split_frame(image)
    if held:
        tick = held.tick
    elif later:
        tick = later[0].tick - (later[0].number - number)
    else:
        tick = session.tick - max(session.next_frame - 1 - number, 0)
    if header.timestamp_s is None and number in session.replies:
        reply = parse_reply(session.replies[number].text)
        header = header._replace(timestamp_s=getattr(reply, "timestamp_s", None))
    return PastFrame(number, max(tick, 0), header, payload, tracked=True)


def _unavailable(message: str) -> ProtocolError:
    return ProtocolError(ErrorCode.FRAME_UNAVAILABLE, message)
