"""Adding, labelling, correcting and removing targets."""

from base64 import b64decode, b64encode

import cv2
import numpy as np
import pytest

from followspot import Box
from followspot_protocol import Window
from tests.scenes import moving_target, paste
from tests.service.wire import (
    BOX,
    BOXES,
    FRAMES,
    Remote,
    boxes_of,
    encode,
    http,
    library_boxes,
    raw,
    refusal,
)

OTHER = [220.0, 30.0, 44.0, 36.0]
PAIRS = [paste(frame, OTHER, seed=9) for frame in FRAMES[:10]]
MESSAGES = list(map(raw, PAIRS))


def image_of(frame):
    return b64encode(encode(frame)).decode()


@pytest.fixture
def socket(server):
    with Remote.create(server).stream() as socket:
        yield socket


def test_targets_come_and_go_without_touching_each_other(socket):
    replies = socket.ask_each(MESSAGES[:2])
    added = socket.ask({"type": "add", "box": OTHER, "label": "=<b>", "request_id": "a"})
    assert (added["target"]["id"], added["target"]["status"]) == (1, "pending")
    replies += socket.ask_each(MESSAGES[2:5])
    assert replies[-1]["targets"][1]["label"] == "=<b>"
    socket.ask({"type": "label", "target": 1, "label": "bus"})
    replies += socket.ask_each(MESSAGES[5:7])
    assert replies[-1]["targets"][1]["label"] == "bus"
    socket.ask({"type": "remove", "target": 1})
    replies += socket.ask_each(MESSAGES[7:])
    assert boxes_of(replies, 0) == library_boxes(PAIRS)
    assert boxes_of(replies, 1) == library_boxes(PAIRS[2:7], OTHER)
    assert socket.ask({"type": "add", "box": OTHER})["target"]["id"] == 2


def test_partly_decoded_jpegs_keep_targets_apart_too(server):
    frames, truths = moving_target(6, (960, 540), start=(500, 200, 200, 240))
    jpegs = [encode(paste(frame, OTHER, seed=9), ".jpg") for frame in frames]
    alone = Remote.create(server, box=truths[0]).post_frames(jpegs)
    together = Remote.create(server, box=truths[0], targets=[{"box": OTHER}]).post_frames(jpegs)
    assert boxes_of(alone) == boxes_of(together)


@pytest.mark.parametrize("with_image", [False, True])
def test_a_correction_catches_up_from_the_frame_that_was_seen(socket, with_image):
    socket.ask_each(MESSAGES[:8])
    command = {"type": "correct", "target": 0, "box": OTHER, "frame": 3}
    ack = socket.ask(command | ({"image": image_of(PAIRS[3])} if with_image else {}))
    replies = socket.ask_each(MESSAGES[8:])
    assert [ack["target"]["box"], *boxes_of(replies)] == library_boxes(PAIRS[3:], OTHER)[-3:]
    assert socket.ask(raw(PAIRS[5], frame=5))["targets"][0]["box"] == library_boxes(PAIRS[:6])[5]


def test_a_correction_needs_its_image_once_the_frame_has_left_the_buffer(start_server):
    with Remote.create(start_server(history_bytes=3 * len(MESSAGES[0]))).stream() as socket:
        socket.ask_each(MESSAGES[:8])
        command = {"type": "correct", "box": BOXES[2], "frame": 2}
        assert socket.ask(command)["code"] == "frame_unavailable"
        ack = socket.ask(command | {"image": image_of(PAIRS[2])})
    assert Box(*ack["target"]["box"]).iou(BOXES[7]) > 0.7


def test_a_box_outside_a_held_window_needs_its_image(socket):
    window = Window((0, 0), 1.0, (320, 240))
    socket.ask_each([MESSAGES[0], *(raw(frame[:, :180], window=window) for frame in PAIRS[1:4])])
    command = {"type": "add", "box": OTHER, "frame": 1}
    assert socket.ask(command)["code"] == "frame_unavailable"
    assert socket.ask(command | {"image": image_of(PAIRS[1])})["target"]["box"] == OTHER
    assert Box(*boxes_of([socket.ask(MESSAGES[4])], 1)[0]).iou(Box(*OTHER)) > 0.8


