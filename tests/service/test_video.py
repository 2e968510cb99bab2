"""H.264 and H.265 on the socket."""

import random
from base64 import b64encode

import cv2
import pytest

from followspot import Box
from followspot_protocol import Encoding
from followspot_protocol.annexb import VideoError, read_unit
from followspot_protocol.video import UnitDecoder
from followspot_service.sessions import archive
from tests.service.offline import change, export, finish, new_session, saved, surroundings, take
from tests.service.processes import worker_of, workers_held_up
from tests.service.units import decode_units, encode_units, framed
from tests.service.wire import (
    BOXES,
    FRAMES,
    Remote,
    boxes_of,
    encode,
    library_boxes,
)

H264, H265 = Encoding.H264, Encoding.H265
UNITS = {encoding: encode_units(FRAMES, encoding) for encoding in (H264, H265)}
MESSAGES = framed(UNITS[H264], numbered=True)
each_codec = pytest.mark.parametrize("encoding", [H264, H265], ids=["h264", "h265"])


def outcomes(session, messages, **options):
    replies = (take(session, message, **options) for message in messages)
    return [reply.get("code", reply["type"]) for reply in replies]


def without_sets(unit):
    kept = [nal for nal in unit.split(b"\0\0\1")[1:] if nal[0] & 31 not in (7, 8)]
    return b"".join(b"\0\0\1" + nal for nal in kept)


@pytest.fixture
def decodes(monkeypatch):
    """The size of each unit that reaches a decoder."""
    sizes, decode = [], UnitDecoder.decode
    monkeypatch.setattr(
        UnitDecoder, "decode", lambda self, unit: sizes.append(len(unit)) or decode(self, unit)
    )
    return sizes


@each_codec
def test_a_video_gives_the_librarys_boxes_on_the_socket_and_over_rest(server, encoding):
    remote, messages = Remote.create(server), framed(UNITS[encoding], encoding)
    with remote.stream() as socket:
        replies = socket.ask_each(messages[:13])
    replies += remote.post_frames(messages[13:])
    assert boxes_of(replies) == library_boxes(decode_units(UNITS[encoding], encoding))


@each_codec
def test_joining_between_key_frames_waits_for_the_next(encoding):
    session = new_session(box=list(BOXES[8]))
    replies = [take(session, message) for message in framed(UNITS[encoding][5:], encoding)]
    assert [reply.get("code") for reply in replies[:4]] == ["needs_key_frame"] * 3 + [None]
    assert Box(*boxes_of(replies[-1:])[0]).iou(BOXES[-1]) > 0.7


@each_codec
@pytest.mark.parametrize("numbered", [True, False])
def test_after_a_lost_unit_nothing_is_tracked_until_a_key_frame(encoding, numbered):
    messages = framed(UNITS[encoding], encoding, numbered)
    seen = outcomes(new_session(), messages[:4] + messages[5:10])
    assert seen[:4] + seen[7:] == ["result"] * 6
    assert seen[4] in ("needs_key_frame", "bad_frame") and seen[5:7] == ["needs_key_frame"] * 2


@each_codec
@pytest.mark.parametrize("damage", [lambda unit: unit[:9], lambda unit: b"", lambda unit: unit * 2])
def test_a_damaged_unit_is_refused_and_so_is_what_builds_on_it(encoding, damage):
    units = list(UNITS[encoding])
    units[5] = damage(units[5])
    seen = outcomes(new_session(), framed(units[:10], encoding))
    assert seen == ["result"] * 5 + ["bad_frame"] + ["needs_key_frame"] * 2 + ["result"] * 2


@each_codec
def test_no_damage_is_an_internal_error_or_outlasts_a_key_frame(encoding):
    chance, session = random.Random(0), new_session(box=None, targets=[])
    for _ in range(100):
        units = [bytearray(unit) for unit in UNITS[encoding][:3]]
        for _ in range(chance.randint(1, 4)):
            unit = chance.choice(units)
            unit[chance.randrange(min(len(unit), 90))] = chance.randrange(256)
        seen = outcomes(session, framed([*units, UNITS[encoding][8]], encoding))
        assert "internal" not in seen and seen[-1] == "result"


def test_the_track_follows_a_change_of_resolution_and_of_codec():
    larger = encode_units([cv2.resize(frame, (640, 480)) for frame in FRAMES[10:]], H265)
    session = new_session()
    replies = [take(session, one) for one in framed(UNITS[H264][:10]) + framed(larger, H265)]
    assert [reply["size"] for reply in replies] == [[320, 240]] * 10 + [[640, 480]] * 14
    assert Box(*(side / 2 for side in boxes_of(replies)[-1])).iou(BOXES[-1]) > 0.7


def test_b_frames_are_refused_by_name():
    reply = take(new_session(), framed(encode_units(FRAMES, tune=None, bf=2))[0])
    assert reply["code"] == "bad_frame" and "B-frames" in reply["message"]


