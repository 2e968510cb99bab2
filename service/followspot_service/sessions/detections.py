"""The `detections` command. It works on a copy of the session: see `changes`."""

from typing import Any

import numpy as np

from followspot import Frame
from followspot.multi.settings import MAX_AGE_FRAMES
from followspot_protocol import MatchDetections
from followspot_service.sessions.joint import Joint
from followspot_service.sessions.past import Replay, decode_whole, too_old, unavailable
from followspot_service.sessions.session import Session
from followspot_service.sessions.steps import Keep, Steps


def match_detections(session: Session, command: MatchDetections) -> Steps[dict[str, Any]]:
    """Gives the fields of a `MatchesReply` that are its own."""
    number = _frame_of(session, command)
    joint = session.joint or (yield from _join(session, number))
    replay = yield from Replay.of(session, number, command.image)
    waiting = sum(target.track_id is None for target in session.targets.values())
    with joint.at_most(session.around.limits.max_targets - waiting):
        track_ids = joint.tracks.match(
            replay.frame,
            [(*one.box, one.confidence) for one in command.detections],
            [one.label for one in command.detections],
            box_format=command.box_format,
            frames_ago=replay.frames_ago,
            since=replay.since(),
        )
    first_new = session.next_target
    targets = {target.track_id: target for target in session.targets.values()}
    for track_id, detection in zip(track_ids, command.detections, strict=True):
        if track_id is not None and track_id not in targets:
            targets[track_id] = session.add_target(detection.label, session.recipe)
            targets[track_id].track_id = track_id
        elif track_id is not None and targets[track_id].label is None:
            targets[track_id].label = detection.label
    ids = [None if track_id is None else targets[track_id].id for track_id in track_ids]
    ended = joint.report_to(session.targets)
    if session.next_target > first_new:
        yield Keep(session.size_bytes())
    return {
        "frame": number,
        "ids": ids,
        "begun": list(range(first_new, session.next_target)),
        "ended": ended,
        "targets": [target.entry() for target in session.targets.values() if target.result],
        "caught_up": replay.is_complete,
    }


def _frame_of(session: Session, command: MatchDetections) -> int:
    if session.size_wh is None or session.last_frame is None:
        raise unavailable("detections follow their frame, and none has been tracked yet")
    number = session.next_number - 1 if command.frame is None else command.frame
    if number >= session.next_number:
        raise unavailable(f"frame {number} has not come: detections follow their frame")
    if number > session.last_frame:
        raise unavailable(f"frame {number} was lost with a server that failed: go on with the next")
    return number


def _join(session: Session, number: int) -> Steps[Joint]:
    """Track jointly from that frame on. The targets' own trackers carry on, if there is room."""
    later = [past.number for past in session.history.tracked_after(number)]
    not_held = range(number + 1, min(session.history.complete_from, session.next_frame))
    if len(not_held) + len(later) > MAX_AGE_FRAMES:
        raise too_old(number)
    joint = session.joint = session.blank_joint()
    for target in session.targets.values():
        joint.check_recipe(target.recipe)
    yield Keep(session.size_bytes())
    assert session.size_wh is not None
    unknown = Frame(np.zeros((1, 1), np.uint8), full_size_wh=session.size_wh)
    for one in sorted({number, *not_held, *later}):
        held = session.history.find(one)
        frame = yield from decode_whole(session, joint, held)
        joint.follow(frame or unknown, one, held.tick if held else session.tick)
    for target in session.targets.values():
        if target.result:
            target.track_id = joint.tracks.adopt(target.tracker)
        target.tracker, target.snapshot_bytes = target.recipe.build(session.around.weights), 0
    return joint