def test_a_change_sent_twice_is_made_once(socket):
    command = {"type": "add", "box": OTHER, "request_id": "once"}
    assert socket.ask(command) == socket.ask(command)
    assert len(socket.ask({"type": "state"})["targets"]) == 2


def test_refused_commands_leave_the_session_as_it_was(socket):
    refused = [
        ("{", "bad_request"),
        ("[]", "bad_request"),
        ({"type": "dance"}, "bad_request"),
        ({"type": "add", "box": OTHER, "lable": "x"}, "bad_request"),
        ({"type": "add", "box": OTHER, "image": "a"}, "bad_request"),
        ({"type": "add", "box": [1, 2, 3]}, "bad_box"),
        ({"type": "add", "box": [900, 900, 40, 40]}, "bad_box"),
        ({"type": "add", "box": OTHER, "params": {"weights": "models"}}, "bad_settings"),
        ({"type": "correct", "box": [0.1, 0.1, 0.2, 0.2], "frame": 1}, "bad_box"),
        ({"type": "correct", "box": [900, 900, 40, 40], "frame": 1}, "bad_box"),
        ({"type": "correct", "box": OTHER, "frame": 99}, "frame_unavailable"),
        ({"type": "correct", "box": OTHER, "image": "AAAA"}, "bad_frame"),
        ({"type": "remove", "target": 4}, "target_not_found"),
    ]
    replies = socket.ask_each(MESSAGES[:3])
    assert [socket.ask(command)["code"] for command, _ in refused] == [code for _, code in refused]
    assert socket.ask({"type": "add", "request_id": "r"})["request_id"] == "r"
    replies += socket.ask_each(MESSAGES[3:6])
    assert [len(reply["targets"]) for reply in replies] == [1] * 6
    assert boxes_of(replies) == library_boxes(PAIRS[:6])


def test_a_box_that_does_not_fit_is_reported_beside_the_other_results(server):
    remote = Remote.create(server, targets=[{"box": [900, 900, 40, 40]}])
    (reply,) = remote.post_frames(MESSAGES[:1])
    assert boxes_of([reply]) == [BOX]
    assert [(fault["target"], fault["code"]) for fault in reply["faults"]] == [(1, "bad_box")]


def test_rest_changes_reach_a_running_stream(server):
    remote = Remote.create(server)
    with remote.stream() as socket:
        socket.ask_each(MESSAGES[:3])
        body = {"box": OTHER, "frame": 1, "tracker": "asla"}
        added = http.post(f"{remote.url}/targets", json=body)
        assert (added.status_code, added.json()["target"]["tracker"]) == (201, "asla")
        http.put(f"{remote.url}/targets/1/label", json={"label": "van"}).raise_for_status()
        http.put(f"{remote.url}/targets/1/box", json={"box": BOX}).raise_for_status()
        http.delete(f"{remote.url}/targets/0").raise_for_status()
        (target,) = socket.ask(MESSAGES[3])["targets"]
    assert (target["id"], target["label"], target["box"]) == (1, "van", BOX)
    assert refusal(http.delete(f"{remote.url}/targets/0")) == (404, "target_not_found")


def test_insight_has_templates_and_patch_weights(server):
    remote = Remote.create(server)
    assert http.get(f"{remote.url}/targets/0/insight").json()["templates"] == []
    remote.post_frames(MESSAGES[:2])
    insight = http.get(f"{remote.url}/targets/0/insight").json()
    template = cv2.imdecode(np.frombuffer(b64decode(insight["templates"][0]), np.uint8), -1)
    assert template.shape == (32, 32) and template.std() > 5
    assert np.sum(insight["patch_weights"]) == pytest.approx(1, abs=1e-3)


def test_targets_are_limited(start_server):
    server = start_server(max_targets=2)
    remote = Remote.create(server, targets=[{"box": OTHER}])
    one_more = http.post(f"{remote.url}/targets", json={"box": BOX})
    three = http.post(f"{server.url}/sessions", json={"targets": [{"box": BOX}] * 3})
    assert refusal(one_more) == refusal(three) == (409, "too_many_targets")
