import csv
import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest

from followspot_cli.engines import Tracked
from followspot_cli.exports import EXPORTS
from followspot_cli.section import Section
from followspot_client import Source, SourceFrame
from followspot_protocol import TargetResult


class Blank(Source):
    name, frame_count = "blank", 100

    def frames(self):
        picture = np.zeros((120, 160), np.uint8)
        return (SourceFrame.of_pixels(index, None, picture) for index in range(100))


def exported(name, label=None, box=None):
    file, section = io.StringIO(), Section(Blank(), 3, 7)
    export = EXPORTS[name](file, section)
    for frame in section:
        if status := {4: "tracking", 5: "occluded", 7: "lost"}.get(frame.index):
            place = box or (frame.index, 20.5, 30, 40)
            target = TargetResult(id=0, box=place, score=0.5, status=status, label=label)
            export.write(Tracked(frame, [target]))
    export.close()
    return file.getvalue()


def test_motchallenge_counts_from_one_and_leaves_out_the_lost():
    assert exported("mot") == (
        "5,1,5.0,21.5,30.0,40.0,0.5,-1,-1,-1\n6,1,6.0,21.5,30.0,40.0,0.5,-1,-1,-1\n"
    )


def test_otb_has_one_row_for_each_frame():
    lefts = [row.split(",")[0] for row in exported("otb").split()]
    assert lefts == [*["NaN"] * 4, "4.0", "5.0", "NaN", "7.0"]


def test_targets_may_come_and_go():
    def export(name):
        file, section = io.StringIO(), Section(Blank(), 0, 3)
        writer = EXPORTS[name](file, section)
        for frame, ids in zip(section, [[], [4], [4, 5], [5]], strict=True):
            fields = {"score": 1, "status": "tracking", "label": "late"}
            writer.write(Tracked(frame, [TargetResult(id=n, box=(n,) * 4, **fields) for n in ids]))
        writer.close()
        return file.getvalue()

    assert {len(row) for row in csv.reader(export("csv").splitlines())} == {8}
    assert [row[:3] for row in export("otb").split()] == ["NaN", "4.0", "4.0", "NaN"]
    tracks = ElementTree.fromstring(export("cvat")).findall("track")
    shown = [[box.get("frame") + box.get("outside") for box in track] for track in tracks]
    assert shown == [["10", "20", "31"], ["20", "30", "41"]]


def test_cvat_has_corners_flags_and_an_end():
    boxes = ElementTree.fromstring(exported("cvat")).findall("track/box")
    flags = [box.get("frame") + box.get("occluded") + box.get("outside") for box in boxes]
    assert flags == ["400", "510", "701", "801"]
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
