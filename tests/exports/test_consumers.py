"""The command's files, read back by the tools that they are meant for."""

import csv
import json
import subprocess
from zipfile import ZipFile

import numpy as np
import pytest
import supervision as sv
from pycocotools.coco import COCO

from followspot_cli.main import run
from tests.client.media import write_folder, write_video
from tests.programs import find_program
from tests.scenes import moving_target

FRAMES, _ = moving_target(12)
LABELS = ["no", "a: <b> #1 '車'"]
KEYFRAMES = f"""frame,target,x,y,w,h,label
4,0,68,84,40,48,{LABELS[0]}
9,0,,,,,
0,1,290,150,50,40,{LABELS[1]}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    (folder / "keys.csv").write_text(KEYFRAMES, encoding="utf-8")
    video = write_video(folder / "scene.mp4", FRAMES)
    outs = [f"--out={folder / name}" for name in ("a.csv", "a.json", "a.zip", "a.xml")]
    options = f"--keyframes={folder / 'keys.csv'}", f"--images={folder / 'images'}"
    assert run(["track", str(video), *options, *outs]) == 0
    ZipFile(folder / "a.zip").extractall(folder / "yolo")
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    """The corners by frame and label, cut to the picture."""
    corners = {}
    for row in csv.DictReader((folder / "a.csv").read_text(encoding="utf-8").splitlines()):
        if row["status"] == "tracking":
            x, y, w, h = (float(row[name]) for name in "xywh")
            corners[int(row["frame"]), row["label"]] = np.clip(
                (x, y, x + w, y + h), 0, (320, 240) * 2
            )
    assert len(corners) == 9 + 12
    return corners


def check(found, expected):
    assert found.keys() == expected.keys()
    for key, corners in found.items():
        assert corners == pytest.approx(expected[key], abs=0.02)


def corners_of(x, y, w, h):
    return x, y, x + w, y + h


def test_pycocotools_reads_coco(folder, expected):
    coco = COCO(folder / "a.json")
    assert [(one["width"], one["height"]) for one in coco.imgs.values()] == [(320, 240)] * 12
    found = {
        (one["image_id"] - 1, coco.cats[one["category_id"]]["name"]): corners_of(*one["bbox"])
        for one in coco.anns.values()
    }
    check(found, expected)
    assert len(coco.loadRes(list(coco.anns.values())).anns) == len(expected)


@pytest.mark.parametrize(
    ("reader", "paths"),
    [
        ("from_coco", ["images", "a.json"]),
        ("from_yolo", ["yolo/images/train", "yolo/labels/train", "yolo/data.yaml"]),
    ],
)
def test_supervision_reads_both_data_sets(folder, expected, reader, paths):
    data = getattr(sv.DetectionDataset, reader)(*(str(folder / path) for path in paths))
    found = {}
    for path, pixels, detections in data:
        number = int(path[-10:-4])
        assert np.abs(pixels.astype(int) - FRAMES[number]).mean() < 4
        for corners, class_id in zip(detections.xyxy, detections.class_id, strict=True):
            found[number, data.classes[class_id]] = corners
    check(found, expected)


def test_datumaro_reads_cvat(folder, expected):
    formats = "-if", "cvat", "-f", "datumaro"
    command = find_program("datum"), "convert", *formats, "-i", "a.xml", "-o", "read"
    subprocess.run(command, cwd=folder, check=True)
    data = json.loads(next(folder.glob("read/annotations/*.json")).read_bytes())
    names = [label["name"] for label in data["categories"]["label"]["labels"]]
    boxes = [(item["attr"]["frame"], one) for item in data["items"] for one in item["annotations"]]
    shown = [(number, one) for number, one in boxes if not one["attributes"]["outside"]]
    check({(n, names[one["label_id"]]): corners_of(*one["bbox"]) for n, one in shown}, expected)
    assert {one["attributes"]["track_id"] for _, one in shown} == {0, 1}
    assert sum(one["attributes"]["keyframe"] for _, one in shown) < len(shown) / 2


def test_images_from_a_folder_keep_their_names_and_bytes(tmp_path):
    frames = write_folder(tmp_path / "frames", FRAMES[:3])
    outs = [f"--out={tmp_path / name}" for name in ("a.json", "a.zip")]
    assert run(["track", str(frames), "--box=60,80,40,48", *outs]) == 0
    names = [one["file_name"] for one in COCO(tmp_path / "a.json").imgs.values()]
    assert names == ["0.png", "1.png", "2.png"]
    archive = ZipFile(tmp_path / "a.zip")
    assert archive.read("images/train/2.png") == (frames / "2.png").read_bytes()
    assert archive.read("labels/train/0.txt") == b"0 0.250000 0.433333 0.125000 0.200000\n"
