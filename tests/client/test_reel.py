"""Going backwards gives the frames that going forwards gave, whatever the container."""

import tracemalloc
import zlib

import pytest

from followspot_client import open_source
from followspot_client.sources import Reel, SeekableVideo, seeking
from tests.client.media import ffmpeg, write_folder, write_video, zero_packets
from tests.scenes import moving_target

FRAMES, _ = moving_target(60, size_wh=(160, 120), start=(4, 8, 30, 30))
FRAME_BYTES = FRAMES[0].nbytes
H264 = "-c:v libx264 -preset veryfast -x264-params keyint=10:scenecut=0:b-adapt=0:bframes=3"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("original") / "scene.mkv", FRAMES, "ffv1")


def told(frames):
    return [(one.index, one.timestamp_s, zlib.crc32(one.pixels)) for one in frames if one]


def check_both_ways(source):
    forwards, reel = told(source), Reel(source, 13 * FRAME_BYTES)
    last = forwards[-1][0]
    assert told(reel.between(last, 0)) == forwards[::-1]
    assert told(reel.between(5, 41)) == [one for one in forwards if 5 <= one[0] <= 41]
    assert told(reel.between(35, None)) == [one for one in forwards if one[0] >= 35]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", H264),
        ("open-gop.mkv", f"{H264}:open-gop=1"),
        ("broadcast.ts", H264),
        ("b-frames.avi", H264),
        ("uneven.mp4", f"-vf select=not(between(n\\,10\\,19)) -vsync vfr {H264}"),
        ("upside-down.avi", "-c:v rawvideo -pix_fmt bgr24 -flipped_raw_rgb 1"),
    ],
)
def test_seeking_finds_the_same_frames(original, tmp_path, monkeypatch, caplog, name, options):
    monkeypatch.setattr(seeking, "_SLOW_AFTER_FRAMES", 0)
    ffmpeg("-i", original, *options.split(), tmp_path / name)
    check_both_ways(SeekableVideo(open_source(tmp_path / name)))
    assert not caplog.text


def test_recordings_that_were_joined_are_not_mixed_up(original, tmp_path):
    ffmpeg("-i", original, *H264.split(), path := tmp_path / "first.ts")
    ffmpeg("-i", original, "-vf", "hflip", *H264.split(), other := tmp_path / "second.ts")
    path.write_bytes(path.read_bytes() + other.read_bytes())
    check_both_ways(SeekableVideo(open_source(path)))


def test_without_seeking_it_is_slow_but_right(original, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(seeking, "_SLOW_AFTER_FRAMES", 0)
    ffmpeg("-i", original, *H264.split(), path := tmp_path / "bare.h264")
    check_both_ways(SeekableVideo(open_source(path)))
    assert caplog.text.count("going back is slow") == 1


def test_damage_leaves_the_same_gaps_and_is_told_once(original, tmp_path, caplog):
    ffmpeg("-i", original, "-c:v", "mjpeg", path := tmp_path / "webcam.avi")
    check_both_ways(SeekableVideo(open_source(zero_packets(path, [0, 34, 35, 47]))))
    assert caplog.text.count("is damaged") == 1


def test_a_folder_of_images(tmp_path):
    check_both_ways(open_source(write_folder(tmp_path / "frames", FRAMES, ".bmp")))


def test_going_back_holds_no_more_than_the_limit(tmp_path):
    folder = open_source(write_folder(tmp_path / "frames", FRAMES, ".jpg"))
    assert folder.frame_count == len(told(folder))  # and so the decoders are imported
    tracemalloc.start()
    try:
        assert len(told(Reel(folder, 8 * FRAME_BYTES).between(59, 0))) == 60
        assert tracemalloc.get_traced_memory()[1] < 20 * FRAME_BYTES
    finally:
        tracemalloc.stop()
