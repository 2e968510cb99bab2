import csv
import json
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import av
import cv2
import numpy as np
import pytest

from followspot_client.sources import list_images
from tests.client.cameras import PASSWORD, MjpegCamera, RtspCamera
from tests.client.media import (
    BOX,
    BOX_TEXT,
    ffmpeg,
    library_boxes,
    overlap,
    read_with_opencv,
    write_camera_video,
    write_folder,
    write_video,
    zero_packets,
)
from tests.programs import wait_until
from tests.scenes import moving_target

FOLLOWSPOT = [sys.executable, "-m", "followspot_cli"]
FRAMES, TRUTH = moving_target(20)


def rows_of(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def boxes_in(rows):
    return [[float(row[side]) for side in "xywh"] for row in rows]


def test_the_csv_has_the_librarys_boxes_for_each_target(cli, command, video):
    other = (200, 100, 50, 50)
    boxes = "--box", BOX_TEXT, "--box", "200 100 50 50"
    code, output, messages = cli(*command, video, *boxes, "--out", "boxes.csv")
    assert (code, output) == (0, "")
    assert "Tracked 20 frames" in messages
    assert Path("boxes.csv").read_text().startswith("frame,target,x,y,w,h,score,status,")
    rows, frames = rows_of("boxes.csv"), read_with_opencv(video)
    np.testing.assert_allclose(boxes_in(rows[::2]), library_boxes(frames), atol=1e-3)
    np.testing.assert_allclose(boxes_in(rows[1::2]), library_boxes(frames, other), atol=1e-3)


def test_large_jpegs_give_the_librarys_boxes(cli, command, tmp_path):
    box = 300, 200, 300, 280
    folder = write_folder(tmp_path / "frames", moving_target(4, (1280, 720), box)[0], ".jpg")
    assert cli(*command, folder, "--box", "300,200,300,280", "--out", "boxes.csv")[0] == 0
    frames = [cv2.imread(str(path)) for path in list_images(folder)]
    expected = library_boxes(frames, box)
    np.testing.assert_allclose(boxes_in(rows_of("boxes.csv")), expected, atol=1e-3)


def test_a_section_keeps_the_sources_frame_numbers_and_takes_settings(cli, command, video):
    options = "--start 5 --end 9 --tracker walsa --seed 4 --set preset=paper --box-format xyxy"
    code, output, _ = cli(*command, video, "--box", "70,85,110,133", *options.split())
    lines = [json.loads(line) for line in output.splitlines()]
    assert code == 0
    assert [line["frame"] for line in lines] == [5, 6, 7, 8, 9]
    assert lines[0]["timestamp_s"] == pytest.approx(5 / 30)
    frames = read_with_opencv(video)[5:10]
    expected = library_boxes(frames, TRUTH[5], name="walsa", seed=4, preset="paper")
    np.testing.assert_allclose([line["targets"][0]["box"] for line in lines], expected, atol=1e-3)


def test_a_bad_image_is_reported_and_the_rest_tracked_without_it(cli, command, tmp_path):
    folder = write_folder(tmp_path / "frames", FRAMES[:8])
    (folder / "3.png").write_bytes(b"")
    code, _, messages = cli(*command, folder, "--box", BOX_TEXT, "--out", "otb.txt")
    assert code == 0
    assert "frame 3 is left out" in messages
    expected = library_boxes([*FRAMES[:3], *FRAMES[4:8]])
    expected.insert(3, [np.nan] * 4)
    np.testing.assert_allclose(np.loadtxt("otb.txt", delimiter=","), expected, atol=1e-3)


def test_a_source_of_nothing_but_bad_frames_is_given_up_early(cli, command, tmp_path):
    folder = write_folder(tmp_path / "floats", [np.ones((9, 9), np.float32)] * 60, ".tif")
    code, output, messages = cli(*command, folder, "--box", BOX_TEXT)
    assert (code, output, messages.count("left out")) == (1, "", 25)


def test_a_damaged_video_is_tracked_to_its_end(cli, command, tmp_path):
    path = zero_packets(write_video(tmp_path / "a.avi", FRAMES, "mjpeg", "yuvj420p"), [8])
    code, _, messages = cli(*command, path, "--box", BOX_TEXT, "--out", "boxes.csv")
    rows = rows_of("boxes.csv")
    assert code == 0 and "frame 8 cannot be decoded" in messages
    assert [int(row["frame"]) for row in rows] == [*range(8), *range(9, 20)]
    assert overlap(boxes_in(rows)[-1], TRUTH[19]) > 0.8

    later = "--box", ",".join(map(str, TRUTH[12])), "--start", 12, "--end", 14
    assert cli(*command, path, *later, "--out", "otb.txt")[0] == 0
    boxes = np.loadtxt("otb.txt", delimiter=",")
    assert len(boxes) == 15 and np.isnan(boxes[:12]).all() and tuple(boxes[12]) == TRUTH[12]

    code, output, messages = cli(*command, path, "--box", BOX_TEXT, "--start", 8)
    assert (code, output) == (1, "") and "give --start 9" in messages


@pytest.mark.parametrize(("options", "last"), [([], 19), (["--end", 19], 19), (["--end", 9], 10)])
def test_cvat_names_only_frames_that_exist(cli, video, options, last):
    ffmpeg("-i", video, "-f", "lavfi", "-i", "sine=d=1", "-c:v", "copy", "-c:a", "aac", "a.mkv")
    assert cli("track", "a.mkv", "--box", BOX_TEXT, "--out", "cvat.xml", *options)[0] == 0
    boxes = ElementTree.parse("cvat.xml").findall("track/box")
    assert [int(box.get("frame")) for box in boxes] == list(range(last + 1))
    assert boxes[-1].get("outside") == str(int(last == 10))


def test_a_stack_is_not_overwritten_by_its_own_boxes(cli):
    cv2.imwritemulti("stack.tif", FRAMES[:3])
    arguments = "track", "stack.tif", "--box", BOX_TEXT, "--format", "csv", "--out"
    assert "is the input" in cli(*arguments, "stack.tif")[2]
    assert cli(*arguments, "boxes")[0] == 0 and len(rows_of("boxes")) == 3


def test_a_video_that_breaks_off_fails_but_keeps_its_boxes(cli, command, tmp_path):
    path = write_video(tmp_path / "cut.mkv", FRAMES, "ffv1")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    code, _, messages = cli(*command, path, "--box", BOX_TEXT, "--out", "boxes.csv")
    assert code == 1
    assert f"breaks off after {len(rows_of('boxes.csv'))} of 20 frames" in messages


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--box 1,2,3", "write --box X,Y,W,H"),
        ("--box 0.1,0.1,0.3,0.3", "normalised"),
        ("--box 900,900,40,40", "outside the 320×240 frame"),
        ("--box nan,1,40,40", "finite"),
        ("", "give --box"),
        ("--box B --box 900,900,40,40", "outside"),
        ("--box B --tracker csrt", "choose from"),
        ("--box B --set speed=9", "unknown setting"),
        ("--box B --start 99", "past the last frame, which is 19"),
        ("--box B --start 5 --end 2", "before --start"),
        ("--box B --label a --label b", "more labels than boxes"),
        ("--box B --out VIDEO", "is the input"),
        ("--box B --render link.mp4", "is the input"),
        ("--box B --out ./kept.csv", "two outputs"),
        ("--box B --out missing/boxes.csv", "does not exist"),
        ("--box B --out boxes.xlsx", "give --format"),
        ("--box B --box B --out otb.txt", "one target"),
        ("--box B --render out.gif", ".mp4"),
        ("--bx B", "--help"),
    ],
)
def test_a_mistake_gets_one_line_and_overwrites_nothing(cli, command, video, arguments, advice):
    Path("kept.csv").write_text("earlier work")
    Path("link.mp4").symlink_to(video)
    before = video.read_bytes()
    words = [{"B": BOX_TEXT, "VIDEO": video}.get(word, word) for word in arguments.split()]
    code, output, messages = cli(*command, video, "--out", "kept.csv", *words)
    assert code in (1, 2)
    assert output == ""
    assert messages.count("\n") == 1
    assert messages.startswith("error: ") and advice in messages
    assert (Path("kept.csv").read_text(), video.read_bytes()) == ("earlier work", before)


