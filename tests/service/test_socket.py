"""The WebSocket protocol itself."""

import pytest
from websockets.frames import Frame, Opcode

from tests.service.wire import BOX, FRAMES, Remote, boxes_of, http, raw


def test_messages_may_come_in_fragments(server):
    message = raw(FRAMES[0])
    with Remote.create(server).stream() as socket:
        assert boxes_of([socket.ask([message[:9], b"", message[9:]])]) == [BOX]
        assert socket.ask(['{"type":', ' "state"}'])["next_frame"] == 1


@pytest.mark.parametrize(
    ("wire", "code"),
    [
        (Frame(Opcode.TEXT, b"\xff").serialize(mask=True), 1007),
        (Frame(Opcode.BINARY, b"unmasked").serialize(mask=False), 1002),
        (Frame(Opcode.CONT, b"of nothing").serialize(mask=True), 1002),
    ],
    ids=["not UTF-8", "unmasked", "stray fragment"],
)
def test_a_breach_of_the_protocol_closes_the_socket_and_keeps_the_session(server, wire, code):
    remote = Remote.create(server)
    with remote.stream() as socket:
        socket.connection.socket.sendall(wire)
        assert socket.close_code() == code
    assert remote.state()["next_frame"] == 0


def test_a_close_is_echoed(server):
    with Remote.create(server).stream(close_timeout=60) as socket:
        socket.ask(raw(FRAMES[0]))
        socket.connection.close(1001)
        assert socket.connection.protocol.close_rcvd.code == 1001


def test_a_malformed_handshake_is_refused(server):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert http.get(f"{Remote.create(server).url}/stream", headers=upgrade).status_code == 400
