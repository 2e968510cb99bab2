"""A session as bytes, for checkpoints and exports.

A record is a prefix (signature, version, checksum, the JSON's length) and JSON. A store keeps the
recent replies, each target's snapshot and a video's units since its key frame as parts of their
own, so that a save writes only what changed. An export, like all of format 1, has the snapshots end
to end after the JSON instead, and then the units.
"""

import struct
import zlib
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

import followspot
from followspot import BoxError, BoxFormat, FrameError, SettingsError, SnapshotError, check_box
from followspot_protocol import Encoding, ErrorCode
from followspot_protocol.annexb import VideoError
from followspot_protocol.requests import Base64, BoxValues, Label, Seed, TrackerName
from followspot_service.refusals import Answer
from followspot_service.sessions.changes import check_target_count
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
    snapshot_bytes: Count
    """Of a snapshot that follows the JSON; otherwise 0."""


class _VideoRecord(BaseModel):
    model_config = ConfigDict(extra="forbid")

    encoding: Literal[Encoding.H264, Encoding.H265]
    parameter_sets: Base64
    first_frame: Count
    units_bytes: Count
    """Of units that follow the snapshots; otherwise 0."""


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


def revisions_of(session: Session) -> Revisions:
    started = {str(key): one.revision for key, one in session.targets.items() if one.result}
    video = {name: len(units) for name, units in _video_parts(session).items()}
    return started | video | {_REPLIES_PART: session.next_frame}


def save(session: Session, stored: Revisions) -> Steps[tuple[Saved, Revisions]]:
    """Parts whose revisions are in `stored` are left out."""
    revisions = revisions_of(session)
    changed = {name for name, _ in revisions.items() - stored.items()}
    snapshots = yield from _snapshots(session, changed)
    parts: Parts = dict.fromkeys(revisions) | {str(key): one for key, one in snapshots.items()}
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
    weights, snapshots, sizes = around.weights, [], []
    try:
        weights_sha256 = record.recipe.build(weights).weights_sha256
        session = Session(around, record.recipe, record.full_decode, weights_sha256)
        for entry in record.targets:
            inline = saved.record[position : (position := position + entry.snapshot_bytes)]
            snapshots.append(saved.parts.get(str(entry.id)) or inline)
            sizes.append(len(snapshots[-1]) or entry.recipe.snapshot_bytes(weights))
            yield None
        yield Keep(session_bytes(sizes))
        for entry, snapshot, size in zip(record.targets, snapshots, sizes, strict=True):
            session.targets[entry.id] = _target_of(entry, bytes(snapshot), size, around)
            yield None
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


def _snapshots(session: Session, names: set[str]) -> Steps[dict[int, memoryview]]:
    targets = [target for target in session.targets.values() if str(target.id) in names]
    yield Borrow(2 * sum(target.snapshot_bytes for target in targets))  # here, and in the front
    snapshots = {}
    for target in targets:
        snapshots[target.id] = memoryview(target.tracker.snapshot())
        yield None
    return snapshots


def _pack_record(
    session: Session, inline: dict[int, memoryview], units_bytes: int, acks: dict[str, str]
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
            _record_of(one, len(inline.get(key, b""))) for key, one in session.targets.items()
        ],
        acks=acks,
        video=_video_record(session, units_bytes),
    )
    text = record.model_dump_json(exclude_defaults=True).encode()
    return _PREFIX.pack(_SIGNATURE, FORMAT_VERSION, zlib.crc32(text), len(text)) + text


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
    if end + sum(target.snapshot_bytes for target in record.targets) + units_bytes != len(data):
        raise SnapshotError("the stored session is damaged or cut short")
    ids = {target.id for target in record.targets}
    if len(ids) < len(record.targets) or max(ids, default=-1) >= record.next_target:
        raise SnapshotError("the stored session's target ids are inconsistent")
    return record, end


def _target_of(entry: _TargetRecord, snapshot: bytes, size: int, around: Surroundings) -> Target:
    weights = around.weights
    tracker, result, mark = entry.recipe.build(weights), None, entry.mark and Mark(*entry.mark)
    if mark:
        check_box(*mark)
    if snapshot or not mark:
        tracker = followspot.restore(snapshot, weights=weights)
        result = tracker.result
    if tracker.name != entry.tracker:
        raise SnapshotError("a target's snapshot is of another tracker than the target names")
    return Target(
        entry.id,
        entry.label,
        entry.recipe,
        tracker,
        size,
        result,
        entry.tick,
        entry.timestamp_s,
        mark,
        entry.mark_refused,
        entry.mark_frame,
    )
