"""The sockets that take a whole video and write exports, as docs/protocol.md has them."""

import json
import socket
from base64 import b64encode
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from followspot_client import open_source
from tests.client.media import write_video, zero_packets
from tests.programs import wait_until
from tests.scenes import moving_target
from tests.service.processes import workers_of
from tests.service.wire import Socket, metric

FRAMES, BOXES = moving_target(40)


class Workspace(Socket):
    def receive(self):
        reply = self.connection.recv(timeout=120)
        return reply if isinstance(reply, bytes) else json.loads(reply)

    def load(self, data):
        """Every frame's fields, and the scan's last reply."""
        self.ask({"type": "open", "size_bytes": len(data)})
        self.ask_each([data[:1000], data[1000:]])
        frames = []
        while (reply := self.ask({"type": "scan"}))["type"] == "frames":
            frames += reply["frames"]
            if reply["done"]:
                break
        return frames, reply

    def track(self, before, after):
        """The final points, and the frames of those that came before."""
        ends = {"before": keyframe(before), "after": keyframe(after)}
        stepped = []
        while not (reply := self.ask({"type": "track", **ends, "received": len(stepped)}))["done"]:
            stepped += [point["frame"] for point in reply["points"]]
        return reply["points"], stepped


def keyframe(frame):
    return None if frame is None else {"frame": frame, "box": list(BOXES[frame])}


@contextmanager
def workspace(server, path="recordings", **options):
    url = f"{server.url.replace('http', 'ws', 1)}/{path}"
    with connect(url, proxy=None, open_timeout=120, close_timeout=0.1, **options) as connection:
        yield Workspace(connection)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "scene.mp4"
    return write_video(path, FRAMES, encoder_options={"g": "12"}, movflags="faststart")


def test_passes_that_are_used_again_give_the_points_of_fresh_ones(server, video):
    with workspace(server) as used, workspace(server) as fresh:
        for one in (used, fresh):
            one.load(video.read_bytes())
        used.track(5, 30)
        shorter = {"before": keyframe(5), "after": {"frame": 29, "box": None}}
        assert used.ask({"type": "track", **shorter})["done"]
        (earlier, stepped), (later, _) = used.track(5, 20), used.track(20, 30)
        assert stepped == [*range(5, 21), *range(20, 4, -1)][: len(stepped)]
        assert [point["frame"] for point in earlier + later] == list(range(5, 30))
        assert (earlier, later) == (fresh.track(5, 20)[0], fresh.track(20, 30)[0])
        # Without the keyframe on 30, the pass from 20 has to go further than it did.
        assert used.track(20, None)[0] == fresh.track(20, None)[0]


def test_a_damaged_video_has_the_commands_frames_in_any_order(server, tmp_path):
    path = zero_packets(write_video(tmp_path / "a.avi", FRAMES, "mjpeg", "yuvj420p"), [7, 8])
    wanted = {frame.index: frame for frame in open_source(path)}
    with workspace(server) as recording:
        frames, _ = recording.load(path.read_bytes())
        times_s = [(frame["frame"], frame["timestamp_s"]) for frame in frames]
        assert times_s == [(number, frame.timestamp_s) for number, frame in wanted.items()]
        for number in (39, 11, 10, 9, 6, 5, 6, 9, 0):
            jpeg = np.frombuffer(recording.ask({"type": "picture", "frame": number}), np.uint8)
            shown = cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
            assert min(wanted, key=lambda n: cv2.norm(shown, wanted[n].pixels)) == number
        assert recording.ask({"type": "picture", "frame": 7})["code"] == "frame_unavailable"
        assert [point["frame"] for point in recording.track(None, 12)[0]] == list(wanted)[:10]


