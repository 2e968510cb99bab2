"""A session's life: its start, reconnects, export, and end."""

from base64 import b64encode
from socket import SHUT_RDWR

import pytest
from websockets.exceptions import InvalidStatus

import followspot
from tests.programs import wait_until
from tests.service.processes import leave_idle
from tests.service.wire import (
    BOX,
    FRAMES,
    TRACKER,
    Remote,
    boxes_of,
    encode,
    http,
    library_boxes,
    metric,
    raw,
    refusal,
)

MESSAGES = list(map(raw, FRAMES[:8]))
FIRST_PNG = encode(FRAMES[0])


@pytest.mark.parametrize(
    "body",
    [
        {"json": {"box": BOX, "tracker": TRACKER, "image": b64encode(FIRST_PNG).decode()}},
        {"data": {"box": "60,80,40,48", "tracker": TRACKER}, "files": {"image": FIRST_PNG}},
        {
            "data": {"box": str(BOX), "tracker": TRACKER, "params": "{}"},
            "files": {"image": FIRST_PNG},
        },
        {"data": {"box": BOX, "tracker": TRACKER}, "files": {"image": FIRST_PNG}},
    ],
    ids=["base64", "form", "form with JSON", "form with a repeated field"],
)
def test_a_first_image_is_frame_0(server, body):
    state = http.post(f"{server.url}/sessions", **body).json()
    assert (state["next_frame"], state["targets"][0]["box"]) == (1, BOX)
    assert state["stream_url"] == f"ws://127.0.0.1:{server.port}/sessions/{state['id']}/stream"
    replies = Remote(server, state["id"]).post_frames(MESSAGES[1:3])
    assert boxes_of(replies) == library_boxes(FRAMES[:3])[1:]


def test_a_frame_may_come_as_a_form(server):
    remote = Remote.create(server)
    misnamed = http.post(f"{remote.url}/frames", files={"file": FIRST_PNG})
    assert refusal(misnamed) == (422, "bad_request") and "'image'" in misnamed.json()["message"]
    reply = http.post(f"{remote.url}/frames", files={"image": FIRST_PNG}).json()
    assert (reply["frame"], boxes_of([reply])) == (0, [BOX])


@pytest.mark.parametrize(
    ("box", "box_format"),
    [([60, 80, 100, 128], "xyxy"), ([60 / 320, 80 / 240, 40 / 320, 48 / 240], "xywh_normalized")],
)
def test_declared_box_formats_are_converted(server, box, box_format):
    replies = Remote.create(server, box=box, box_format=box_format).post_frames(MESSAGES[:1])
    assert boxes_of(replies) == [pytest.approx(BOX)]


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        ("{}", "bad_request", "give a box"),
        ("nonsense", "bad_request", "JSON"),
        ('{"box": [1, 2, NaN, 40]}', "bad_box", "finite"),
        ('{"box": [10, 10, -5, 40]}', "bad_box", "negative"),
        ('{"box": [10, 10, 2, 40]}', "bad_box", "too small"),
        ('{"box": [0.1, 0.1, 0.5, 0.5]}', "bad_box", "normalised"),
        ('{"box": [9, 9, 9, 9], "tracker": "csrt"}', "bad_settings", "choose from"),
        ('{"box": [9, 9, 9, 9], "params": {"weights": "models"}}', "bad_settings", "unknown"),
        ('{"box": [9, 9, 9, 9], "params": {"seed": 1}}', "bad_settings", "unknown"),
        ('{"box": [9, 9, 9, 9], "weights": "models"}', "bad_request", "weights"),
        ('{"box": [9, 9, 9, 9], "image": "AAAA"}', "bad_frame", "not a JPEG"),
        (
            f'{{"box": [900, 9, 9, 9], "image": "{b64encode(FIRST_PNG).decode()}"}}',
            "bad_box",
            "outside",
        ),
    ],
    ids=range(12),
)
def test_a_refused_session_is_not_half_made(server, body, code, cause):
    before = metric(server, "sessions_created_total")
    response = http.post(f"{server.url}/sessions", content=body)
    assert refusal(response) == (422, code) and cause in response.json()["message"]
    assert metric(server, "sessions_created_total") == before


def test_every_numeric_setting_that_a_caller_can_raise_has_a_limit(server):
    listing = http.get(f"{server.url}/trackers").json()
    assert [tracker["name"] for tracker in listing["trackers"]] == list(followspot.TRACKERS)
    unbounded = [
        (tracker["name"], name)
        for tracker in listing["trackers"]
        for name, field in tracker["settings_schema"]["properties"].items()
        for schema in field.get("anyOf", [field])
        if schema.get("type") in ("integer", "number")
        and not schema.keys() & {"maximum", "exclusiveMaximum", "enum"}
    ]
    assert unbounded == []


def test_a_reconnect_resumes_and_takes_over(server):
    remote = Remote.create(server)
    with remote.stream() as first:
        replies = first.ask_each(MESSAGES[:2])
    with remote.stream() as second:
        replies += second.ask_each(MESSAGES[2:4])
        with remote.stream() as third:
            replies += third.ask_each(MESSAGES[4:])
            assert second.close_code() == 4409
            assert (remote.state()["next_frame"], remote.state()["connected"]) == (8, True)
    assert boxes_of(replies) == library_boxes(FRAMES[:8])


