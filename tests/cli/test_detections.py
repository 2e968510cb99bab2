"""`--detections`, in `track` and in `stream`."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from followspot import Box, Frame, MultiTracker
from followspot_cli.console import CommandError
from followspot_cli.detections import read_detections
from followspot_client import open_source
from tests.client.media import write_video
from tests.multi.stage import Actor, detect, film

WALKER = Actor((40, 80, 36, 48), (3, 0), looks=2)
LEAVER = Actor((320, 160, 40, 40), (4, 0), looks=5)
PAIR = [WALKER, LEAVER]
CLEAN = "1,-1,11,21,30,40,0.5,-1,-1,-1\n6,-1,12.5,22,30,40,0.75,-1,-1,-1\n"


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("crowd") / "crowd.mp4", film(PAIR, 30))


def written(text, name="det.txt"):
    Path(name).write_bytes(text.encode())
    return Path(name)


def mot_file(frames=range(0, 30, 5), ending="-1,-1,-1"):
    rows = ((number, *row) for number in frames for row in detect(PAIR, number))
    return written(
        "".join(f"{n + 1},-1,{x + 1},{y + 1},{w},{h},{c},{ending}\n" for n, x, y, w, h, c in rows)
    )


def test_both_commands_give_the_librarys_tracks(cli, command, crowd):
    options = "--detections", mot_file(), "--set", "rigid=true", "--set", "match_iou=0.4"
    code, out, _ = cli(*command, crowd, *options)
    assert code == 0
    tracks = MultiTracker(rigid=True, match_iou=0.4)
    for line, frame in zip(map(json.loads, out.splitlines()), open_source(crowd), strict=True):
        rows = None if frame.index % 5 else detect(PAIR, frame.index)
        expected = tracks.update(Frame(frame.pixels, frame.timestamp_s), rows)
        assert {target["id"]: target["box"] for target in line["targets"]} == {
            key: pytest.approx(result.box, abs=1e-3) for key, result in expected.items()
        }
    assert list(expected) == [0]


def test_a_marked_box_classes_and_a_late_start(cli, command, crowd):
    marked = "--box", ",".join(map(str, LEAVER.box(3))), "--label", "mine", "--start", 3
    outputs = "--out", "a.csv", "--out", "a.xml", "--render", "a.mp4"
    assert cli(*command, crowd, "--detections", mot_file(ending="7,1"), *marked, *outputs)[0] == 0
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert {(row["target"], row["label"]) for row in rows} == {("0", "mine"), ("1", "7")}
    walker = [row for row in rows if row["target"] == "1"]
    assert [int(row["frame"]) for row in walker] == list(range(5, 30))
    assert Box(*(float(walker[-1][side]) for side in "xywh")).iou(WALKER.box(29)) > 0.7
    assert [one.get("label") for one in ElementTree.parse("a.xml").iter("track")] == ["mine", "7"]


def test_the_label_column_is_there_though_the_first_frame_has_no_target(cli, crowd):
    cli("track", crowd, "--detections", mot_file([5], ending="7"), "--end", 5, "--out", "a.csv")
    assert ",tracking,7," in Path("a.csv").read_text().splitlines()[-1]


def test_mistakes_are_reported_before_anything_is_written(cli, crowd):
    path = mot_file()
    before = path.read_text()
    for options, message in (
        (("--detections", path, "--out", path, "--format", "mot"), "is the input"),
        (("--detections", path, "--out", "a.txt"), "OTB text holds one target"),
        (("--detections", "missing.txt"), "missing.txt"),
        (("--detections", "."), "is a folder"),
        (("--detections-every", 5), "needs --detections"),
        (("--detections", written("1,-1,oops\n", "bad.txt")), "bad.txt, line 1"),
    ):
        code, _, messages = cli("track", crowd, *options)
        assert code == 1 and message in messages
    assert path.read_text() == before


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n,,,\r\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",-1,-1,-1", ""),
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + CLEAN,
        "".join(reversed(CLEAN.splitlines(keepends=True))),
        CLEAN.replace("1,-1,11", "1.000e+00,-1,11"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    rows = {0: [(10, 20, 30, 40, 0.5, None)], 5: [(11.5, 21, 30, 40, 0.75, None)]}
    assert read_detections(written(text)).rows == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no detections"),
        (CLEAN + "0,-1,1,1,30,40,1\n", "line 3: the frame is 0"),
        (CLEAN + "7,-1,1,1,30\n", "line 3: expected frame,id"),
        (CLEAN + "7,-1,1,nan,30,40\n", "line 3: a box"),
        (CLEAN + "7,-1,1,1,-30,40\n", "line 3: the box has a negative"),
        ("frame,id,x1,y1,x2,y2\n" + CLEAN, "line 1: .* The columns are"),
        ("1,-1,0.1,0.1,0.3,0.4,0.9\n", "normalised"),
        ("1,-1,1,1,30,40\n" * 1025, "line 1025: a frame is limited"),
    ],
    ids=range(8),
)
def test_a_bad_file_gets_its_line_and_cause(text, message):
    with pytest.raises(CommandError, match=message):
        read_detections(written(text))


def test_scores_on_another_scale_become_confidences():
    text = "".join(f"1,-1,1,1,30,40,{score}\n" for score in (4, 1, -0.5, -1))
    assert [row[4] for row in read_detections(written(text)).on(0)] == [1, 0.25, 0, 1]


@pytest.mark.parametrize(
    ("listed", "every", "saw_nothing"),
    [
        ([1, 2, 3, 6], None, [4, 5]),
        ([1, 6, 16, 21], None, [11]),
        ([1, 6, 12, 17], None, []),
        ([3], None, []),
        ([11], 10, [1, 21]),
    ],
)
def test_a_frame_without_rows_saw_nothing_only_if_the_detector_was_due(listed, every, saw_nothing):
    found = read_detections(written("".join(f"{n},-1,1,1,30,40\n" for n in listed)), every)
    assert [frame + 1 for frame in range(25) if found.on(frame) == []] == saw_nothing
