"""A session as bytes, for checkpoints and exports.

A record is a prefix (signature, version, checksum, the JSON's length) and JSON. A store keeps the
recent replies, each target's snapshot and a video's units since its key frame as parts of their
own, so that a save writes only what changed. An export, like all of format 1, has the snapshots end
to end after the JSON instead, and then the units. A joint session has one snapshot for all targets.
"""

import struct
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from followspot import BoxError, BoxFormat, FrameError, SettingsError, SnapshotError, check_box
from followspot.multi.settings import MAX_AGE_FRAMES
from followspot.registry import restore_lone
from followspot_protocol import Encoding, ErrorCode
from followspot_protocol.annexb import VideoError
from followspot_protocol.requests import Base64, BoxValues, Label, Seed, TrackerName
from followspot_service.refusals import Answer
from followspot_service.sessions.changes import check_target_count
from followspot_service.sessions.joint import Joint
from followspot_service.sessions.reports import Parts, Revisions, Saved, session_bytes
from followspot_service.sessions.session import Session, Surroundings
from followspot_service.sessions.steps import Borrow, Keep, Steps
from followspot_service.sessions.target import Mark, Recipe, Target
from followspot_service.sessions.video import NeedsKeyFrame

FORMAT_VERSION = 2

_SIGNATURE = b"FSSN"
_PREFIX = struct.Struct("<4sIII")

Count = Annotated[int, Field(ge=0, le=2**53)]
Side = Annotated[int, Field(ge=1, le=65535)]
Replies = list[tuple[Count, str, ErrorCode | None]]

_REPLIES_PART = "replies"
_JOINT_PART = "joint"
_UNITS_A_PART = 32
_UNIT_PREFIX = struct.Struct("<I")
_REPLIES: TypeAdapter[Replies] = TypeAdapter(Replies)


class _Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    tracker: TrackerName
    seed: Seed
    params: dict[str, Any]

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.tracker, self.seed, self.params)


class _TargetRecord(_Recipe):
    id: Count
    label: Label | None
    tick: Count
    timestamp_s: float | None
    mark: tuple[BoxValues, BoxFormat] | None
    mark_refused: bool
    mark_frame: Count | None = None
    track_id: Count | None = None
    snapshot_bytes: Count
    """Of a snapshot that follows the JSON; otherwise 0."""


class _VideoRecord(BaseModel):
    model_config = ConfigDict(extra="forbid")

    encoding: Literal[Encoding.H264, Encoding.H265]
    parameter_sets: Base64
    first_frame: Count
    units_bytes: Count
    """Of units that follow the snapshots; otherwise 0."""