def test_a_connection_that_hangs_up_without_a_word_ends_no_stream(server, monkeypatch):
    monkeypatch.setattr("followspot_service.api.handshake._SIGN_OF_LIFE_S", 60)
    remote = Remote.create(server)
    with remote.stream() as living:
        living.ask(MESSAGES[0])
        with remote.stream():
            pass
        assert living.ask_each(MESSAGES[1:3])[-1]["frame"] == 2
        monkeypatch.undo()
        with remote.stream():
            assert living.close_code() == 4409


def test_a_client_that_drops_with_frames_in_flight_is_no_fault(start_server, capfd):
    server = start_server()
    with Remote.create(server).stream() as socket:
        socket.ask(MESSAGES[0])
        for message in MESSAGES:
            socket.send(message)
        socket.connection.socket.shutdown(SHUT_RDWR)
    wait_until(lambda: metric(server, "streams") == 0)
    server.stop()
    assert capfd.readouterr().err == ""


def test_deleting_closes_the_stream(server):
    remote = Remote.create(server)
    with remote.stream() as socket:
        assert http.delete(remote.url).status_code == 204
        assert socket.close_code() == 4404
    assert refusal(http.get(remote.url)) == (404, "session_not_found")
    with pytest.raises(InvalidStatus, match="404"), remote.stream():
        pass


def test_an_unknown_mode_is_refused(server):
    with pytest.raises(InvalidStatus, match="422"), Remote.create(server).stream("fast"):
        pass


def test_idle_sessions_expire_and_say_so_but_a_connected_one_stays(start_server):
    server = start_server(max_sessions=2)
    connected = Remote.create(server)
    with connected.stream() as socket:
        socket.ask({"type": "state"})
        idle = Remote.create(server)
        for remote in (connected, idle):
            leave_idle(server, remote)
        wait_until(lambda: http.get(f"{server.url}/vacancy").is_success)
        assert refusal(http.get(idle.url)) == (410, "session_expired")
        assert socket.ask(MESSAGES[0])["type"] == "result"
    Remote.create(server)


def test_a_parked_session_carries_on(start_server, monkeypatch):
    monkeypatch.setattr("followspot_service.ownership.replica._PARK_AFTER_S", 0.1)
    server = start_server()
    remote = Remote.create(server)
    replies = remote.post_frames(MESSAGES[:4])
    wait_until(lambda: metric(server, "sessions") == 0)
    assert boxes_of(replies + remote.post_frames(MESSAGES[4:])) == library_boxes(FRAMES[:8])


def test_an_export_continues_on_another_server(server, start_server):
    remote = Remote.create(server, label="kept")
    remote.post_frames(MESSAGES[:4])
    other = start_server()
    state = http.post(
        f"{other.url}/sessions/import", content=http.get(f"{remote.url}/export").content
    )
    assert state.status_code == 201 and state.json()["id"] != remote.id
    replies = Remote(other, state.json()["id"]).post_frames(MESSAGES[4:])
    assert (replies[0]["frame"], replies[0]["targets"][0]["label"]) == (4, "kept")
    assert boxes_of(replies) == library_boxes(FRAMES[:8])[4:]
    assert refusal(http.post(f"{other.url}/sessions/import", content=b"no")) == (
        422,
        "bad_snapshot",
    )


def test_an_export_imports_though_it_is_larger_than_a_message_may_be(start_server):
    server = start_server(max_message_bytes=2**18)
    remote = Remote.create(server, targets=[{"box": BOX}] * 7)
    remote.post_frame(MESSAGES[0])
    export = http.get(f"{remote.url}/export").content
    assert len(export) > 2**20
    state = http.post(f"{server.url}/sessions/import", content=export).json()
    replies = Remote(server, state["id"]).post_frames(MESSAGES[1:3])
    assert boxes_of(replies, 7) == library_boxes(FRAMES[:3])[1:]


def test_past_the_session_limit_comes_503(start_server):
    server = start_server(max_sessions=1)
    remote = Remote.create(server)
    response = http.post(f"{server.url}/sessions", json={"box": BOX, "tracker": TRACKER})
    assert refusal(response) == (503, "over_capacity") and int(response.headers["Retry-After"]) > 0
    assert remote.post_frame(MESSAGES[0]).status_code == 200
    http.delete(remote.url)
    Remote.create(server)


@pytest.mark.parametrize("size", [4097, 40_000_000])
def test_an_oversized_message_closes_the_socket_and_keeps_the_session(start_server, size):
    remote = Remote.create(start_server(max_message_bytes=4096))
    with remote.stream() as socket:
        socket.send(bytes(size))
        assert socket.close_code() == 1009
    assert refusal(remote.post_frame(bytes(size))) == (413, "too_large")
    assert refusal(remote.post_frame(iter([bytes(3000)] * 2))) == (413, "too_large")
    assert remote.state()["next_frame"] == 0


@pytest.mark.parametrize("mode", ["lossless", "live"])
def test_messages_before_an_oversized_one_are_answered(start_server, mode):
    with Remote.create(start_server(max_message_bytes=2**18)).stream(mode) as socket:
        for message in [*MESSAGES[:3], bytes(2**18 + 1)]:
            socket.send(message)
        assert [socket.receive()["frame"] for _ in range(3)] == [0, 1, 2]
        assert socket.close_code() == 1009


def test_the_socket_does_not_compress(server):
    with Remote.create(server).stream(compression="deflate") as socket:
        assert socket.connection.protocol.extensions == []