def test_a_video_that_breaks_off_keeps_its_frames_and_says_so(server, video):
    data = video.read_bytes()
    with workspace(server) as recording:
        frames, last = recording.load(data[: len(data) * 2 // 3])
    assert 0 < len(frames) < len(FRAMES) and "breaks off" in last["warning"]


def test_a_file_cannot_name_another_file_or_an_address(server, video):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        concatenation = f"ffconcat version 1.0\nfile {video}\n"
        for text in (playlist.format(address), playlist.format(video), concatenation, ""):
            with workspace(server) as recording:
                assert recording.load(text.encode())[1]["code"] == "bad_video"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_refused_message_leaves_the_video_usable(server, video):
    def file(text):
        return {"type": "read_keyframes", "file": b64encode(text.encode()).decode()}

    with workspace(server) as recording:
        for too_early in (b"data", {"type": "scan"}, "{"):
            assert recording.ask(too_early)["code"] == "bad_request"
        recording.load(video.read_bytes())
        for message, code in [
            (b"more", "bad_request"),
            ({"type": "open", "size_bytes": 1}, "bad_request"),
            ({"type": "track"}, "bad_request"),
            ({"type": "track", "before": keyframe(9), "after": keyframe(9)}, "bad_request"),
            ({"type": "track", "before": {"frame": 40, "box": None}}, "frame_unavailable"),
            ({"type": "track", "before": {"frame": 3, "box": [9, 9, 2, 2]}}, "bad_box"),
            ({"type": "track", "before": {"frame": 3, "box": [900, 9, 20, 20]}}, "bad_box"),
            ({"type": "track", "before": keyframe(3), "tracker": "fuzed"}, "bad_settings"),
            (file("frame,target,x,y,w,h\n40,0,9,9,20,20\n"), "frame_unavailable"),
            (file("no keyframes"), "bad_request"),
            ({"type": "export", "format": "pdf"}, "bad_request"),
            ({"type": "write", "frames": []}, "bad_request"),
        ]:
            assert recording.ask(message)["code"] == code, message
        assert len(recording.track(36, None)[0]) == 4


def test_limits_keys_and_what_is_given_back(start_server, video):
    data = video.read_bytes()
    limits = {"max_video_bytes": len(data) + 1, "max_pixels": 320 * 240}
    server = start_server(api_keys=["all"], watch_keys=["watch"], **limits)
    allowed, watching = ({"Authorization": f"Bearer {key}"} for key in ("all", "watch"))
    for path, headers, status in [
        ("recordings", watching, "401"),
        ("exports", {}, "401"),
        ("recordings", allowed | {"Origin": "http://elsewhere.example"}, "403"),
    ]:
        with pytest.raises(InvalidStatus, match=status):
            workspace(server, path, additional_headers=headers).__enter__()
    with workspace(server, "exports", additional_headers=watching) as exports:
        assert exports.ask({"type": "open", "size_bytes": 9})["code"] == "bad_request"
        assert exports.ask(b"data")["code"] == "bad_request"
        assert exports.ask({"type": "export", "format": "mot"})["suffix"] == ".mot.txt"

    budget, [worker] = server.service.budget, workers_of(server)
    with workspace(server, additional_headers=allowed) as waiting:
        with workspace(server, additional_headers=allowed) as first:
            first.load(data)
            assert sum(one.summary.size_bytes for one in server.service.pool.workers[0].sessions)
            for size_bytes, code in ((len(data) + 2, "too_large"), (2, "over_capacity")):
                assert waiting.ask({"type": "open", "size_bytes": size_bytes})["code"] == code
        wait_until(lambda: not server.service.pool.workers[0].sessions)
        assert server.service.disk.used_bytes == budget.scratch_bytes == 0
        large = write_video(video.with_name("large.mp4"), [np.zeros((240, 322, 3), np.uint8)])
        assert waiting.load(large.read_bytes())[1]["code"] in ("too_large", "bad_video")
        worker.kill()
        waiting.send({"type": "scan"})
        assert waiting.close_code() == 1011


def test_an_export_takes_a_late_start_but_no_frame_out_of_order(server):
    def write(*numbers):
        frames = [{"frame": number, "size": [9, 9], "targets": []} for number in numbers]
        return exports.ask({"type": "write", "frames": frames})

    with workspace(server, "exports") as exports:
        exports.ask({"type": "export", "format": "jsonl"})
        assert json.loads(write(2**40))["frame"] == 2**40
        assert write(2**40)["code"] == write(2**41)["code"] == "bad_request"
        exports.ask({"type": "export", "format": "otb"})
        assert write(2**40)["code"] == "too_large"


def test_the_disk_is_counted(server, video):
    with workspace(server) as recording:
        recording.ask({"type": "open", "size_bytes": 12345})
        wait_until(lambda: metric(server, "video_bytes") == 12345)
    wait_until(lambda: metric(server, "video_bytes") == 0)
