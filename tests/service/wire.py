"""A bare client, written from docs/protocol.md, and the library's answers to compare with."""

import json
from contextlib import contextmanager

import cv2
import httpx
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import followspot
from followspot_protocol import Encoding, FrameHeader, parse_reply, split_frame
from tests.scenes import moving_target

TRACKER = "walsa"
FRAMES, BOXES = moving_target(24)
BOX = list(BOXES[0])

http = httpx.Client(timeout=120, trust_env=False)


def encode(pixels, extension=".png", *options):
    return cv2.imencode(extension, pixels, options)[1].tobytes()


def without_huffman_tables(jpeg):
    return jpeg[: jpeg.index(b"\xff\xc4")] + jpeg[jpeg.index(b"\xff\xda") :]


def raw(pixels, **fields):
    encoding = Encoding.of_raw(pixels.shape[2] if pixels.ndim == 3 else 1, pixels.itemsize)
    header = FrameHeader(encoding=encoding, size_wh=pixels.shape[1::-1], **fields)
    return header.pack() + pixels.tobytes()


def library_boxes(frames, box=BOX, tracker=TRACKER, **options):
    tracker = followspot.create(tracker, **options)
    first, *rest = frames
    results = [tracker.init(first, box), *map(tracker.update, rest)]
    return [list(result.box) for result in results]


def boxes_of(replies, target=0):
    return [one["box"] for reply in replies for one in reply["targets"] if one["id"] == target]


def metric(server, name):
    lines = http.get(f"{server.url}/metrics").text.splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(f"followspot_{name} "))


def refusal(response):
    """The status and code of a response that has the one error shape."""
    reply = parse_reply(response.text)
    assert reply.type == "error" and reply.message
    return response.status_code, reply.code


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, message):
        self.connection.send(json.dumps(message) if isinstance(message, dict) else message)

    def receive(self):
        """A reply's fields, or the header and the payload of a watcher's picture."""
        text = self.connection.recv(timeout=120)
        if isinstance(text, bytes):
            return split_frame(text)
        parse_reply(text)
        return json.loads(text)

    def ask(self, message):
        self.send(message)
        return self.receive()

    def ask_each(self, messages):
        return [self.ask(message) for message in messages]

    def close_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            self.receive()
        return closed.value.rcvd and closed.value.rcvd.code


class Remote:
    """A session on a server."""

    def __init__(self, server, session_id):
        self.id = session_id
        self.url = f"{server.url}/sessions/{session_id}"

    @classmethod
    def create(cls, server, **fields):
        response = http.post(
            f"{server.url}/sessions", json={"box": BOX, "tracker": TRACKER} | fields
        )
        assert response.status_code == 201, response.text
        return cls(server, response.json()["id"])

    def through(self, server):
        return Remote(server, self.id)

    def state(self):
        return http.get(self.url).raise_for_status().json()

    def post_frame(self, message):
        return http.post(f"{self.url}/frames", content=message)

    def post_frames(self, messages):
        return [self.post_frame(message).json() for message in messages]

    def stream(self, mode="lossless", **options):
        return self._socket(f"stream?mode={mode}", options)

    def watch(self, frames="false", **options):
        return self._socket(f"watch?frames={frames}", options)

    @contextmanager
    def _socket(self, path, options):
        url = f"{self.url.replace('http', 'ws', 1)}/{path}"
        options = {"proxy": None, "open_timeout": 120, "close_timeout": 0.1} | options
        with connect(url, ping_interval=None, **options) as connection:
            yield Socket(connection)