def test_a_stream_that_refreshes_gradually_can_be_joined_and_skipped_through():
    messages = framed(encode_units(FRAMES, **{"intra-refresh": 1}))
    seen = outcomes(new_session(box=None, targets=[]), messages[3:])
    assert (seen[0], seen[-1]) == ("needs_key_frame", "result")
    session = new_session()
    assert outcomes(session, messages[:10], stale=True)[-1] == "skipped"
    assert outcomes(session, messages[10:11]) == ["result"]


@pytest.mark.parametrize(
    ("encoding", "options"),
    [
        (H264, {"profile": "baseline"}),
        (H264, {"x264-params": "cqm=jvt:interlaced=1"}),
        (H264, {"pixel_format": "yuv444p10le"}),
        (H265, {}),
        (H265, {"x265-params": "log-level=none:temporal-layers=2:bframes=2", "tune": None}),
    ],
)
def test_the_size_is_read_and_limited_before_decoding(encoding, options, decodes):
    units = encode_units([frame[:100, :202].copy() for frame in FRAMES[:2]], encoding, **options)
    assert read_unit(encoding, units[0]).layout.size_wh == (202, 100)
    session = new_session(surroundings(max_pixels=202 * 100 - 1))
    assert outcomes(session, framed(units, encoding)) == ["too_large"] * 2 and not decodes


def test_what_is_not_annex_b_is_told_so():
    with pytest.raises(VideoError, match="start code"):
        read_unit(H264, len(UNITS[H264][1]).to_bytes(4) + UNITS[H264][1][4:])


def test_skipped_frames_are_decoded_unless_a_key_frame_follows(decodes):
    session, pixels = new_session(), decode_units(UNITS[H264])
    replies = [take(session, one, stale=n not in (0, 5, 19)) for n, one in enumerate(MESSAGES[:20])]
    assert decodes == [len(UNITS[H264][number]) for number in (*range(6), *range(16, 20))]
    twin = new_session()
    stills = [take(twin, encode(one), stale=n not in (0, 5, 19)) for n, one in enumerate(pixels)]
    assert [one.get("targets") for one in replies] == [one.get("targets") for one in stills[:20]]


def test_live_mode_answers_every_unit_of_a_burst(server):
    with Remote.create(server).stream("live") as socket:
        socket.ask(MESSAGES[0])
        with workers_held_up(server):
            for message in MESSAGES[1:7]:
                socket.send(message)
        replies = [socket.receive() for _ in range(6)]
    assert [reply["frame"] for reply in replies] == list(range(1, 7))
    assert Box(*boxes_of(replies[-1:])[0]).iou(BOXES[6]) > 0.6


@each_codec
def test_a_box_on_a_past_frame_catches_up_across_key_frames(encoding):
    session, pixels = new_session(box=None, targets=[]), decode_units(UNITS[encoding], encoding)
    messages = framed(UNITS[encoding], encoding)
    outcomes(session, messages[:20])
    session = change(session, type="add", box=list(BOXES[5]), frame=5)
    replies = [take(session, message) for message in messages[20:]]
    assert boxes_of(replies) == library_boxes(pixels[5:], list(BOXES[5]))[15:]


def test_a_session_is_stored_and_exported_between_key_frames(monkeypatch):
    monkeypatch.setattr(archive, "_UNITS_A_PART", 2)
    units = [UNITS[H264][0], *map(without_sets, UNITS[H264][1:])]
    session, messages = new_session(), framed(units)
    outcomes(session, messages[:12])
    _, revisions = finish(archive.save(session, {}))
    outcomes(session, messages[12:13])
    written = finish(archive.save(session, revisions))[0].parts
    assert [name for name, part in written.items() if part and "video" in name] == ["video-12"]
    for copy in (
        finish(archive.load(saved(session), surroundings())),
        finish(archive.load_export(memoryview(export(session)), surroundings())),
    ):
        replies = [take(copy, message) for message in messages[13:]]
        assert boxes_of(replies) == library_boxes(decode_units(UNITS[H264]))[13:]


def test_a_video_without_further_key_frames_stays_bounded(monkeypatch):
    monkeypatch.setattr("followspot_service.sessions.video.MAX_GROUP_UNITS", 5)
    units, session = encode_units(FRAMES, g=1000), new_session()
    replies = [take(session, message) for message in framed(units)]
    assert boxes_of(replies) == library_boxes(decode_units(units))
    assert len(session.video.group.units) <= 5
    with pytest.raises(ValueError, match="send its image"):
        change(session, type="correct", box=list(BOXES[22]), frame=22)
    image = b64encode(encode(FRAMES[23])).decode()
    assert change(session, type="correct", box=list(BOXES[23]), frame=23, image=image).targets


def test_a_dead_workers_video_resumes_between_key_frames(start_server):
    server = start_server(checkpoint_interval_s=600)
    remote = Remote.create(server)
    with remote.stream() as socket:
        replies = socket.ask_each(MESSAGES[:11])
        assert socket.ask({"type": "label", "label": "stored"})["stored_frame"] == 10
        worker_of(server, remote).kill()
        assert socket.close_code() == 1012
    with remote.stream() as socket:
        replies += socket.ask_each(MESSAGES[11:])
    assert boxes_of(replies) == library_boxes(decode_units(UNITS[H264]))
