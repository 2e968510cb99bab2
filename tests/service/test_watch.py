"""Read-only sockets, at the session's own replica and at another."""

import socket as sockets
from contextlib import ExitStack

import numpy as np
import pytest
from pydantic import ValidationError
from websockets.exceptions import InvalidStatus

from followspot_service import ServerSettings
from tests.programs import wait_until
from tests.service.processes import leave_idle, worker_of
from tests.service.units import decode_units, encode_units, framed
from tests.service.wire import BOXES, FRAMES, Remote, encode, http, metric, raw, refusal

MESSAGES = [raw(frame, frame=number) for number, frame in enumerate(FRAMES)]
UNITS = encode_units(FRAMES)


@pytest.fixture(params=["same replica", "another replica"])
def servers(request, monkeypatch):
    """Where the sender is, and where the watchers are."""
    if request.param == "same replica":
        return [request.getfixturevalue("server")] * 2
    monkeypatch.setattr("followspot_service.ownership.replica._HANDOVER_S", 30)
    monkeypatch.setattr("followspot_service.watching.audiences._SILENCE_S", 30)
    store = request.getfixturevalue("valkey").url
    start_server = request.getfixturevalue("start_server")
    return [start_server(store=store, lease_s=60, checkpoint_interval_s=600) for _ in range(2)]


def until_frame(watcher, frame):
    """All that the watcher gets, up to that frame's result."""
    seen = [watcher.receive()]
    while not (is_result(seen[-1]) and seen[-1]["frame"] == frame):
        seen.append(watcher.receive())
    return seen


def is_result(message):
    return isinstance(message, dict) and message["type"] == "result"


def check_results_changes_and_the_end(home, away):
    remote = Remote.create(home, box=None, targets=[])
    link = Remote(away, remote.state()["watch_id"])
    with link.watch() as plain, link.watch("true") as viewer:
        assert plain.receive()["targets"] == viewer.receive()["targets"] == []
        with remote.stream() as sender:
            told = sender.ask_each(MESSAGES[:2])
            box = {"box": list(BOXES[1]), "frame": 1}
            told.append(http.post(f"{remote.through(away).url}/targets", json=box).json())
            assert sender.ask(b"no picture")["type"] == "error"
            told += sender.ask_each([encode(FRAMES[3]), {"type": "remove", "target": 0}])
        shown = [viewer.receive() for _ in range(len(told) + 3)]
        with link.watch("true") as newcomer:
            assert newcomer.receive()["next_frame"] == 4 and newcomer.receive() == shown[5]
        http.delete(remote.url)
        assert [plain.receive() for _ in told] == told and plain.close_code() == 4404
    assert [message for message in shown if isinstance(message, dict)] == told
    for at, sent in ((0, FRAMES[0].tobytes()), (2, FRAMES[1].tobytes()), (5, encode(FRAMES[3]))):
        header, payload = shown[at]
        assert (header.frame, payload) == (shown[at + 1]["frame"], sent)


def check_a_newcomer_can_decode_the_video_at_once(home, away):
    remote, messages = Remote.create(home), framed(UNITS)
    with remote.stream() as sender:
        sender.ask_each(messages[:12])
        with remote.through(away).watch("true") as viewer:
            sender.ask_each(messages[12:14])
            _, *seen = until_frame(viewer, 13)
    pictures = [message for message in seen if not is_result(message)]
    assert [header.frame for header, _ in pictures] == list(range(8, 14))
    assert [message["frame"] for message in seen if is_result(message)] == [12, 13]
    decoded = decode_units([payload for _, payload in pictures])
    assert np.array_equal(decoded, decode_units(UNITS)[8:14])


