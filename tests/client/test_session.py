import asyncio
import subprocess
import sys

import httpx
import numpy as np
import pytest

import followspot_client
from followspot_client import (
    AsyncSession,
    BadBoxError,
    BadFrameError,
    BusyError,
    ConnectionFailedError,
    FollowspotError,
    ServiceError,
    SessionGoneError,
    TakenOverError,
    UnauthorizedError,
    connect,
    open_source,
)
from followspot_client.images import decode_image
from tests.client.media import BOX, encoded, library_boxes, overlap, write_folder
from tests.scenes import backdrop, moving_target, paste

FRAMES, TRUTH = moving_target(16)


def assert_same_boxes(results, expected):
    np.testing.assert_allclose([result.box for result in results], expected, atol=1e-2)


@pytest.mark.parametrize("encoding", ["auto", "png"])
def test_lossless_frames_give_the_librarys_boxes(server, encoding):
    with connect(server.url, np.array(BOX, np.float32), encoding=encoding) as session:
        results = list(session.track(FRAMES))
    assert [result.frame for result in results] == list(range(len(FRAMES)))
    assert_same_boxes(results, library_boxes(FRAMES))
    assert httpx.get(f"{server.url}/sessions/{session.id}").status_code == 404


@pytest.mark.parametrize("as_async_iterable", [False, True])
def test_the_async_client_gives_the_librarys_boxes(server, as_async_iterable):
    async def frames():
        for frame in FRAMES:
            yield frame

    async def track():
        async with AsyncSession(server.url, BOX, tracker="walsa", seed=3) as session:
            return [r async for r in session.track(frames() if as_async_iterable else FRAMES)]

    assert_same_boxes(asyncio.run(track()), library_boxes(FRAMES, name="walsa", seed=3))


def test_large_jpegs_are_decoded_in_part_unless_asked(server):
    frames, truth = moving_target(4, (1280, 720), (300, 200, 300, 280))
    jpegs = [encoded(frame) for frame in frames]
    exact = library_boxes(list(map(decode_image, jpegs)), truth[0])
    with connect(server.url, truth[0], full_decode=True) as session:
        assert_same_boxes(session.track(jpegs), exact)
    with connect(server.url, truth[0]) as session:
        boxes = [session.update(jpeg).box for jpeg in jpegs]
    assert not np.allclose(boxes, exact, atol=1e-6, rtol=0)
    assert overlap(boxes[-1], truth[-1]) > 0.8


@pytest.mark.parametrize("path", ["/sessions", "/docs"])
def test_an_address_with_a_stray_path_is_explained(server, path):
    with pytest.raises(ServiceError, match="the server's own address"):
        connect(server.url + path, BOX)


def test_a_folders_jpegs_go_out_as_they_are(server, tmp_path):
    folder = write_folder(tmp_path / "frames", FRAMES, ".jpg")
    jpegs = [encoded(frame) for frame in FRAMES]
    with connect(server.url, BOX) as session:
        results = list(session.track(open_source(folder)))
    assert session.bytes_sent == sum(44 + len(jpeg) for jpeg in jpegs)
    assert_same_boxes(results, library_boxes([decode_image(jpeg) for jpeg in jpegs]))


@pytest.mark.parametrize("encoding", ["raw", "jpeg"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame[..., 1],
        lambda frame: np.dstack([frame, frame[..., 0]]),
        lambda frame: frame[..., 1].astype(np.uint16) + 7900,
    ],
    ids=["grey view", "bgra", "thermal"],
)
def test_every_pixel_layout_is_tracked(server, convert, encoding):
    with connect(server.url, BOX, encoding=encoding) as session:
        *_, last = session.track(map(convert, FRAMES[:6]))
    assert overlap(last.box, TRUTH[5]) > 0.7


def test_a_reused_buffer_does_not_change_frames_in_flight(server):
    buffer = np.empty_like(FRAMES[0])

    def frames():
        for frame in FRAMES:
            buffer[:] = frame
            yield buffer

    with connect(server.url, BOX) as session:
        assert_same_boxes(session.track(frames()), library_boxes(FRAMES))


def test_a_bad_frame_spoils_only_itself(server):
    with connect(server.url, BOX) as session:
        results = list(session.track([*FRAMES[:3], b"junk", *FRAMES[3:6]]))
        for bad in (b"", None, np.zeros((9, 9), float)):
            with pytest.raises(BadFrameError):
                session.update(bad)
        results.append(session.update(FRAMES[6]))
    assert isinstance(results.pop(3).error, BadFrameError)
    assert_same_boxes(results, library_boxes(FRAMES[:7]))


