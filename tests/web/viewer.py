"""The page as a person uses it."""

import csv
from base64 import b64decode
from typing import NamedTuple

import cv2
import numpy as np
from playwright.sync_api import expect

from followspot import Box
from tests.programs import wait_until

# Notes on each canvas the outlines and words that it shows now.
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


class Viewer:
    def __init__(self, page, clip):
        self.page = page
        self.clip = clip
        self.stages = page.get_by_role("application")
        self.targets = page.get_by_role("listitem")
        self.connection = page.locator("#connection")
        page.add_init_script(SPY)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open_camera(self):
        self.button("Webcam").click()
        self._await_clip()

    def open_video(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.button("Video…").click()
        chooser.value.set_files(path)
        self._await_clip()

    def _await_clip(self):
        picture = self.stages.first.locator("canvas").first
        expect(picture).to_have_attribute("width", str(self.clip.size_wh[0]))
        expect(self.targets).to_have_count(0)

    def look(self, pane=0):
        url, boxes, words = self.stages.nth(pane).evaluate(LOOK)
        jpeg = np.frombuffer(b64decode(url.partition(",")[2]), np.uint8)
        return Sight(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), [Box(*box) for box in boxes], words)

    def true_box(self, number):
        return self.clip.locate(self.look().picture, number)

    def corners_on_screen(self, box):
        bounds = self.stages.first.bounding_box()
        scale = bounds["width"] / self.clip.size_wh[0]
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

    def download(self):
        with self.page.expect_download() as download:
            self.button("Download track").click()
        with download.value.path().open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
