import struct
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from followspot_client import BadFrameError, SourceError, TruncatedSourceError, open_source
from followspot_client.images import decode_image
from followspot_client.sources import read_ahead
from tests.client.media import encoded, ffmpeg, read_with_opencv, write_video
from tests.scenes import moving_target

FRAMES, _ = moving_target(30)


def pixels_of(path):
    return [frame.pixels for frame in open_source(path)]


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "width"),
    [
        ("plain.mp4", "libx264", "yuv420p", 320),
        ("deep.mkv", "libx264", "yuv420p10le", 320),
        ("odd.mkv", "ffv1", "yuv420p", 319),
        ("webcam.avi", "mjpeg", "yuvj422p", 320),
        ("12:30 größe.ts", "libx264", "yuv420p", 320),
    ],
)
def test_a_video_gives_opencvs_pixels(tmp_path, name, codec, pixel_format, width):
    frames = [frame[: width - 80, :width].copy() for frame in FRAMES[:5]]
    path = write_video(tmp_path / name, frames, codec, pixel_format)
    assert np.array_equal(pixels_of(path), read_with_opencv(path))
    times_s = [frame.timestamp_s for frame in open_source(path)]
    assert np.diff(times_s) == pytest.approx([1 / 30] * 4, abs=1e-3)


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_phone_video_is_turned_and_mirrored_as_ffmpeg_does_it(tmp_path, degrees, mirror):
    path = write_video(tmp_path / "phone.mp4", FRAMES[:1])
    data = bytearray(path.read_bytes())
    cos, sin = round(np.cos(np.radians(degrees))), round(np.sin(np.radians(degrees)))
    matrix = np.array((cos * mirror, sin, 0, -sin * mirror, cos)) * 0x10000
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, *matrix)
    path.write_bytes(data)
    shown = decode_image(ffmpeg("-i", path, "-c:v", "png", "-f", "image2pipe", "-"))
    assert np.abs(pixels_of(path)[0].astype(int) - shown).mean() < 3


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = tmp_path / "titled.avi"
    ffmpeg("-i", write_video(tmp_path / "plain.mp4", FRAMES[:3]), "-metadata", "title=cafe", path)
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert len(pixels_of(path)) == 3


def with_matrix(folder, code):
    plain, tagged = write_video(folder / "plain.mp4", FRAMES[:2]), folder / "tagged.mp4"
    ffmpeg("-i", plain, "-c", "copy", "-bsf:v", f"h264_metadata=matrix_coefficients={code}", tagged)
    return plain, tagged


@pytest.mark.parametrize(("code", "name"), [(8, "YCgCo"), (14, "ICtCp")])
def test_colours_that_cannot_be_converted_are_named(tmp_path, code, name):
    with pytest.raises(SourceError, match=f"has {name} colours"):
        pixels_of(with_matrix(tmp_path, code)[1])


def test_a_reserved_colour_code_counts_as_none(tmp_path):
    plain, tagged = with_matrix(tmp_path, 3)
    assert np.array_equal(pixels_of(tagged), pixels_of(plain))


def test_an_unknown_codec_is_named_as_the_cause(tmp_path):
    path = write_video(tmp_path / "odd.avi", FRAMES[:2], "ffv1")
    path.write_bytes(path.read_bytes().replace(b"FFV1", b"QQQ9"))
    with pytest.raises(SourceError, match="codec that cannot be decoded"):
        pixels_of(path)


def test_a_thermal_video_keeps_its_16_bits(tmp_path):
    frames = [frame[..., 0].astype(np.uint16) + 7900 for frame in FRAMES[:2]]
    path = write_video(tmp_path / "thermal.mkv", frames, "ffv1", "gray16le")
    assert np.array_equal(pixels_of(path), frames)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("cut.mp4", "libx264", {"movflags": "faststart"}),
        ("cut.mkv", "ffv1", {}),
        ("cut.avi", "mpeg4", {}),
    ],
)
def test_a_video_that_breaks_off_says_so_after_its_good_frames(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, FRAMES, codec, **options)
    whole = pixels_of(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 19 // 20 - 600])
    kept = []
    with pytest.raises(TruncatedSourceError, match="breaks off after"):
        kept.extend(frame.pixels for frame in open_source(path))
    assert 0 < len(kept) < len(whole)
    assert np.array_equal(kept, whole[: len(kept)])


def test_whole_videos_with_odd_lengths_are_not_called_broken(tmp_path):
    plain = write_video(tmp_path / "plain.mp4", FRAMES)
    ffmpeg("-ss", 0.5, "-i", plain, "-c", "copy", tmp_path / "trimmed.mp4")
    ffmpeg("-i", plain, "-f", "lavfi", "-i", "sine=d=3", "-c:v", "copy", tmp_path / "sound.mkv")
    assert len(pixels_of(tmp_path / "trimmed.mp4")) == 15
    assert len(pixels_of(tmp_path / "sound.mkv")) == 30


def test_a_folder_is_read_in_natural_order_without_strays(tmp_path):
    folder = tmp_path / "кадры"
    (folder / "sub.png").mkdir(parents=True)
    names = ["f1.png", "F2.PNG", "f10.Png", "f11.bmp"]
    for name, frame in zip(names, FRAMES, strict=False):
        (folder / name).write_bytes(encoded(frame, name[-4:].lower()))
    for stray in ("Thumbs.db", "groundtruth.txt", "._f1.png"):
        (folder / stray).write_text("stray")
    assert np.array_equal(pixels_of(folder), FRAMES[:4])


def test_a_jpeg_is_turned_by_its_exif():
    exif, file = Image.Exif(), BytesIO()
    exif[0x0112] = 6
    Image.fromarray(FRAMES[0]).save(file, "JPEG", exif=exif)
    assert decode_image(file.getvalue()).shape == (320, 240, 3)


def huge_jpeg(side):
    data = bytearray(encoded(FRAMES[0][:8, :8]))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not an image"),
        (encoded(FRAMES[0])[:9000], "cut short"),
        (encoded(FRAMES[0])[:9000] + b"\xff\xd9", "cut short"),
        (encoded(FRAMES[0], ".png")[:9000], "cut short"),
        (huge_jpeg(12_000), "declares more than"),
        (huge_jpeg(60_000), "declares more than"),
    ],
    ids=range(7),
)
def test_a_bad_image_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadFrameError, match=cause):
        decode_image(data)


def test_what_is_no_source_is_refused_with_its_cause(tmp_path):
    (tmp_path / "boxes.txt").write_text("60,80,40,48\n" * 500)
    (tmp_path / "empty.mp4").touch()
    for source, cause in {
        tmp_path: "holds no images",
        tmp_path / "missing.mp4": "does not exist",
        tmp_path / "boxes.txt": "video",
        tmp_path / "empty.mp4": "cannot read",
    }.items():
        with pytest.raises(SourceError, match=cause):
            open_source(source)


def test_reading_ahead_is_bounded_and_ends_with_its_reader():
    numbers = iter(range(100))
    ahead = read_ahead(numbers, depth=3)
    assert [next(ahead), next(ahead)] == [0, 1]
    ahead.close()
    assert next(numbers) <= 5
