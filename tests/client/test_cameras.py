import logging
import traceback
from itertools import islice

import cv2
import numpy as np
import pytest

from followspot_client import SourceError, open_source
from followspot_client.sources.address import public_name
from tests.client.cameras import JPEG, PASSWORD, PICTURE, FakeCapture, MjpegCamera, RtspCamera
from tests.programs import wait_until


@pytest.mark.parametrize("with_lengths", [True, False])
def test_mjpeg_frames_keep_their_bytes_and_the_cameras_clock(with_lengths):
    with MjpegCamera(with_lengths) as camera:
        first, second = islice(open_source(camera.address), 2)
    assert first.encoded == second.encoded == JPEG
    assert (first.index, first.timestamp_s) == (0, 0)
    assert second.timestamp_s == pytest.approx(second.index)


@pytest.mark.parametrize(("fresh_s", "streams"), [(600, 1), (-1, 2)])
def test_the_connection_that_told_the_kind_is_read_while_fresh(monkeypatch, fresh_s, streams):
    monkeypatch.setattr("followspot_client.sources.mjpeg._FRESH_S", fresh_s)
    with MjpegCamera() as camera:
        assert next(iter(open_source(camera.address))).encoded == JPEG
        wait_until(lambda: camera.streams == streams)


@pytest.mark.parametrize("with_lengths", [True, False])
@pytest.mark.parametrize("parameter", ["", "; boundary=other", '; boundary="frame"'])
def test_the_boundary_is_the_one_that_the_stream_uses(parameter, with_lengths):
    with MjpegCamera(with_lengths, parameter=parameter) as camera:
        assert [frame.encoded for frame in islice(open_source(camera.address), 2)] == [JPEG] * 2


@pytest.mark.parametrize("digest", ["MD5", "MD5-sess", "SHA-256", "SHA-256-sess"])
def test_a_digest_login_is_answered_and_no_log_holds_the_password(digest, caplog):
    caplog.set_level(logging.DEBUG)
    with MjpegCamera(digest=digest) as camera:
        assert next(iter(open_source(f"{camera.address}?pwd={PASSWORD}"))).encoded == JPEG
        with pytest.raises(SourceError, match="Unauthorized"):
            next(iter(open_source(camera.address.replace(PASSWORD, "wrong"))))
    assert PASSWORD not in caplog.text


def test_an_unknown_digest_is_named_as_the_cause():
    with MjpegCamera(digest="SHA-3") as camera, pytest.raises(SourceError, match="kind of Digest"):
        next(iter(open_source(camera.address)))


def test_a_slow_reader_gets_the_newest_frame():
    with MjpegCamera() as camera:
        frames = iter(open_source(camera.address))
        previous = next(frames)

        def has_jumped_a_backlog():
            nonlocal previous
            enough = camera.sent + 10
            wait_until(lambda: camera.sent >= enough)
            before, previous = previous, next(frames)
            return previous.index - before.index > 5

        wait_until(has_jumped_a_backlog)


@pytest.mark.parametrize("kind", ["mjpeg", "rtsp"])
def test_a_wrong_password_is_reported_and_not_shown(kind, tmp_path):
    with MjpegCamera() if kind == "mjpeg" else RtspCamera(tmp_path) as camera:
        address = camera.address.replace(PASSWORD, f"{PASSWORD}-wrong") + f"?pwd={PASSWORD}"
        with pytest.raises(SourceError, match="Unauthorized") as refusal:
            next(iter(open_source(address)))
    assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


def test_a_cameras_web_page_is_told_from_its_stream():
    with MjpegCamera() as camera, pytest.raises(SourceError, match="text/html, not MJPEG"):
        next(iter(open_source(camera.address.replace("/video", "/index.html"))))


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:SECRET@camera:554/1",
        "rtsp://admin:x@SECRET@camera/1",
        "rtsp://admin:SECRET/x@camera/1",
        "rtsp://admin:SECRET#x@camera/1",
        "rtsp://admin:[SECRET@camera/1",
        "rtsp://camera/user=admin&password=SECRET&channel=1",
        "http://camera/video?pwd=x@SECRET",
    ],
)
def test_no_shown_address_holds_a_password(address):
    assert "SECRET" not in public_name(address)


@pytest.mark.parametrize("backend", ["V4L2", "MSMF"])
def test_a_webcams_jpegs_are_kept_where_its_driver_gives_them(monkeypatch, backend):
    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)
    monkeypatch.setattr(FakeCapture, "backend", backend)
    frame = next(iter(open_source("0")))
    assert frame.encoded == (JPEG if backend == "V4L2" else None)
    assert np.abs(frame.pixels.astype(int) - PICTURE).mean() < 3
    with pytest.raises(SourceError, match="cannot open camera 7"):
        next(iter(open_source(7)))
