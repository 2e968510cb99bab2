"""H.264 and H.265 that go to the server as they are, and the sources that FFmpeg reads."""

import json
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from followspot import Frame
from followspot_client import SourceError, connect, open_source
from followspot_client.sources.units import UnitChain
from followspot_protocol import Encoding
from tests.client.cameras import PASSWORD, RtspCamera, looping
from tests.client.media import (
    BOX,
    BOX_TEXT,
    ffmpeg,
    library_boxes,
    write_camera_video,
    write_video,
    zero_packets,
)
from tests.programs import free_port, wait_until
from tests.scenes import moving_target
from tests.service.units import decode_units, encode_units

FRAMES, _ = moving_target(24)
RAW_BYTES = FRAMES[0].nbytes


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_camera_video(tmp_path_factory.mktemp("camera") / "camera.mp4", FRAMES)


@pytest.fixture(scope="module")
def pictures(video):
    return [frame.pixels for frame in open_source(video)]


def pictures_sent(server, frames, **options):
    """How many of the frames went raw. Their boxes must be the library's."""
    with connect(server.url, BOX, tracker="walsa", **options) as session:
        results = list(session.track(frames))
    sent = [Frame(result.source.pixels, result.source.timestamp_s) for result in results]
    expected = library_boxes(sent, name="walsa")
    assert [result.box for result in results] == [tuple(box) for box in expected]
    return session.bytes_sent // RAW_BYTES


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264", "h265.mkv"])
def test_a_file_without_b_frames_goes_as_it_is(server, tmp_path, name):
    codec = "libx265" if "265" in name else "libx264"
    source = open_source(write_camera_video(tmp_path / name, FRAMES, codec))
    assert pictures_sent(server, source) == 0


def test_what_the_server_could_not_decode_alike_goes_as_pictures(server, video, tmp_path):
    turned = tmp_path / "turned.mp4"
    ffmpeg("-i", video, "-c", "copy", "-metadata:s:v", "rotate=180", turned)
    reordered = write_video(tmp_path / "b.mp4", FRAMES)
    for path in (turned, reordered):
        assert pictures_sent(server, islice(open_source(path), 10)) == 10
    assert pictures_sent(server, islice(open_source(video), 10), encoding="raw") == 10
    assert pictures_sent(server, islice(open_source(video), 3, None)) == 5
    assert pictures_sent(server, islice(open_source(video), 0, None, 2)) == 9


def test_a_file_with_a_hole_or_damage_loses_no_further_frame(server, video, tmp_path):
    holed = tmp_path / "holed.mkv"
    ffmpeg("-i", video, "-c", "copy", "-bsf:v", "noise=drop=eq(n\\,4)", holed)
    assert pictures_sent(server, open_source(holed)) == 3
    damaged = zero_packets(write_camera_video(tmp_path / "damaged.mp4", FRAMES), [12])
    assert pictures_sent(server, open_source(damaged)) >= 3


@pytest.mark.parametrize("options", [{}, {"intra-refresh": 1}, {"g": 1000}])
def test_units_are_decoded_on_demand_in_any_order(options):
    chain, encoded = UnitChain(Encoding.H264, "a camera"), encode_units(FRAMES, **options)
    units, expected = list(map(chain.add, encoded)), decode_units(encoded)
    for number in (0, 1, 5, 2, *range(6, 17), 23):
        assert np.array_equal(units[number].pixels(), expected[number])


def test_a_camera_goes_as_it_is_and_a_slow_reader_holds_none_of_it_back(
    server, video, pictures, tmp_path, monkeypatch
):
    with RtspCamera(tmp_path, video) as camera:
        source = open_source(camera.address)
        assert pictures_sent(server, islice(source.unbroken_frames(), 12), mode="lossless") == 0
        monkeypatch.setattr(
            UnitChain, "decode", lambda *_: pytest.fail("the relay decoded a frame")
        )
        with connect(server.url, targets=[]) as session, closing(session.track(source)) as results:
            first = next(results)
            wait_until(lambda: session._inner._channel._ledger.tracked_frame > 20)
            later = next(results)
        monkeypatch.undo()
    assert first.frame == 0 and later.frame > 10 and not later.error
    assert any(np.array_equal(later.source.pixels, picture) for picture in pictures)


@pytest.mark.parametrize("scheme", ["udp", "srt", "rtmp"])
def test_what_drones_and_encoders_send_is_read(video, pictures, scheme):
    address = f"{scheme}://127.0.0.1:{free_port()}" + "/live/a" * (scheme == "rtmp")
    output = {
        "udp": ("-f", "mpegts", f"{address}?pkt_size=1316"),
        "srt": ("-f", "mpegts", f"{address}?mode=listener"),
        "rtmp": ("-f", "flv", "-listen", "1", address),
    }[scheme]

    def read():
        try:
            with closing(open_source(address).unbroken_frames()) as frames:
                return list(islice(frames, 4))
        except SourceError:  # it does not listen yet
            return None

    with subprocess.Popen(looping(video, *output)) as sender:
        try:
            frames = wait_until(read)
        finally:
            sender.kill()
    assert frames[0].unit.is_key
    assert any(np.array_equal(frames[0].pixels, picture) for picture in pictures)


def test_srt_without_ffmpeg_names_what_is_missing(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SourceError, match="install") as refusal:
        next(iter(open_source(f"srt://127.0.0.1:{free_port()}?passphrase={PASSWORD}")))
    assert PASSWORD not in str(refusal.value)


@contextmanager
def serving_files(folder, ranges):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            path = Path(self.translate_path(self.path))
            with suppress(ConnectionError):
                self.send_part(path.read_bytes()) if ranges and path.exists() else super().do_GET()

        def send_part(self, data):
            start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            self.send_response(206)
            self.send_header("Accept-Ranges", "bytes")
            self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
            self.send_header("Content-Length", len(data) - start)
            self.end_headers()
            self.wfile.write(data[start:])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as web:
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{web.server_port}"
        finally:
            web.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_file_on_a_web_server_is_read_whole(tmp_path, caplog, ranges):
    caplog.set_level("DEBUG")
    noise = list(np.random.default_rng(0).integers(0, 256, (12, 240, 320, 3), np.uint8))
    path = write_camera_video(tmp_path / "a.mp4", noise, crf="5")
    (tmp_path / "notes.bin").write_bytes(b"no video")
    with serving_files(tmp_path, ranges) as url:
        source = open_source(f"{url}/a.mp4?token={PASSWORD}")
        assert (source.live, source.frame_count) == (False, 12)
        assert np.array_equal(
            *([one.pixels for one in each] for each in (source, open_source(path)))
        )
        for name, cause in (("missing.mp4", "404"), ("notes.bin", "as a video")):
            with pytest.raises(SourceError, match=cause) as refusal:
                next(iter(open_source(f"{url}/{name}?token={PASSWORD}")))
            assert PASSWORD not in str(refusal.value) + caplog.text


def test_a_pipe_is_streamed_whole(server, video):
    command = [sys.executable, "-m", "followspot_cli", "stream", "-", "--url", server.url]
    piped = ffmpeg("-i", video, "-c", "copy", "-f", "mpegts", "-")
    options = "--box", BOX_TEXT, "--tracker", "walsa"
    done = subprocess.run([*command, *options], input=piped, capture_output=True, check=True)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["frame"] for line in lines] == list(range(24))
    assert lines[-1]["targets"][0]["status"] == "tracking"
    assert f"{server.url}/#session=".encode() in done.stderr
