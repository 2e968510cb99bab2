import csv
import json
from pathlib import Path

import pytest

import followspot
from followspot.exports import ExportFrame, ExportTarget, export_bytes
from followspot.keyframes import Keyframe, Pass, join, stretches
from followspot_cli import keyframed
from followspot_client import open_source
from followspot_client.sources import Reel
from tests.client.media import (
    BOX_TEXT,
    overlap,
    read_with_opencv,
    write_folder,
    write_video,
    zero_packets,
)
from tests.scenes import moving_target

FRAMES, TRUTH = moving_target(20)
OTHER = followspot.Box(200, 100, 50, 50)


def keys(*rows):
    lines = [f"{n},{target},{','.join(map(str, box or [''] * 4))}\n" for n, target, box in rows]
    Path("keys.csv").write_text("frame,target,x,y,w,h\n" + "".join(lines))
    return "--keyframes", "keys.csv"


def true_on(*frames):
    return keys(*((frame, 0, TRUTH[frame]) for frame in frames))


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def box_of(row):
    return [float(row[name]) for name in "xywh"]


def test_every_frame_is_tracked_from_a_box_in_the_middle(cli, video):
    assert cli("track", video, *true_on(12), "--out", "a.csv", "--render", "a.mp4")[0] == 0
    rows = rows_of("a.csv")
    assert [int(row["frame"]) for row in rows] == list(range(20))
    assert min(overlap(box_of(row), TRUTH[n]) for n, row in enumerate(rows)) > 0.8
    assert (box_of(rows[12]), rows[12]["origin"]) == (list(TRUTH[12]), "keyframe")
    assert sum(float(row["velocity_x"]) for row in rows[:12]) / 12 == pytest.approx(60, abs=8)
    assert float(rows[6]["timestamp_s"]) == pytest.approx(0.2)
    assert len(read_with_opencv("a.mp4")) == 20


def test_one_keyframe_on_the_first_frame_is_a_box(cli, video):
    cli("track", video, *true_on(0), "--out", "a.txt")
    cli("track", video, "--box", BOX_TEXT, "--out", "b.txt")
    assert Path("a.txt").read_text() == Path("b.txt").read_text()


@pytest.mark.parametrize("held_frames", [3, 100])
def test_the_rows_are_the_librarys_for_each_target_alone(cli, video, monkeypatch, held_frames):
    monkeypatch.setattr(
        keyframed, "Reel", lambda source: Reel(source, held_frames * FRAMES[0].nbytes)
    )
    marked = {
        0: [Keyframe(4, TRUTH[4]), Keyframe(13, TRUTH[13]), Keyframe(17, None)],
        5: [Keyframe(2, None), Keyframe(13, OTHER), Keyframe(14, OTHER)],
    }
    rows = [(frame, key, box) for key, keyframes in marked.items() for frame, box in keyframes]
    assert cli("track", video, *keys(*rows), "--out", "a.csv")[0] == 0
    frames = [followspot.Frame(one.pixels, one.timestamp_s) for one in open_source(video)]
    times_s = {number: frame.timestamp_s for number, frame in enumerate(frames)}

    def along(leg):
        if not leg:
            return []
        one, step = Pass(followspot.create(), leg), -1 if leg.backward else 1
        last = 19 if leg.last_frame is None else leg.last_frame
        return [one.step(n, frames[n]) for n in range(leg.keyframe.frame, last + step, step)]

    points = {
        key: [
            p
            for s in stretches(keyframes)
            for p in join(s, times_s, along(s.forward), along(s.backward))
        ]
        for key, keyframes in marked.items()
    }
    expected = [
        ExportFrame(
            n, times_s[n], (320, 240), [ExportTarget(key, None, points[key][n]) for key in marked]
        )
        for n in range(20)
    ]
    assert Path("a.csv").read_bytes() == export_bytes("csv", expected)


@pytest.mark.parametrize("name", ["a.csv", "a.xml"])
def test_our_own_files_are_keyframes(cli, video, name):
    cli("track", video, *keys((3, 0, TRUTH[3]), (15, 0, None)), "--out", "a.csv", "--out", "a.xml")
    assert cli("track", video, "--keyframes", name, "--out", "b.csv")[0] == 0
    first, second = rows_of("a.csv"), rows_of("b.csv")
    assert [row["origin"] for row in second[15:]] == ["absent"] * 5
    assert min(overlap(box_of(first[n]), box_of(second[n])) for n in range(15)) > 0.85