class _JointRecord(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tick: Count
    numbers: Annotated[list[Count], Field(max_length=MAX_AGE_FRAMES + 1)]
    snapshot_bytes: Count
    """As a target's."""


class _SessionRecord(_Recipe):
    full_decode: bool
    next_target: Count
    next_frame: Count
    numbered_until: Count = 0
    tick: Count
    size_wh: tuple[Side, Side] | None
    targets: list[_TargetRecord]
    replies: Replies = []
    """Only in format 1."""
    acks: dict[str, str]
    video: _VideoRecord | None = None
    joint: _JointRecord | None = None
    joint_params: dict[str, Any] = {}


def revisions_of(session: Session) -> Revisions:
    started = {name: one.revision for name, one in _followers(session).items()}
    video = {name: len(units) for name, units in _video_parts(session).items()}
    return started | video | {_REPLIES_PART: session.next_frame}


def save(session: Session, stored: Revisions) -> Steps[tuple[Saved, Revisions]]:
    """Parts whose revisions are in `stored` are left out."""
    revisions = revisions_of(session)
    changed = {name for name, _ in revisions.items() - stored.items()}
    snapshots = yield from _snapshots(session, changed)
    parts: Parts = dict.fromkeys(revisions) | snapshots
    for name, units in _video_parts(session).items():
        if name in changed:
            parts[name] = memoryview(_joined(units))
    if _REPLIES_PART in changed:
        replies = [(number, *answer) for number, answer in session.replies.items()]
        parts[_REPLIES_PART] = memoryview(_REPLIES.dump_json(replies))
    return Saved(memoryview(_pack_record(session, {}, 0, session.acks)), parts), revisions


def export(session: Session) -> Steps[memoryview]:
    snapshots = yield from _snapshots(session, set(revisions_of(session)))
    units = b"".join(map(_joined, _video_parts(session).values()))
    record = _pack_record(session, snapshots, len(units), {})
    return memoryview(b"".join((record, *snapshots.values(), units)))


def load_export(data: memoryview, around: Surroundings) -> Steps[Session]:
    """Any answers in it are left out: we did not give them."""
    session = yield from load(Saved(data, {}), around, imported=True)
    session.replies, session.acks = {}, {}
    return session


def load(saved: Saved, around: Surroundings, *, imported: bool = False) -> Steps[Session]:
    """Nothing in `saved` is trusted."""
    record, position = _read_record(saved.record)
    if imported:
        check_target_count(len(record.targets), around)
    try:
        weights_sha256 = record.recipe.build(around.weights).weights_sha256
        session = Session(around, record.recipe, record.full_decode, weights_sha256)
        session.joint_params = record.joint_params
        snapshots = {}
        for name, size in _inline_sizes(record).items():
            inline = saved.record[position : (position := position + size)]
            snapshots[name] = saved.parts.get(name) or inline
        yield from (_load_joint if record.joint else _load_targets)(session, record, snapshots)
        part = saved.parts.get(_REPLIES_PART)
        replies = _REPLIES.validate_json(bytes(part)) if part else record.replies
    except (SettingsError, BoxError, ValidationError) as error:
        raise SnapshotError(f"the stored session is not valid: {error}") from None
    session.next_target, session.next_frame = record.next_target, record.next_frame
    session.tick, session.size_wh, session.acks = record.tick, record.size_wh, record.acks
    session.replies = {number: Answer(text, code) for number, text, code in replies}
    session.numbered_until = record.numbered_until
    session.history.complete_from = session.next_number
    if record.video:
        yield from _load_video(session, record.video, saved.parts, saved.record[position:])
    return session


def _inline_sizes(record: _SessionRecord) -> dict[str, int]:
    """Of the snapshots that may follow the JSON, in order."""
    sizes = {str(entry.id): entry.snapshot_bytes for entry in record.targets}
    return sizes | {_JOINT_PART: record.joint.snapshot_bytes} if record.joint else sizes


def _load_targets(
    session: Session, record: _SessionRecord, snapshots: dict[str, memoryview]
) -> Steps[None]:
    weights, sizes = session.around.weights, []
    for entry in record.targets:
        sizes.append(len(snapshots[str(entry.id)]) or entry.recipe.snapshot_bytes(weights))
        yield None
    yield Keep(session_bytes(sizes))
    for entry, size in zip(record.targets, sizes, strict=True):
        target = session.targets[entry.id] = _target_of(entry, size, weights)
        if (snapshot := snapshots[str(entry.id)]) or not target.mark:
            target.tracker = restore_lone(bytes(snapshot), weights=weights)
            target.result = target.tracker.result
        if target.tracker.name != entry.tracker:
            raise SnapshotError("a target's snapshot is of another tracker than the target names")
        yield None


def _load_joint(
    session: Session, record: _SessionRecord, snapshots: dict[str, memoryview]
) -> Steps[None]:
    assert record.joint is not None
    weights, snapshot = session.around.weights, snapshots[_JOINT_PART]
    joint = session.joint = session.blank_joint()
    joint.snapshot_bytes = max(joint.snapshot_bytes, len(snapshot))
    session.targets = {entry.id: _target_of(entry, 0, weights) for entry in record.targets}
    yield Keep(session.size_bytes())
    joint.restore(bytes(snapshot), weights, record.joint.tick, record.joint.numbers)
    targets = session.targets.values()
    track_ids = sorted(target.track_id for target in targets if target.track_id is not None)
    is_blank = any(target.track_id is None and not target.mark for target in targets)
    if is_blank or track_ids != list(joint.tracks.results):
        raise SnapshotError("the stored session's targets are not those of its tracks")
    joint.report_to(session.targets)


def _video_parts(session: Session) -> dict[str, list[memoryview]]:
    group = session.video.group
    if not group or not group.has_key or session.video.player.has_failed:
        return {}
    return {
        _video_part(group.first + start): group.units[start : start + _UNITS_A_PART]
        for start in range(0, len(group.units), _UNITS_A_PART)
    }


def _video_part(first_frame: int) -> str:
    return f"video-{first_frame}"


def _joined(units: list[memoryview]) -> bytes:
    return b"".join(piece for unit in units for piece in (_UNIT_PREFIX.pack(len(unit)), unit))


def _load_video(
    session: Session, record: _VideoRecord, parts: Parts, inline: memoryview
) -> Steps[None]:
    """The units are taken as if they came anew. If one is refused, the next key frame mends it."""
    number, rest = record.first_frame, inline
    with suppress(VideoError, FrameError, NeedsKeyFrame, struct.error):
        session.video.read(record.encoding, record.parameter_sets)
        while rest := rest or parts.get(_video_part(number)) or memoryview(b""):
            end = _UNIT_PREFIX.size + _UNIT_PREFIX.unpack_from(rest)[0]
            # A copy, or it would keep the whole export in memory.
            unit, rest = memoryview(bytes(rest[_UNIT_PREFIX.size : end])), rest[end:]
            yield from session.take_unit(number, record.encoding, unit)
            yield None
            number += 1


def _followers(session: Session) -> Mapping[str, Target | Joint]:
    """Those that have a snapshot, by the name of its part."""
    if session.joint:
        return {_JOINT_PART: session.joint}
    return {str(key): target for key, target in session.targets.items() if target.result}


def _snapshots(session: Session, names: set[str]) -> Steps[dict[str, memoryview]]:
    chosen = {name: one for name, one in _followers(session).items() if name in names}
    yield Borrow(2 * sum(one.snapshot_bytes for one in chosen.values()))  # here, and in the front
    snapshots = {}
    for name, one in chosen.items():
        snapshots[name] = memoryview(one.snapshot())
        yield None
    return snapshots


def _pack_record(
    session: Session, inline: dict[str, memoryview], units_bytes: int, acks: dict[str, str]
) -> bytes:
    record = _SessionRecord(
        **session.recipe._asdict(),
        full_decode=session.full_decode,
        next_target=session.next_target,
        next_frame=session.next_frame,
        numbered_until=session.numbered_until,
        tick=session.tick,
        size_wh=session.size_wh,
        targets=[
            _record_of(one, len(inline.get(str(key), b""))) for key, one in session.targets.items()
        ],
        acks=acks,
        video=_video_record(session, units_bytes),
        joint=_joint_record(session.joint, len(inline.get(_JOINT_PART, b""))),
        joint_params=session.joint_params,
    )
    text = record.model_dump_json(exclude_defaults=True).encode()
    return _PREFIX.pack(_SIGNATURE, FORMAT_VERSION, zlib.crc32(text), len(text)) + text


def _joint_record(joint: Joint | None, snapshot_bytes: int) -> _JointRecord | None:
    if joint is None:
        return None
    return _JointRecord(tick=joint.tick, numbers=joint.numbers, snapshot_bytes=snapshot_bytes)


def _video_record(session: Session, units_bytes: int) -> _VideoRecord | None:
    video = session.video
    if not video.parameter_sets:
        return None
    return _VideoRecord.model_validate(
        {
            "encoding": video.encoding,
            "parameter_sets": b"".join(video.parameter_sets.values()),
            "first_frame": video.group.first if video.group else 0,
            "units_bytes": units_bytes,
        }
    )


def _record_of(target: Target, snapshot_bytes: int) -> _TargetRecord:
    return _TargetRecord(
        **target.recipe._asdict(),
        id=target.id,
        label=target.label,
        tick=target.tick,
        timestamp_s=target.timestamp_s,
        mark=target.mark,
        mark_refused=target.mark_refused,
        mark_frame=target.mark_frame if target.mark else None,
        track_id=target.track_id,
        snapshot_bytes=snapshot_bytes,
    )


def _read_record(data: memoryview) -> tuple[_SessionRecord, int]:
    if len(data) < _PREFIX.size or data[:4] != _SIGNATURE:
        raise SnapshotError("this is not an exported followspot session")
    _, version, checksum, length = _PREFIX.unpack_from(data)
    if not 1 <= version <= FORMAT_VERSION:
        raise SnapshotError(
            f"the session has format {version} and this release reads up to {FORMAT_VERSION}: "
            "upgrade followspot"
        )
    text = bytes(data[_PREFIX.size : (end := _PREFIX.size + length)])
    if zlib.crc32(text) != checksum:
        raise SnapshotError("the stored session is damaged or cut short")
    try:
        record = _SessionRecord.model_validate_json(text)
    except ValidationError:
        raise SnapshotError("the stored session's contents are malformed") from None
    units_bytes = record.video.units_bytes if record.video else 0
    if end + sum(_inline_sizes(record).values()) + units_bytes != len(data):
        raise SnapshotError("the stored session is damaged or cut short")
    ids = {target.id for target in record.targets}
    if len(ids) < len(record.targets) or max(ids, default=-1) >= record.next_target:
        raise SnapshotError("the stored session's target ids are inconsistent")
    return record, end


def _target_of(entry: _TargetRecord, size: int, weights: Path | None) -> Target:
    """Its tracker is still blank."""
    mark = entry.mark and Mark(*entry.mark)
    if mark:
        check_box(*mark)
    return Target(
        entry.id,
        entry.label,
        entry.recipe,
        entry.recipe.build(weights),
        size,
        None,
        entry.tick,
        entry.timestamp_s,
        mark,
        entry.mark_refused,
        entry.mark_frame,
        entry.track_id,
    )