def check_a_slow_watcher_skips_ahead_and_holds_nobody_back(home, away):
    """Its replica keeps 16 MiB of the 46 MB. More may be on the way there when the sender ends."""
    remote, count = Remote.create(home, box=None, targets=[]), 200
    connection = sockets.socket()
    connection.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 2**16)
    connection.connect(("127.0.0.1", away.port))
    with remote.through(away).watch("true", sock=connection, max_queue=1) as slow:
        with remote.through(away).watch("true") as other, remote.stream() as sender:
            assert all(map(is_result, sender.ask_each([raw(FRAMES[0])] * count)))
            until_frame(other, count - 1)
        told = [one for one in until_frame(slow, count - 1)[1:] if isinstance(one, dict)]
    assert sum(map(is_result, told)) < count / 2
    last = -1
    for message, following in zip(told, [*told[1:], None], strict=True):
        if message["type"] == "skipped":
            assert message["frame"] > last and following["type"] == "state"
        elif is_result(message):
            assert message["frame"] == last + 1
        last = message.get("frame", last)


def check_a_watcher_gets_each_result_once_across_a_move(home, away):
    remote = Remote.create(home)
    with remote.through(away).watch() as watcher:
        with remote.stream() as sender:
            sender.ask_each(MESSAGES[:3])
            sender.ask({"type": "label", "label": "stored"})
            sender.ask_each(MESSAGES[3:6])
            seen = until_frame(watcher, 5)
            worker_of(home, remote).kill()
            assert sender.close_code() == 1012
        with remote.through(away).stream() as sender:
            sender.ask_each(MESSAGES[3:9])
        seen += until_frame(watcher, 8)
    assert [message["frame"] for message in seen if "frame" in message] == list(range(9))


def test_watchers_follow_a_session(servers):
    """Together, as replicas are slow to start."""
    check_results_changes_and_the_end(*servers)
    check_a_newcomer_can_decode_the_video_at_once(*servers)
    check_a_slow_watcher_skips_ahead_and_holds_nobody_back(*servers)
    if servers[0] is not servers[1]:
        check_a_watcher_gets_each_result_once_across_a_move(*servers)
    wait_until(lambda: metric(servers[1], "watchers") == 0)


def test_a_watch_link_gives_no_control(server):
    remote = Remote.create(server)
    state = remote.state()
    link = Remote(server, state["watch_id"])
    assert state["watch_url"] == f"{link.url.replace('http', 'ws', 1)}/watch"
    with link.watch() as watcher:
        greeting = watcher.receive()
        assert greeting == http.get(f"{link.url}/watch").json() and remote.id not in str(greeting)
        assert watcher.ask({"type": "remove", "target": 0})["code"] == "forbidden"
    for response in (http.get(link.url), http.delete(link.url), link.post_frame(MESSAGES[0])):
        assert refusal(response) == (404, "session_not_found")
    for refused, status in (
        (link.stream(), 404),
        (link.watch("maybe"), 422),
        (Remote(server, "0" * 40).watch(), 404),
        (link.watch(origin="https://elsewhere.example"), 403),
    ):
        with pytest.raises(InvalidStatus, match=str(status)), refused:
            pass
    assert len(remote.state()["targets"]) == 1


def test_a_watch_key_only_watches_and_a_watcher_keeps_no_session_alive(start_server):
    with pytest.raises(ValidationError, match="guard nothing"):
        ServerSettings(watch_keys=["look"])
    server = start_server(api_keys=["full"], watch_keys=["look"])
    full, look = ({"Authorization": f"Bearer {key}"} for key in ("full", "look"))
    state = http.post(f"{server.url}/sessions", json={"targets": []}, headers=full).json()
    remote = Remote(server, state["id"])
    with ExitStack() as watching:
        watcher = watching.enter_context(remote.watch(additional_headers=look))
        leave_idle(server, remote)
        assert watcher.receive()["type"] == "state" and watcher.close_code() == 4404
    for path in ("/sessions", f"/sessions/{remote.id}", f"/sessions/{remote.id}/export"):
        assert refusal(http.get(server.url + path, headers=look)) == (401, "unauthorized")
    with pytest.raises(InvalidStatus, match="401"), remote.watch():
        pass