@pytest.mark.parametrize("encoding", ["raw", "jpeg"])
def test_windows_follow_a_fast_target_with_a_fraction_of_the_bytes(server, encoding):
    frames, truth = moving_target(24, (1280, 720), (200, 200, 60, 60), (9, 5))
    with connect(server.url, truth[0], windows=True, encoding=encoding, max_in_flight=3) as session:
        results = list(session.track(frames))
    assert min(overlap(r.box, box) for r, box in zip(results, truth, strict=True)) > 0.6
    whole_bytes = frames[0].nbytes if encoding == "raw" else len(encoded(frames[0]))
    assert session.bytes_sent < len(frames) * whole_bytes / 3


@pytest.mark.parametrize("windows", [False, True])
def test_targets_are_added_and_corrected_on_the_frame_that_was_seen(server, windows):
    others = [(240, 150 + index, 36, 36) for index in range(len(FRAMES))]
    frames = [paste(frame, box, seed=5) for frame, box in zip(FRAMES, others, strict=True)]
    with connect(server.url, BOX, windows=windows) as session:
        seen = list(session.track(frames[:5]))
        added = session.add(others[3], frame=seen[3], label="other")
        session.correct(others[4], target=0, frame=seen[4])
        session.label("first")
        *_, last = session.track(frames[5:10])
        assert [target.label for target in last.targets] == ["first", "other"]
        assert all(overlap(target.box, others[9]) > 0.7 for target in last.targets)
        assert session.inspect(added.id).templates
        session.remove(added.id)
        assert [target.id for target in session.state().targets] == [0]


def test_a_session_is_resumed_by_its_id_or_from_an_export(server):
    expected = library_boxes(FRAMES)[5:]
    session = connect(server.url, BOX)
    list(session.track(FRAMES[:5]))
    exported = session.export()
    session.close(keep=True)
    for resume in (session.id, exported):
        with connect(server.url, resume=resume) as resumed:
            assert_same_boxes(resumed.track(FRAMES[5:]), expected)


def test_bad_boxes_and_settings_are_refused_with_their_cause(server):
    for box, cause in {(0.1, 0.1, 0.5, 0.5): "normalised", (1, 2, 3): "four"}.items():
        with pytest.raises(BadBoxError, match=cause):
            connect(server.url, box)
    with pytest.raises(ServiceError, match="unknown tracker") as refusal:
        connect(server.url, BOX, tracker="csrt")
    assert refusal.value.code == "bad_settings"
    with connect(server.url, (900, 900, 40, 40)) as session:
        with pytest.raises(BadBoxError, match="outside"):
            session.update(FRAMES[0])
        session.correct(BOX)
        assert session.update(FRAMES[0]).box == BOX


def test_each_way_to_lose_a_session_has_its_exception(server):
    with connect(server.url, BOX) as first, connect(server.url, resume=first.id) as second:
        first.update(FRAMES[0])
        second.update(FRAMES[1])
        with pytest.raises(TakenOverError):
            first.update(FRAMES[2])
        httpx.delete(f"{server.url}/sessions/{first.id}")
        with pytest.raises(SessionGoneError):
            second.update(FRAMES[2])
    with pytest.raises(FollowspotError, match="closed"):
        first.state()


def test_a_servers_keys_and_limits_give_clear_errors(start_server):
    server = start_server(api_keys=["k" * 32], max_sessions=1, max_message_bytes=2**20)
    with pytest.raises(UnauthorizedError):
        connect(server.url, BOX)
    with connect(server.url, BOX, api_key="k" * 32) as session:
        with pytest.raises(BusyError) as refusal:
            connect(server.url, BOX, api_key="k" * 32)
        assert refusal.value.retry_after_s > 0
        with pytest.raises(BadFrameError, match="limit"):
            session.update(backdrop((1280, 720)))
        assert session.update(FRAMES[0]).box == BOX
    server.stop()
    with pytest.raises(ConnectionFailedError, match="followspot serve"):
        connect(server.url, BOX)


def test_the_client_is_light_and_exports_what_it_means_to():
    check = "import sys, followspot_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"followspot", "numba", "fastapi"} & set(loaded)
    public = {name for name, value in vars(followspot_client).items() if callable(value)}
    assert public == set(followspot_client.__all__)
