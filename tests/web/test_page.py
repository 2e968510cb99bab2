import re

import pytest
from playwright.sync_api import expect

from followspot import Box
from tests.programs import wait_until
from tests.web.viewer import IN_BOTH_BROWSERS, PHONE, box_in

OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".card")]
  .filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.className)"""


@pytest.fixture
def viewer(visit, server):
    viewer = visit(server.url)
    viewer.open_camera()
    return viewer


@IN_BOTH_BROWSERS
def test_the_scene_is_tracked_at_once_and_the_model_is_shown(visit, server):
    viewer = visit(server.url)
    expect(viewer.targets.first).to_contain_text("Tracking")
    expect(viewer.page.get_by_alt_text("Template 1", exact=True)).to_be_visible()
    expect(viewer.page.locator("#rate")).to_have_text(re.compile(r"^\d+$"))
    expect(viewer.page.locator("#delay")).to_have_text(re.compile(r"^\d+ ms$"))
    rows = viewer.download()
    early = rows[:60][-1]  # later, the balloon passes behind the pillar
    true_boxes = viewer.page.evaluate(
        "async (timeS) => (await import('./static/scene.js')).sceneBoxes(timeS)",
        float(early["timestamp_s"]),
    )
    assert box_in(early).iou(Box(*true_boxes[0])) > 0.6
    assert [int(row["frame"]) for row in rows] == list(range(len(rows)))

    viewer.button("Pause").click()
    for name in ("Pause", "Play"):
        viewer.button("fused").click()
        viewer.page.keyboard.press("Space")
        expect(viewer.button(name)).to_be_visible()
    viewer.button("Add target").click()
    viewer.page.keyboard.press("Space")
    expect(viewer.button("Pause")).to_be_visible()
    expect(viewer.button("Cancel")).to_be_visible()


def test_draw_follow_correct_add_and_remove(viewer, clip):
    expect(viewer.button("Download track")).to_be_disabled()
    viewer.add(0)
    viewer.expect_following(0)
    viewer.button("Correct target 0").click()
    viewer.stages.click()
    viewer.drag(drawn := viewer.true_box(1))
    viewer.expect_following(1)
    viewer.add(0)
    viewer.expect_following(0, 1)

    boxes = [box_in(row) for row in viewer.download() if row["target"] == "0"]
    since = [box.x > 0.42 * clip.size_wh[0] for box in boxes]
    assert since == sorted(since), "the old box comes back after the new one"
    assert tuple(boxes[since.index(True)]) == pytest.approx(tuple(drawn), abs=1.5)

    viewer.button("Remove target 0").dblclick()
    viewer.expect_following(0)
    assert viewer.look().words == ["Target 1"]
    viewer.button("Remove target 1").click()
    viewer.button("Undo").click()
    viewer.expect_following(0)
    name, content = viewer.download_file("csv")
    assert name == "webcam.csv"
    assert {line.split(b",")[1] for line in content.splitlines()[1:]} == {b"1"}


def test_a_cameras_track_is_not_dropped_without_a_question(viewer):
    viewer.add(0)
    viewer.expect_following(0)
    viewer.button("Scene").click()
    viewer.button("Keep it").click()
    with viewer.page.expect_event("dialog") as asked:
        viewer.page.evaluate("setTimeout(() => location.reload())")
    asked.value.dismiss()
    assert viewer.download()
    viewer.button("Scene").click()
    viewer.button("Discard").click()
    expect(viewer.page.get_by_label("Label of target 0")).to_have_value("Balloon")


def test_trackers_side_by_side(viewer):
    viewer.add(0)
    viewer.button("walsa").click()
    expect(viewer.stages).to_have_count(2)
    viewer.expect_following(0, pane=1)
    viewer.expect_following(0, pane=0)
    expect(viewer.page.locator(".insight").last.locator(".weights span")).to_have_count(9)
    viewer.button("fused").click()
    expect(viewer.stages).to_have_count(1)
    expect(viewer.targets.locator(".tracker")).to_have_text(["walsa"])


def test_labels_stay_text(viewer):
    label = '=1+<img src=x>, "é"'
    viewer.add(0)
    viewer.rename(0, "W" * 200)
    wait_until(lambda: re.fullmatch("W{5,40}…", "".join(viewer.look().words)))
    viewer.button("Correct target 0").click()
    expect(viewer.page.locator("#insight-of")).to_contain_text("WWW")
    assert viewer.page.evaluate(OVERFLOWING) == []
    viewer.page.keyboard.press("Escape")
    viewer.rename(0, " ")
    wait_until(lambda: viewer.look().words == ["Target 0"])
    viewer.rename(0, label)
    wait_until(lambda: viewer.look().words == [label])
    expect(viewer.page.locator("#insight-of")).to_have_text(label)
    viewer.button("Correct target 0").click()
    expect(viewer.page.locator("#hint")).to_contain_text(label)
    expect(viewer.page.locator("img[src=x]")).to_have_count(0)
    assert {row["label"] for row in viewer.download()} == {f"'{label}"}


def test_a_flat_box_or_a_refused_source_says_what_to_do(viewer):
    viewer.drag(Box(100, 100, 60, 0))
    expect(viewer.alert).to_contain_text("Drag from one corner")
    expect(viewer.targets).to_have_count(0)
    viewer.add(0)
    expect(viewer.alert).to_be_hidden()
    viewer.page.evaluate(
        """() => void (navigator.mediaDevices.getDisplayMedia = async () => {
          throw new DOMException("Permission denied", "NotAllowedError");
        })"""
    )
    viewer.expect_following(0)
    viewer.button("Screen").click()
    viewer.button("Discard").click()
    expect(viewer.alert).to_contain_text("Allow it beside the address bar")
    viewer.expect_following(0)


def test_keyboard_alone(viewer, clip):
    keyboard = viewer.page.keyboard
    viewer.button("Add target").press("Enter")
    truth = viewer.true_box(0)
    (width, height), step = clip.size_wh, round(clip.size_wh[0] / 100)
    side = round(height / 5)
    for keys, distance in [
        (("ArrowLeft", "ArrowRight"), truth.x - (width - side) / 2),
        (("ArrowUp", "ArrowDown"), truth.y - (height - side) / 2),
        (("Shift+ArrowLeft", "Shift+ArrowRight"), truth.w - side),
        (("Shift+ArrowUp", "Shift+ArrowDown"), truth.h - side),
    ]:
        for _ in range(round(abs(distance) / step)):
            keyboard.press(keys[distance > 0])
    keyboard.press("Enter")
    viewer.expect_following(0)
    keyboard.press("Enter")
    keyboard.press("Escape")
    keyboard.press("Space")
    expect(viewer.button("Play")).to_be_visible()
    expect(viewer.targets).to_have_count(1)


def test_touch_at_phone_width(visit, server):
    def swipe(start, end):
        for kind, points in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
            touches = [{"x": x, "y": y} for x, y in points]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})

    viewer = visit(server.url, **PHONE)
    viewer.open_camera()
    screen = viewer.page.context.new_cdp_session(viewer.page)
    viewer.button("Add target").tap()
    expect(viewer.button("Cancel")).to_be_visible()  # a tap becomes a click only later
    swipe(*viewer.corners_on_screen(viewer.true_box(1)))
    viewer.expect_following(1)
    viewer.button("walsa").click()  # Chromium drops a tap that may be stopping the swipe's fling
    assert viewer.stages.nth(1).bounding_box()["width"] > 300
    assert viewer.page.evaluate(OVERFLOWING) == []

    viewer.page.evaluate("scrollTo(0, 0)")
    swipe(*reversed(viewer.corners_on_screen(Box(100, 20, 30, 220))))
    wait_until(lambda: viewer.page.evaluate("scrollY"))
    expect(viewer.targets).to_have_count(1)


def test_a_screen_is_streamed_live(visit, server):
    viewer = visit(server.url)
    with viewer.page.expect_websocket(lambda socket: socket.url.endswith("live")) as opened:
        viewer.button("Screen").click()
    opened.value.wait_for_event("framereceived", lambda reply: '"result"' in reply)
