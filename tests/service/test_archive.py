"""The stored form of a session, which an import brings from outside."""

import json
import lzma
import struct
import zlib
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from followspot import Box, SnapshotError
from followspot_protocol import ProtocolError
from followspot_service.sessions import archive
from followspot_service.sessions.reports import Saved
from tests.scenes import backdrop
from tests.service.offline import change, export, finish, new_session, surroundings, take
from tests.service.wire import BOX, BOXES, FRAMES, boxes_of, library_boxes, raw

SAMPLE = Path(__file__).parent / "samples" / "format-1.session"
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@cache
def exported():
    session = new_session()
    take(session, raw(FRAMES[0]))
    return export(change(session, type="add", box=BOX))


def load(data, **options):
    return finish(archive.load_export(memoryview(data), surroundings(**options)))


def test_a_format_1_sample_keeps_opening():
    """Its targets still wait for their frame, so it holds no tracker's snapshot."""
    session = finish(archive.load(Saved(memoryview(SAMPLE.read_bytes()), {}), surroundings()))
    assert take(session, raw(FRAMES[0], frame=0))["code"] == "bad_frame"
    assert json.loads(session.acks["r1"])["target"]["id"] == 1
    replies = [take(session, raw(frame)) for frame in FRAMES[:3]]
    assert (replies[0]["frame"], replies[0]["targets"][1]["label"]) == (1, "café")
    assert boxes_of(replies, 0) == library_boxes(FRAMES[:3], seed=7)
    assert boxes_of(replies, 1) == library_boxes(FRAMES[:3], tracker="asla", seed=7)


def test_a_format_1_sample_saved_while_lost_finds_its_target():
    """Six of `FRAMES`, then two seconds without the target."""
    data = lzma.decompress(SAMPLE.with_name("format-1-lost.session.xz").read_bytes())
    session = load(export(load(data)))
    reply = take(session, raw(backdrop(), timestamp_s=2.33))
    (target,) = reply["targets"]
    assert (reply["frame"], target["label"], target["status"]) == (9, "gone", "lost")
    for index, frame in enumerate(FRAMES[8:]):
        (target,) = take(session, raw(frame, timestamp_s=2.36 + index / 30))["targets"]
    assert target["status"] == "tracking"
    assert BOXES[-1].iou(Box(*target["box"])) > 0.6


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(SnapshotError, match="upgrade"):
        load(exported()[:4] + struct.pack("<I", archive.FORMAT_VERSION + 1) + exported()[8:])


def test_an_import_keeps_to_the_target_limit():
    with pytest.raises(ProtocolError, match="limited to 1"):
        load(exported(), max_targets=1)


@seeded
@given(st.integers(0, 2000) | st.integers(0, 10**6), st.integers(1, 255), st.booleans())
def test_any_damage_is_noticed(position, flipped, cut):
    data = bytearray(exported())
    position %= len(data)
    data[position] ^= flipped
    with pytest.raises(SnapshotError):
        load(bytes(data[:position] if cut else data))


values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 2**64)
    | st.floats()
    | st.sampled_from(["", "asla"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("weights"), inner),
    max_leaves=4,
)


@seeded
@given(st.data(), values)
def test_a_forged_record_is_refused_or_tracks(data, value):
    (length,) = struct.unpack_from("<I", exported(), 12)
    record = json.loads(exported()[16 : 16 + length])
    part = data.draw(st.sampled_from([record, *record["targets"]]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    text = json.dumps(record).encode()
    prefix = exported()[:8] + struct.pack("<II", zlib.crc32(text), len(text))
    try:
        session = load(prefix + text + exported()[16 + length :])
    except SnapshotError:
        return
    assert take(session, raw(FRAMES[1]))["type"] == "result"
    assert load(export(session)).next_frame == session.next_frame
