"""A session as bytes, for checkpoints and exports.

A prefix (signature, version, checksum, the record's length), a JSON record, then the targets'
snapshots end to end. Each snapshot has a version and a checksum of its own.
"""

import struct
import zlib
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

import followspot
from followspot import BoxError, BoxFormat, SettingsError, SnapshotError, check_box
from followspot_protocol import ErrorCode
from followspot_protocol.requests import BoxValues, Label, Seed, TrackerName
from followspot_service.refusals import Answer
from followspot_service.sessions.changes import check_target_count
from followspot_service.sessions.session import Session, Surroundings
from followspot_service.sessions.target import Mark, Recipe, Target
from followspot_service.workers import Steps

FORMAT_VERSION = 1

_SIGNATURE = b"FSSN"
_PREFIX = struct.Struct("<4sIII")

Count = Annotated[int, Field(ge=0, le=2**53)]
Side = Annotated[int, Field(ge=1, le=65535)]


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


class _SessionRecord(_Recipe):
    full_decode: bool
    next_target: Count
    next_frame: Count
    tick: Count
    size_wh: tuple[Side, Side] | None
    targets: list[_TargetRecord]
    replies: list[tuple[Count, str, ErrorCode | None]]
    acks: dict[str, str]


def dump(session: Session, *, with_answers: bool = True) -> bytes:
    targets = list(session.targets.values())
    snapshots = [target.tracker.snapshot() if target.result else b"" for target in targets]
    record = _SessionRecord(
        **session.recipe._asdict(),
        full_decode=session.full_decode,
        next_target=session.next_target,
        next_frame=session.next_frame,
        tick=session.tick,
        size_wh=session.size_wh,
        targets=list(map(_record_of, targets, snapshots)),
        replies=[(n, *answer) for n, answer in session.replies.items()] if with_answers else [],
        acks=session.acks if with_answers else {},
    )
    text = record.model_dump_json(exclude_defaults=True).encode()
    prefix = _PREFIX.pack(_SIGNATURE, FORMAT_VERSION, zlib.crc32(text), len(text))
    return b"".join((prefix, text, *snapshots))


def load(data: bytes, around: Surroundings, *, imported: bool = False) -> Steps[Session]:
    """Nothing in `data` is trusted. An import's answers are left out: we did not give them."""
    record, position = _read_record(data)
    if imported:
        check_target_count(len(record.targets), around)
    try:
        weights_sha256 = record.recipe.build(around.settings.weights).weights_sha256
        session = Session(around, record.recipe, record.full_decode, weights_sha256)
        for entry in record.targets:
            snapshot = data[position : (position := position + entry.snapshot_bytes)]
            session.targets[entry.id] = _target_of(entry, snapshot, around)
            yield
    except (SettingsError, BoxError) as error:
        raise SnapshotError(f"the stored session is not valid: {error}") from None
    session.next_target, session.next_frame = record.next_target, record.next_frame
    session.tick, session.size_wh = record.tick, record.size_wh
    session.saved_frame = session.last_frame
    if not imported:
        session.replies = {number: Answer(text, code) for number, text, code in record.replies}
        session.acks = record.acks
    return session


def _record_of(target: Target, snapshot: bytes) -> _TargetRecord:
    return _TargetRecord(
        **target.recipe._asdict(),
        id=target.id,
        label=target.label,
        tick=target.tick,
        timestamp_s=target.timestamp_s,
        mark=target.mark,
        mark_refused=target.mark_refused,
        mark_frame=target.mark_frame if target.mark else None,
        snapshot_bytes=len(snapshot),
    )


def _read_record(data: bytes) -> tuple[_SessionRecord, int]:
    if len(data) < _PREFIX.size or data[:4] != _SIGNATURE:
        raise SnapshotError("this is not an exported followspot session")
    _, version, checksum, length = _PREFIX.unpack_from(data)
    if version != FORMAT_VERSION:
        raise SnapshotError(
            f"the session has format {version} and this release reads format {FORMAT_VERSION}: "
            "upgrade followspot"
        )
    text = data[_PREFIX.size : (end := _PREFIX.size + length)]
    if zlib.crc32(text) != checksum:
        raise SnapshotError("the stored session is damaged or cut short")
    try:
        record = _SessionRecord.model_validate_json(text)
    except ValidationError:
        raise SnapshotError("the stored session's contents are malformed") from None
    if end + sum(target.snapshot_bytes for target in record.targets) != len(data):
        raise SnapshotError("the stored session is damaged or cut short")
    ids = {target.id for target in record.targets}
    if len(ids) < len(record.targets) or max(ids, default=-1) >= record.next_target:
        raise SnapshotError("the stored session's target ids are inconsistent")
    return record, end


def _target_of(entry: _TargetRecord, snapshot: bytes, around: Surroundings) -> Target:
    weights = around.settings.weights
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
        result,
        entry.tick,
        entry.timestamp_s,
        mark,
        entry.mark_refused,
        entry.mark_frame,
    )
