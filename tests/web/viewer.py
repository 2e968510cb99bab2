"""The page as a person uses it."""

import csv
import io
import re
from base64 import b64decode
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from followspot import Box
from tests.programs import wait_until

IN_BOTH_BROWSERS = pytest.mark.parametrize("engine", ["chromium", "firefox"])
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

# Notes on each canvas the outlines and words that it shows now, and the latest download's size.
# With `window.lens`, the webcam sees one "still" picture, or is "covered".
SPY = """
const pen = CanvasRenderingContext2D.prototype;
const after = (name, note) => {
  const draw = pen[name];
  pen[name] = function (...values) { draw.apply(this, values); note(this, this.canvas, values); };
};
after("clearRect", (_, canvas) => Object.assign(canvas, { outlines: [], words: [] }));
after("fillText", (_, canvas, [text]) => canvas.words?.push(text));
after("strokeRect", (pen, canvas, box) => {
  if (pen.strokeStyle.startsWith("#")) canvas.outlines.push(box);
});
const { createObjectURL } = URL;
URL.createObjectURL = (blob) => ((window.savedBytes = blob.size), createObjectURL(blob));
const { createImageBitmap } = window;
window.createImageBitmap = async (image) => {
  if (!(window.lens && image.videoWidth)) return createImageBitmap(image);
  const cover = new ImageData(image.videoWidth, image.videoHeight);
  cover.data.fill(200);
  window.still ??= await createImageBitmap(image);
  return createImageBitmap(lens === "still" ? still : cover);
};
"""
LOOK = """(stage) => {
  const [picture, marks] = stage.querySelectorAll("canvas");
  const scale = picture.width / marks.clientWidth;
  const boxes = (marks.outlines ?? []).map((box) => box.map((value) => value * scale));
  return [picture.toDataURL("image/jpeg"), boxes, marks.words ?? []];
}"""


class Sight(NamedTuple):
    """One instant of a pane; the boxes are in the picture's pixels."""

    picture: np.ndarray
    boxes: list[Box]
    words: list[str]


def box_in(row):
    return Box(*(float(row[name]) for name in "xywh"))


class Viewer:
    def __init__(self, page, clip, downloads=None):
        self._downloads = downloads
        self.page = page
        self.clip = clip
        self.stages = page.get_by_role("application")
        self.targets = page.get_by_role("listitem")
        self.connection = page.locator("#connection")
        self.alert = page.get_by_role("alert")
        self.position = page.get_by_role("slider", name="Position")
        self.progress = page.locator("#progress")
        page.add_init_script(SPY)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open_camera(self):
        self.button("Webcam").click()
        picture = self.stages.first.locator("canvas").first
        expect(picture).to_have_attribute("width", str(self.clip.size_wh[0]))
        expect(self.targets).to_have_count(0)

    def open_video(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.button("Video…").click()
        chooser.value.set_files(path)
        expect(self.progress).to_have_text(re.compile(r"^[\d,]+ frames$"))

    def await_stored_video(self):
        script = (
            "async () => !!(await (await import('./static/video/storage.js')).storedVideo())?.file"
        )
        wait_until(lambda: self.page.evaluate(script))

    def seek(self, number):
        field = self.page.get_by_role("spinbutton", name="Frame")
        field.press("ControlOrMeta+a")
        field.press_sequentially(str(number))
        field.press("Enter")
        expect(self.position).to_have_attribute("aria-valuenow", str(number))

    def look(self, pane=0):
        url, boxes, words = self.stages.nth(pane).evaluate(LOOK)
        jpeg = np.frombuffer(b64decode(url.partition(",")[2]), np.uint8)
        return Sight(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), [Box(*box) for box in boxes], words)

    def true_box(self, number):
        return self.clip.locate(self.look().picture, number)

    def corners_on_screen(self, box):
        bounds = self.stages.first.bounding_box()
        scale = bounds["width"] / int(self.stages.locator("canvas").first.get_attribute("width"))
        corners = np.reshape(box.xyxy, (2, 2)) * scale + (bounds["x"], bounds["y"])
        return corners.tolist()

    def drag(self, box):
        start, end = self.corners_on_screen(box)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def add(self, number):
        count = self.targets.count()
        self.button("Add target").click()
        self.drag(self.true_box(number))
        expect(self.targets).to_have_count(count + 1)

    def correct(self, target, box):
        self.button(f"Correct target {target}").click()
        self.drag(box)

    def rename(self, target, label):
        self.page.get_by_label(f"Label of target {target}").fill(label)
        self.page.keyboard.press("Enter")

    def expect_following(self, *numbers, pane=0):
        """The outlines are on these objects, and still are once those have moved a good way."""
        places = []

        def has_followed():
            sight = self.look(pane)
            truths = [self.clip.locate(sight.picture, number) for number in numbers]
            on_target = len(sight.boxes) == len(truths) and all(
                any(truth.iou(box) > 0.6 for box in sight.boxes) for truth in truths
            )
            if not on_target:
                places.clear()
                return False
            places.append(truths[0])
            return places[0].iou(places[-1]) < 0.4

        wait_until(has_followed)

    def download(self, export_format="csv"):
        _, content = self.download_file(export_format)
        return list(csv.DictReader(io.StringIO(content.decode(), newline="")))

    def download_file(self, export_format):
        """Its name and its bytes."""
        self.page.get_by_label("Format").select_option(export_format)
        if not self._downloads:
            with self.page.expect_download() as download:
                self.button("Download track").click()
            return download.value.suggested_filename, download.value.path().read_bytes()
        self.page.evaluate("window.savedBytes = 0")
        self.button("Download track").click()
        size = wait_until(lambda: self.page.evaluate("window.savedBytes"))
        path = wait_until(lambda: self._finished_download(size))
        content = path.read_bytes()
        path.unlink()
        return path.name, content

    def _finished_download(self, size):
        paths = list(self._downloads.iterdir())
        is_alone = len(paths) == 1 and paths[0].suffix != ".part"
        return paths[0] if is_alone and paths[0].stat().st_size == size else None
