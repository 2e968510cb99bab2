import csv
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tests.client.cameras import PASSWORD, FakeCapture, RtspCamera
from tests.client.media import BOX, BOX_TEXT, library_boxes, overlap, write_folder, write_video
from tests.programs import find_program
from tests.scenes import backdrop, moving_target

ROOT = Path(__file__).parents[2]
FRAMES, _ = moving_target(12)


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_webcam(example, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeCapture)
    *_, status, _, x, y = example("webcam.py", "--frames", 5).split()
    assert status == "tracking"
    assert (int(x), int(y)) == pytest.approx((160, 120), abs=4)


def test_rtsp_camera(example, server, tmp_path):
    with RtspCamera(tmp_path) as camera:
        output = example(
            "rtsp_camera.py", camera.address, *BOX, "--url", server.url, "--seconds", 1
        )
    assert "tracking at 60 80" in output
    assert "lost" not in output and PASSWORD not in output


def test_curl(server, tmp_path):
    find_program("curl")
    frames = sorted(write_folder(tmp_path / "my frames", FRAMES[:5], ".jpg").iterdir())
    command = ["sh", ROOT / "examples" / "curl.sh", server.url, BOX_TEXT, *frames]
    replies = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    assert [reply["frame"] for reply in replies] == [1, 2, 3, 4]
    expected = library_boxes([cv2.imread(str(path)) for path in frames])[-1]
    assert overlap(replies[-1]["targets"][0]["box"], expected) > 0.9


def test_pan_tilt(example, server):
    output = example("pan_tilt.py", "--url", server.url)
    assert int(re.search(r"within (\d+) pixels", output)[1]) < 40


@pytest.mark.parametrize("options", [(), ("--background",)])
def test_detector(example, monkeypatch, tmp_path, options):
    """With a stand-in for the hub's model, which finds the one bright object and a decoy."""

    def detector(image, threshold):
        x, y, w, h = cv2.boundingRect(np.uint8(np.array(image)[..., 0] > 240))
        corners = {"xmin": x, "ymin": y, "xmax": x + w, "ymax": y + h}
        return [{"label": label, "score": 0.9, "box": corners} for label in ("lamp", "decoy")]

    hub = SimpleNamespace(pipeline=lambda task, model: detector)
    monkeypatch.setitem(sys.modules, "transformers", hub)
    boxes = [(20 + 2 * number, 80, 40, 48) for number in range(70)]
    frames = [cv2.rectangle(backdrop(), box, (0, 0, 255), -1) for box in boxes]
    output = example(
        "detector.py", write_folder(tmp_path / "frames", frames), "--label=lamp", *options
    )
    rows = list(csv.DictReader(output.splitlines()))
    assert {(row["target"], row["label"]) for row in rows} == {("0", "lamp")}
    assert rows[-1]["frame"] == "69"
    assert overlap([float(rows[-1][side]) for side in "xywh"], boxes[-1]) > 0.7


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/client.md", "docs/adapters.md", "docs/detections.md", "docs/labelling.md"],
)
def test_every_python_block_of_a_page_runs(page, server, tmp_path, monkeypatch):
    """In order and in one namespace, beside a generated video under each name that they use."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    assert blocks
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks:
        for name in re.findall(r"[\"']([\w-]+\.mp4)[\"']", block):
            write_video(tmp_path / name, FRAMES)
        code = re.sub(r"(127\.0\.0\.1|localhost):8000", f"127.0.0.1:{server.port}", block)
        exec(compile(code, page, "exec"), namespace)
