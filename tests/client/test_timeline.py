"""The numbers and times of a video's frames, when it is damaged or oddly stamped."""

import numpy as np
import pytest

from followspot_client import TruncatedSourceError, open_source
from followspot_client.sources import video
from tests.client.media import ffmpeg, write_video, zero_packets
from tests.scenes import moving_target

FRAMES, _ = moving_target(90)
H264 = "-c:v libx264 -x264-params keyint=30:scenecut=0:b-adapt=0:bframes=3"


@pytest.fixture(autouse=True, params=[1, 4])
def _threads(request, monkeypatch):
    """With several, a decoder reports a bad packet some packets later."""
    monkeypatch.setattr(video.Recording, "threads", request.param)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("original") / "scene.mkv", FRAMES, "ffv1")


@pytest.fixture
def encode(original, tmp_path):
    def encode_as(name, options):
        ffmpeg("-i", original, *options.split(), tmp_path / name)
        return tmp_path / name

    return encode_as


def number_shown(frame):
    band = frame.pixels[80:220:4, ::2].astype(np.int16)
    return np.argmin([np.abs(band - other[80:220:4, ::2]).sum() for other in FRAMES])


@pytest.mark.parametrize(
    ("name", "options", "packets"),
    [
        ("b-frames.mp4", H264, [28]),
        ("b-frames.mkv", H264, [25]),
        ("several.mp4", H264, [26, 27, 28]),
        ("b-frames.avi", H264, [28]),
        ("webcam.avi", "-c:v mjpeg", [28]),
        ("first.avi", "-c:v mjpeg", [0, 28]),
        ("long-gap.mov", "-c:v mjpeg", range(5, 29)),
    ],
)
def test_frames_after_damage_keep_their_numbers(encode, caplog, name, options, packets):
    path = zero_packets(encode(name, options), packets)
    frames = list(open_source(path))
    checksums = ffmpeg("-v", "quiet", "-i", path, "-vsync", "passthrough", "-f", "framecrc", "-")
    assert len(frames) == sum(not line.startswith(b"#") for line in checksums.splitlines()) < 90
    assert [frame.index for frame in frames[-60:]] == list(range(30, 90))
    for frame in (frames[0], *frames[-60::10]):
        assert number_shown(frame) == frame.index
        assert frame.timestamp_s == pytest.approx(frame.index / 30, abs=1e-3)
    assert "cannot be decoded" in caplog.text


def test_a_stand_in_for_a_lost_key_frame_uses_up_no_number(encode):
    path = zero_packets(encode("mpeg4.avi", "-c:v mpeg4 -bf 2 -g 30"), [0])
    *_, last = open_source(path)
    assert last.index == number_shown(last) == 89


def test_a_video_whose_end_is_wiped_does_not_pass_for_whole(encode):
    path = zero_packets(encode("wiped.mp4", H264), range(60, 90))
    kept = []
    with pytest.raises(TruncatedSourceError, match="breaks off"):
        kept.extend(frame.index for frame in open_source(path))
    assert kept == list(range(len(kept))) and len(kept) >= 58


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("h264.avi", H264),
        ("h264.asf", H264),
        ("pyramid.avi", "-c:v libx264 -x264-params b-adapt=0:bframes=16"),
        ("mpeg4.avi", "-c:v mpeg4 -bf 2"),
    ],
)
def test_b_frames_get_the_times_that_they_have_in_mp4(encode, caplog, name, options):
    frames = list(open_source(encode(name, options)))
    assert [frame.index for frame in frames] == list(range(90))
    assert [frame.timestamp_s for frame in frames] == pytest.approx(np.arange(90) / 30, abs=1e-3)
    assert not caplog.text


def test_time_runs_on_where_two_recordings_were_joined(encode):
    path = encode("joined.ts", H264)
    path.write_bytes(path.read_bytes() * 2)
    times_s = [frame.timestamp_s for frame in open_source(path)]
    assert np.diff(times_s) == pytest.approx([1 / 30] * 179, abs=1e-3)


def test_a_pause_in_a_sound_video_uses_up_no_numbers(encode, caplog):
    path = encode("paused.mp4", f"-vf select=not(between(n\\,10\\,19)) -vsync vfr {H264}")
    frames = list(open_source(path))
    assert [frame.index for frame in frames] == list(range(80))
    assert frames[10].timestamp_s == pytest.approx(20 / 30)
    assert not caplog.text