def test_weights_reach_the_tracker(cli, video, monkeypatch):
    monkeypatch.setenv("FOLLOWSPOT_WEIGHTS", "no-such-folder")
    for arguments in (["track", video, "--box", BOX_TEXT], ["demo"]):
        code, _, messages = cli(*arguments)
        assert code == 1
        assert "no-such-folder" in messages


def test_the_rendered_video_is_for_browsers_and_shows_the_box(cli, tmp_path):
    folder = write_folder(tmp_path / "odd", [frame[:239, :319] for frame in FRAMES])
    assert cli("track", folder, "--box", BOX_TEXT, "--render", "out.mp4")[0] == 0
    with av.open("out.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width) == ("h264", "yuv420p", 320)
        assert container.duration / av.time_base == pytest.approx(20 / 30, abs=0.04)
    data = Path("out.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    rendered = read_with_opencv("out.mp4")
    change = np.abs(rendered[19].astype(int) - FRAMES[19]).max(axis=2)
    x, y, w, h = map(int, TRUTH[19])
    assert change[y + h - 4 : y + h + 4, x + 5 : x + w - 5].max(axis=0).min() > 50
    assert change[:60, 200:].mean() < 6


@pytest.mark.parametrize("kind", ["mjpeg", "rtsp"])
def test_a_camera_may_restart_and_ctrl_c_leaves_whole_files(command, kind, tmp_path):
    def count():
        assert process.poll() is None, process.stderr.read()
        return len(rows_of("boxes.csv")) if Path("boxes.csv").exists() else 0

    outputs = "--out", "boxes.csv", "--out", "cvat.xml", "--render", "out.mp4"
    video = write_camera_video(tmp_path / "camera.mp4", FRAMES[:1] * 8)
    with (
        MjpegCamera() if kind == "mjpeg" else RtspCamera(tmp_path, video) as camera,
        subprocess.Popen(
            [*FOLLOWSPOT, *command, camera.address, "--box", BOX_TEXT, *outputs],
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        try:
            wait_until(lambda: count() > 3, timeout_s=200)
            camera.stop()
            next(line for line in process.stderr if "reopening" in line and PASSWORD not in line)
            before = count()
            camera.start()
            wait_until(lambda: count() > before + 10)
            process.send_signal(signal.SIGINT if kind == "mjpeg" else signal.SIGTERM)
            messages = process.stderr.read()
            assert process.wait() == 130
        finally:
            process.kill()
    assert "Stopped early" in messages
    assert "Traceback" not in messages and PASSWORD not in messages
    rows = rows_of("boxes.csv")
    assert rows[-1]["status"] == "tracking"
    assert overlap(boxes_in(rows)[-1], BOX) > 0.8
    assert abs(len(ElementTree.parse("cvat.xml").findall("track/box")) - len(rows)) <= 1
    assert abs(len(read_with_opencv("out.mp4")) - len(rows)) <= 1
