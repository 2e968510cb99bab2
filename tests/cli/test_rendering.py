"""What `--render` keeps of its source: sound, shape and colours."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from tests.client.media import BOX_TEXT, ffmpeg, write_video
from tests.scenes import moving_target

RATE = 48_000
BEEP = "aevalsrc='if(between(t,1.5,1.6),0.5*sin(2*PI*880*t),0)':d=3:s=44100"


@pytest.fixture(scope="module")
def silent(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("media") / "two-seconds.mp4", moving_target(60)[0])


def render(cli, source, *options, name="out.mp4"):
    code, _, messages = cli("track", source, "--box", BOX_TEXT, "--render", name, *options)
    assert code == 0, messages
    return name


def beep_and_end_s(path, track=0):
    """Counted from the first picture."""
    with av.open(path) as container:
        picture_s = next(container.decode(video=0)).time
    with av.open(path) as container:
        frames = list(container.decode(audio=track))
    times_s = np.concatenate([f.time + np.arange(f.samples) / f.rate for f in frames]) - picture_s
    levels = np.concatenate([np.atleast_2d(frame.to_ndarray())[0] for frame in frames])
    return times_s[np.argmax(np.abs(levels) > 0.5 * np.abs(levels).max())], times_s[-1]


@pytest.mark.parametrize("start", [0, 36])
@pytest.mark.parametrize(
    ("name", "codec", "rendered"),
    [
        ("phone.mp4", "aac", "out.mp4"),
        ("camera.mov", "pcm_s16le", "out.mkv"),
        ("screen.mkv", "libopus", "out.mov"),
        ("broadcast.ts", "mp2", "out.mp4"),
        ("old.avi", "pcm_s16le", "out.mp4"),
    ],
)
def test_sound_stays_in_step_and_ends_with_the_picture(cli, silent, name, codec, rendered, start):
    ffmpeg("-i", silent, "-f", "lavfi", "-i", BEEP, "-c:v", "libx264", "-c:a", codec, name)
    beep_s, end_s = beep_and_end_s(render(cli, name, "--start", start, name=rendered))
    assert beep_s == pytest.approx(1.5 - start / 30, abs=0.015)
    assert end_s == pytest.approx(2 - start / 30, abs=0.03)


def test_every_soundtrack_is_kept_even_one_that_starts_late(cli, command, silent):
    inputs = "-i", silent, "-f", "lavfi", "-i", BEEP, "-itsoffset", 0.2, "-f", "lavfi", "-i", BEEP
    tracks = "-map 0 -map 1 -map 2 -c:v copy -c:a flac -ac:a:1 6 two.mkv"
    ffmpeg(*inputs, *tracks.split())
    assert cli(*command, "two.mkv", "--box", BOX_TEXT, "--render", "out.mp4")[0] == 0
    with av.open("out.mp4") as container:
        assert [stream.codec_context.channels for stream in container.streams.audio] == [1, 6]
    loudest = ffmpeg("-i", "out.mp4", "-map", "0:a:1", "-ac", 1, "-f", "f32le", "-")
    onset = np.argmax(np.abs(np.frombuffer(loudest, np.float32)) > 0.1)
    assert (beep_and_end_s("out.mp4")[0], onset / RATE) == pytest.approx((1.5, 1.7), abs=0.005)


def test_sound_may_change_its_layout_and_rate_part_way(cli, silent):
    for name, sound in (("a.ts", "-ac 1 -ar 32000"), ("b.ts", "-ac 2 -ar 48000")):
        options = f"-t 2 -c:v copy -c:a mp2 {sound}"
        ffmpeg("-i", silent, "-f", "lavfi", "-i", BEEP, *options.split(), name)
    Path("joined.ts").write_bytes(Path("a.ts").read_bytes() + Path("b.ts").read_bytes())
    samples = ffmpeg("-i", render(cli, "joined.ts"), "-vn", "-f", "f32le", "-")
    loud_s = np.flatnonzero(np.abs(np.frombuffer(samples, np.float32)) > 0.2) / RATE
    assert (loud_s[0], loud_s[-1]) == pytest.approx((1.5, 3.6), abs=0.06)


@pytest.mark.parametrize("rendered", ["out.mp4", "out.mkv"])
@pytest.mark.parametrize(("turned", "shape"), [(False, Fraction(16, 9)), (True, Fraction(9, 16))])
def test_pixels_that_are_not_square_keep_their_shape(cli, video, turned, shape, rendered):
    ffmpeg("-i", video, "-vf", "setsar=4/3", "wide.mp4")
    if turned:
        data = bytearray(Path("wide.mp4").read_bytes())
        struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, 0, 0x10000, 0, -0x10000, 0)
        Path("wide.mp4").write_bytes(data)
    with av.open(render(cli, "wide.mp4", name=rendered)) as container:
        assert container.streams.video[0].display_aspect_ratio == shape


@pytest.mark.parametrize(("transfer", "white"), [("arib-std-b67", 0.75), ("smpte2084", 0.58)])
def test_hdr_keeps_its_signal_and_tags_and_the_box_does_not_dazzle(cli, video, transfer, white):
    def first_frame(path):
        with av.open(path) as container:
            frame = next(container.decode(video=0))
        tags = frame.colorspace, frame.color_primaries, frame.color_trc
        return tags, frame.to_ndarray(format="bgr24").astype(int)

    colours = f"-colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer}"
    ffmpeg("-i", video, "-pix_fmt", "yuv420p10le", *colours.split(), "hdr.mp4")
    tags, source = first_frame("hdr.mp4")
    rendered_tags, rendered = first_frame(render(cli, "hdr.mp4"))
    assert rendered_tags == tags and tags[:2] == (9, 9)
    assert np.abs(rendered - source)[140:].mean() < 4
    assert np.median(rendered[68:78, 60:100, 2]) == pytest.approx(255 * white, abs=20)
