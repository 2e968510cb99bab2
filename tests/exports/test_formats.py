import csv
import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest

from followspot import Box, Status
from followspot.exports import ExportFrame, ExportTarget, export_bytes
from followspot.keyframes import Origin, Point


def frame(number, *points, label=None):
    targets = [ExportTarget(key, label, point) for key, point in enumerate(points)]
    return ExportFrame(number, number / 25, (160, 120), targets)


def exported(name, label=None, box=None):
    frames = [
        frame(n, Point(n, Box(*box or (n, 20.5, 30, 40)), 0.5, Status(status)), label=label)
        for n, status in {4: "tracking", 5: "occluded", 7: "lost"}.items()
    ]
    return export_bytes(name, frames, 100).decode()


def test_csv_and_json_lines_add_time_and_velocity_after_the_earlier_fields():
    filled = Point(5, Box(1, 2, 30, 40), 0.25, Status.OCCLUDED, Origin.INTERPOLATED, (50.0, -2.5))
    frames = [frame(5, filled, Point.absent(5), label="car")]
    assert export_bytes("csv", frames).decode().splitlines() == [
        "frame,target,x,y,w,h,score,status,label,timestamp_s,velocity_x,velocity_y,origin",
        "5,0,1.0,2.0,30.0,40.0,0.25,occluded,car,0.2,50.0,-2.5,interpolated",
        "5,1,,,,,0.0,lost,car,0.2,0.0,0.0,absent",
    ]
    line = json.loads(export_bytes("jsonl", frames))
    moving, absent = line["targets"]
    assert list(moving) == ["id", "label", "box", "score", "status", "velocity", "origin"]
    assert (line["timestamp_s"], moving["velocity"], absent["box"]) == (0.2, [50, -2.5], None)


def test_cvat_keyframes_are_few_and_give_every_box_back():
    numbers = np.arange(300)
    jitter = np.random.default_rng(0).uniform(-0.4, 0.4, 300)
    lefts = 60 + 40 * np.sin(numbers / 40) + jitter + 15 * (numbers > 200)
    points = [Point(n, Box(x, 20, 30, 40), 1, Status.TRACKING) for n, x in enumerate(lefts)]
    points[100:110] = map(Point.absent, range(100, 110))
    root = ElementTree.fromstring(export_bytes("cvat", [frame(p.frame, p) for p in points]))
    keys = {int(box.get("frame")): box for box in root.findall("track/box[@keyframe='1']")}
    assert len(keys) < 25
    assert [n for n, box in keys.items() if box.get("outside") == "1"] == [100]
    assert 110 in keys
    between = np.interp(numbers, list(keys), [float(box.get("xtl")) for box in keys.values()])
    assert np.delete(np.abs(between - lefts), range(100, 110)).max() <= 1.51


def test_motchallenge_counts_from_one_and_leaves_out_the_lost():
    assert exported("mot") == (
        "5,1,5.0,21.5,30.0,40.0,0.5,-1,-1,-1\n6,1,6.0,21.5,30.0,40.0,0.5,-1,-1,-1\n"
    )


def test_otb_has_one_row_for_each_frame():
    lefts = [row.split(",")[0] for row in exported("otb").split()]
    assert lefts == [*["NaN"] * 4, "4.0", "5.0", "NaN", "7.0"]


def test_targets_may_come_and_go():
    def export(name):
        points = {n: Point(0, Box(n, n, n, n), 1, Status.TRACKING) for n in (4, 5)}
        frames = [
            ExportFrame(number, None, (160, 120), [ExportTarget(n, "late", points[n]) for n in ids])
            for number, ids in enumerate([[], [4], [4, 5], [5]])
        ]
        return export_bytes(name, frames, 100).decode()

    assert {len(row) for row in csv.reader(export("csv").splitlines())} == {13}
    assert [row[:3] for row in export("otb").split()] == ["NaN", "4.0", "4.0", "NaN"]
    tracks = ElementTree.fromstring(export("cvat")).findall("track")
    shown = [[box.get("frame") + box.get("outside") for box in track] for track in tracks]
    assert shown == [["10", "20", "31"], ["20", "30", "41"]]


def test_cvat_has_corners_flags_and_an_end():
    boxes = ElementTree.fromstring(exported("cvat")).findall("track/box")
    flags = [box.get("frame") + box.get("occluded") + box.get("outside") for box in boxes]
    assert flags == ["400", "510", "701"]
    assert [float(boxes[0].get(name)) for name in ("xtl", "ytl", "xbr", "ybr")] == [
        4,
        20.5,
        34,
        60.5,
    ]


@pytest.mark.parametrize(
    ("box", "corners", "outside"),
    [((-10, 100, 200, 40), [0, 100, 160, 120], "0"), ((170, 10, 20, 20), [160, 10, 160, 30], "1")],
)
def test_cvat_boxes_stay_inside_the_picture(box, corners, outside):
    first = ElementTree.fromstring(exported("cvat", box=box)).find("track/box")
    assert [float(first.get(name)) for name in ("xtl", "ytl", "xbr", "ybr")] == corners
    assert first.get("outside") == outside


@pytest.mark.parametrize("label", ["=1+1", "@SUM(A1)", " -2", '<b a="1">&\', 車'])
def test_labels_stay_text(label):
    cell = next(csv.DictReader(io.StringIO(exported("csv", label))))["label"]
    assert cell == (label if label.startswith("<") else f"'{label}")
    root = ElementTree.fromstring(exported("cvat", label))
    assert root.find("track").get("label") == root.findtext("meta/task/labels/label/name") == label
    assert json.loads(exported("jsonl", label).splitlines()[0])["targets"][0]["label"] == label