def test_the_box_format_holds_for_keyframes_too(cli, video):
    marked = keys((1, 0, (0.25, 0.5, 0.125, 0.25)))
    _, output, _ = cli("track", video, *marked, "--box-format", "xywh_normalized", "--end", 1)
    assert json.loads(output.splitlines()[1])["targets"][0]["box"] == [80, 120, 40, 60]


def test_start_and_end_bound_the_work(cli, video):
    _, output, messages = cli("track", video, *true_on(1, 8), "--start", 5, "--end", 10)
    assert [json.loads(line)["frame"] for line in output.splitlines()] == list(range(5, 11))
    assert "before --start or after --end: 1" in messages


def test_a_bad_image_is_passed_over_in_both_directions(cli):
    folder = write_folder(Path("frames"), FRAMES[:9])
    (folder / "4.png").write_bytes(b"broken")
    code, _, messages = cli("track", folder, *true_on(2, 6), "--out", "a.csv", "--images", "kept")
    assert code == 0 and "frame 4 is left out" in messages
    assert [int(row["frame"]) for row in rows_of("a.csv")] == [0, 1, 2, 3, 5, 6, 7, 8]
    assert len(list(Path("kept").iterdir())) == 8
    code, _, messages = cli("track", folder, *true_on(4))
    assert code == 1 and "frame 4, which cannot be decoded: mark frame 5" in messages


def test_absence_may_be_marked_on_a_frame_that_is_lost(cli):
    video = zero_packets(write_video(Path("holed.avi"), FRAMES[:9], "mjpeg", "yuvj420p"), [4])
    marked = keys((1, 0, TRUTH[1]), (4, 0, None), (5, 0, TRUTH[5]), (5, 1, OTHER))
    assert cli("track", video, *marked, "--out", "a.csv")[0] == 0
    rows = rows_of("a.csv")
    assert [int(row["frame"]) for row in rows] == sorted([0, 1, 2, 3, 5, 6, 7, 8] * 2)
    assert {row["status"] for row in rows} == {"tracking"}


def test_ctrl_c_keeps_what_has_been_tracked_since_the_last_keyframe(cli, video, monkeypatch):
    step = Pass.step

    def until_frame_9(self, number, frame):
        if number == 9:
            raise KeyboardInterrupt
        return step(self, number, frame)

    monkeypatch.setattr(Pass, "step", until_frame_9)
    assert cli("track", video, *true_on(2, 15), "--out", "a.json", "--render", "a.mp4")[0] == 130
    assert len(json.loads(Path("a.json").read_text())["annotations"]) == 9
    assert len(read_with_opencv("a.mp4")) == 9


def test_a_video_that_breaks_off_keeps_what_was_tracked(cli):
    video = zero_packets(write_video(Path("cut.avi"), FRAMES, "mjpeg", "yuvj420p"), range(12, 20))
    code, _, messages = cli("track", video, *true_on(5, 18), "--out", "a.csv")
    assert code == 1 and "breaks off" in messages
    assert [int(row["frame"]) for row in rows_of("a.csv")] == list(range(12))


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        ((20, 0, OTHER), [], "frame 20, but the last is 19"),
        ((1, 0, (400, 0, 20, 20)), [], "keys.csv: line 2: box (400, 0, 20, 20) is wholly outside"),
        ((1, 0, OTHER), ["--box", BOX_TEXT], "leave out --box"),
        ((1, 0, OTHER), ["--out", "keys.csv"], "is the input"),
        ((1, 0, OTHER), ["--start", 5], "no box between"),
        ((1, 0, OTHER), ["--set", "rigged=1"], "rigged"),
    ],
)
def test_a_refused_job_overwrites_nothing(cli, video, row, options, cause):
    Path("a.csv").write_text("earlier work")
    code, _, messages = cli("track", video, *keys(row), "--out", "a.csv", *options)
    assert code == 1 and cause in messages
    assert Path("a.csv").read_text() == "earlier work"


def test_a_pipe_is_refused(cli):
    code, _, messages = cli("track", "-", *true_on(0))
    assert code == 1 and "standard input cannot" in messages
