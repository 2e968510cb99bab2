"""Opening a session, and the commands that change its targets.

A change gives a new `Session` and leaves the old one whole, so that one which fails, or which
cannot be stored, has not happened.
"""

from copy import copy
from dataclasses import replace
from enum import Enum, auto
from time import perf_counter
from typing import Any

from followspot import DEFAULT_TRACKER, BoxError, check_box
from followspot.multi.settings import MultiSettings
from followspot_protocol import (
    AckReply,
    AddTarget,
    Change,
    CorrectTarget,
    CreateSession,
    ErrorCode,
    LabelTarget,
    MatchDetections,
    MatchesReply,
    Placement,
    ProtocolError,
    TargetChange,
    TargetSpec,
    parse_reply,
)
from followspot_service.sessions.detections import match_detections
from followspot_service.sessions.history import PastFrame
from followspot_service.sessions.past import UNDECODABLE, Replay, named_frame, unavailable
from followspot_service.sessions.session import Session, Surroundings
from followspot_service.sessions.steps import Keep, Steps
from followspot_service.sessions.target import Mark, Recipe, Target, shows
from followspot_service.sessions.video import Player

KEPT_ACKS = 64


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
    session.joint_params = MultiSettings.parse(request.joint_params).model_dump(exclude_unset=True)
    session.joint = session.blank_joint() if request.joint else None
    check_target_count(len(request.all_targets), around)
    for spec in request.all_targets:
        target = _add_target(session, spec)
        target.mark = Mark(spec.box, spec.box_format)
        check_box(*target.mark)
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
    changed = replace(
        session,
        targets={key: copy(target) for key, target in session.targets.items()},
    )
    if session.joint and not isinstance(change, LabelTarget):
        changed.joint = session.joint.fork()
    receipt = {
        "next_frame": session.next_number,
        "stored_frame": session.last_frame,
        "request_id": change.request_id,
    }
    reply: AckReply | MatchesReply
    if isinstance(change, MatchDetections):
        reply = MatchesReply(**(yield from match_detections(changed, change)) | receipt)
    else:
        reply = AckReply(**(yield from _change_target(changed, change)) | receipt)
    ack = reply.model_dump_json()
    if change.request_id:
        changed.acks = dict([*session.acks.items(), (change.request_id, ack)][-KEPT_ACKS:])
    return changed, ack


def _change_target(session: Session, change: TargetChange) -> Steps[dict[str, Any]]:
    if isinstance(change, AddTarget):
        check_target_count(len(session.targets) + 1, session.around)
        target = _add_target(session, change)
        yield Keep(session.size_bytes())
    else:
        target = find_target(session, change.target)
    progress = _Progress.CAUGHT_UP
    if isinstance(change, AddTarget | CorrectTarget):
        target, progress = yield from _place(session, target, change)
    elif isinstance(change, LabelTarget):
        target.label = change.label
    session.targets[target.id] = target
    if change.type == "remove":
        del session.targets[target.id]
        if session.joint and target.track_id is not None:
            session.joint.tracks.remove(target.track_id)
    ended = session.joint.report_to(session.targets) if session.joint else []
    state = target.state()
    if progress is _Progress.BEHIND:  # its box is only the last known place
        state = state.model_copy(update={"status": "lost", "score": 0.0})
    caught_up = progress is _Progress.CAUGHT_UP
    return {"command": change.type, "target": state, "caught_up": caught_up, "ended": ended}


def find_target(session: Session, target_id: int) -> Target:
    if target_id not in session.targets:
        known = ", ".join(map(str, session.targets)) or "none"
        raise ProtocolError(ErrorCode.TARGET_NOT_FOUND, f"no such target: the session has {known}")
    return session.targets[target_id]


def check_target_count(count: int, around: Surroundings) -> None:
    if count > (limit := around.limits.max_targets):
        raise ProtocolError(ErrorCode.TOO_MANY_TARGETS, f"a session is limited to {limit} targets")


def _add_target(session: Session, spec: TargetSpec) -> Target:
    name = spec.tracker or session.recipe.tracker
    inherited = session.recipe.params if name == session.recipe.tracker else {}
    recipe = Recipe(
        name,
        session.recipe.seed if spec.seed is None else spec.seed,
        inherited if spec.params is None else spec.params,
    )
    return session.add_target(spec.label, recipe)


def _place(session: Session, old: Target, placement: Placement) -> Steps[tuple[Target, _Progress]]:
    mark = Mark(placement.box, placement.box_format)
    coming = session.next_number
    number = coming if placement.frame is None else placement.frame
    if number > coming:
        raise unavailable(f"frame {number} has not come: next is {coming}")
    if number in (session.next_frame, coming) and placement.image is None:
        check_box(*mark, session.size_wh)
        # Between the two lie frames that a failed server answered, and that may be sent again.
        mark_frame = number if number < coming else None
        waiting = replace(old, mark=mark, mark_refused=False, mark_frame=mark_frame)
        return waiting, _Progress.CAUGHT_UP
    check_box(*mark)
    if session.joint:
        return (yield from _place_jointly(session, old, mark, number, placement.image))
    tracker = old.recipe.build(session.around.weights)
    target = Target(old.id, old.label, old.recipe, tracker, old.snapshot_bytes)
    later = session.history.tracked_after(number)
    past = named_frame(session, number, placement.image)
    if past is None:
        raise unavailable(f"frame {number} is not held: send its image with the box")
    player = Player()
    try:
        size_wh, (frame,), _ = yield from session.decode_for([target], past, player)
    except UNDECODABLE:
        if past.group:
            raise unavailable(f"frame {number} cannot be decoded: send its image") from None
        raise
    check_box(*mark, size_wh)
    try:
        mark.check_on(frame)
    except BoxError:
        raise unavailable(f"only a window of frame {number} is held: send its image") from None
    target.start(frame, past.tick, mark, corrects=old.tracker)
    del frame
    missed = behind = number + 1 < session.history.complete_from
    for past in later:
        yield None
        behind = not (yield from _follow_past(session, target, past, player))
        missed |= behind
    jumped = _Progress.JUMPED if missed else _Progress.CAUGHT_UP
    return target, _Progress.BEHIND if behind else jumped


def _place_jointly(
    session: Session, target: Target, mark: Mark, number: int, image: bytes | None
) -> Steps[tuple[Target, _Progress]]:
    assert session.joint is not None
    replay = yield from Replay.of(session, number, image)
    if replay.frame is None or not shows(replay.frame, mark.on(replay.frame)):
        raise unavailable(f"frame {number} is not held there: send its image with the box")
    session.joint.place(target, replay.frame, mark, replay.frames_ago, replay.since())
    return target, _Progress.CAUGHT_UP if replay.is_complete else _Progress.JUMPED


def _follow_past(session: Session, target: Target, past: PastFrame, player: Player) -> Steps[bool]:
    """Say whether the frame could be used."""
    try:
        _, (frame,), _ = yield from session.decode_for([target], past, player)
    except UNDECODABLE:  # as for damage in a part that no target needed at the time
        return False
    assert target.result is not None
    if usable := not past.header.window or shows(frame, target.result.box):
        target.follow(frame, past.tick)
    return usable
