"""protocol.js, imported as another page would."""

from base64 import b64decode, b64encode

import cv2
import pytest

from followspot_protocol import FrameHeader
from tests.scenes import moving_target

# Sends every frame at once, and closes the socket under the session at each of `cuts`.
STREAM = """async ({ jpegs, box, cuts }) => {
  const { Server } = await import("/static/protocol.js");
  const sockets = [];
  class WatchedServer extends Server {
    socket(path) {
      sockets.push(super.socket(path));
      return sockets.at(-1);
    }
  }
  const session = await new WatchedServer().open({ box });
  const settled = (reply) => {
    if (cuts.includes(reply.frame)) sockets.at(-1).close();
    return reply.targets?.map((target) => target.box) ?? reply.target.id;
  };
  const replies = jpegs.flatMap((jpeg, frame) => [
    session.sendFrame(Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0))),
    ...(frame === 5 ? [session.command({ type: "add", box: [200, 40, 40, 40] })] : []),
  ]);
  const answers = await Promise.all(replies.map((reply) => reply.then(settled, (e) => e.code)));
  await session.close();
  return { answers, connections: sockets.length };
}"""


@pytest.fixture
def blank_page(visit):
    return lambda server: visit(server.url, path="/healthz").page


def scene(count):
    frames, boxes = moving_target(count)
    jpegs = [b64encode(cv2.imencode(".jpg", frame)[1]).decode() for frame in frames]
    return {"jpegs": jpegs, "box": list(boxes[0]), "cuts": []}


def test_dropped_sockets_change_no_answer(blank_page, server):
    page, stream = blank_page(server), scene(30)
    stream["jpegs"][9] = b64encode(b"not a picture").decode()
    steady = page.evaluate(STREAM, stream)
    cut = page.evaluate(STREAM, stream | {"cuts": [2, 5, 20]})
    assert (steady["connections"], cut["connections"]) == (1, 4)
    assert cut["answers"] == steady["answers"]
    assert (steady["answers"][6], steady["answers"][10]) == (1, "bad_frame")
    assert len(steady["answers"][-1]) == 2


def test_a_message_past_the_limit_fails_alone(blank_page, start_server):
    page, stream = blank_page(start_server(max_message_bytes=200_000)), scene(4)
    stream["jpegs"][2] = b64encode(bytes(300_000)).decode()
    answers = page.evaluate(STREAM, stream)["answers"]
    assert answers.pop(2) == "too_large"
    assert [len(boxes) for boxes in answers] == [1, 1, 1]


def test_the_frame_header_is_the_protocols(blank_page, server):
    headers = blank_page(server).evaluate(
        """async () => {
          const { frameHeader } = await import("/static/protocol.js");
          return [[...frameHeader(0)], [...frameHeader(2 ** 52, 1.25)]];
        }"""
    )
    assert list(map(bytes, headers)) == [FrameHeader(0).pack(), FrameHeader(2**52, 1.25).pack()]


# Closes the watcher's socket, and keeps it from reconnecting while two frames go by.
WATCH = """async ({ jpegs, box }) => {
  const { Server } = await import("/static/protocol.js");
  let socket, heard, gate = null;
  class GatedServer extends Server {
    socket(path) { return (socket = super.socket(path)); }
    async call(...request) { await gate; return super.call(...request); }
  }
  const session = await new Server().open({ box });
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const send = (frame) => session.sendFrame(bytes(jpegs[frame]));
  const log = [];
  const note = (line) => (log.push(line), heard?.());
  const until = async (line) => {
    while (!log.includes(line)) await new Promise((resume) => (heard = resume));
  };
  await new GatedServer().watch(session.watchId, {
    frames: true,
    onMessage: (message) => note(`${message.type} ${message.frame ?? message.next_frame}`),
    onPicture: ({ frame, payload }) => note(`picture ${frame} ${payload.length}`),
    onState: (state) => state === "open" || note(state),
  });
  await until("state 0");
  await send(0);
  await until("result 0");
  const { promise, resolve } = Promise.withResolvers();
  gate = promise;
  socket.close();
  await until("reconnecting");
  await Promise.all([send(1), send(2)]);
  resolve();
  await until("state 3");
  await send(3);
  await session.close();
  await until("closed");
  return log;
}"""


def test_a_watcher_reconnects_and_is_told_what_it_missed(blank_page, server):
    stream = scene(4)
    log = blank_page(server).evaluate(WATCH, stream)
    assert log[1] == f"picture 0 {len(b64decode(stream['jpegs'][0]))}"
    told = [line for line in log if not line.startswith("picture")]
    assert ", ".join(told) == (
        "state 0, result 0, reconnecting, skipped 2, state 3, result 3, closed"
    )
