import re

import pytest
from playwright.sync_api import expect

from followspot import Box
from tests.programs import wait_until
from tests.scenes import backdrop
from tests.web.camera import RATE_HZ, Clip

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def viewer(visit, server):
    viewer = visit(server.url)
    viewer.open_camera()
    return viewer


def test_the_scene_is_tracked_at_once_and_the_model_is_shown(visit, server):
    viewer = visit(server.url)
    expect(viewer.targets.first).to_contain_text("Tracking")
    expect(viewer.page.get_by_alt_text("Template 1", exact=True)).to_be_visible()
    expect(viewer.page.locator("#rate")).to_have_text(re.compile(r"^\d+$"))
    expect(viewer.page.locator("#delay")).to_have_text(re.compile(r"^\d+ ms$"))
    rows = viewer.download()
    true_boxes = viewer.page.evaluate(
        "async (timeS) => (await import('./static/scene.js')).sceneBoxes(timeS)",
        float(rows[-1]["time_s"]),
    )
    assert box_in(rows[-1]).iou(Box(*true_boxes[0])) > 0.6
    assert [int(row["frame"]) for row in rows] == list(range(len(rows)))


def test_draw_follow_correct_add_and_remove(viewer):
    viewer.add(0)
    viewer.expect_following(0)
    viewer.button("Correct target 0").click()
    viewer.drag(viewer.true_box(1))
    viewer.expect_following(1)
    viewer.add(0)
    viewer.expect_following(0, 1)
    viewer.button("Remove target 0").click()
    viewer.expect_following(0)
    assert viewer.look().words == ["Target 1"]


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
    label = '=1+<img src=x onerror="alert(1)">, "é"'
    viewer.add(0)
    viewer.page.get_by_label("Label of target 0").fill(label)
    viewer.page.keyboard.press("Enter")
    wait_until(lambda: viewer.look().words == [label])
    expect(viewer.page.locator("#insight-of")).to_have_text(label)
    viewer.button("Correct target 0").click()
    expect(viewer.page.locator("#hint")).to_contain_text(label)
    expect(viewer.page.locator("img[src=x]")).to_have_count(0)
    assert {row["label"] for row in viewer.download()} == {f"'{label}"}


def test_a_refused_box_says_why_and_leaves_nothing(viewer):
    viewer.drag(Box(100, 100, 60, 0))
    expect(viewer.page.get_by_role("alert")).to_contain_text("zero or negative")
    expect(viewer.targets).to_have_count(0)
    viewer.add(0)
    expect(viewer.page.get_by_role("alert")).to_be_hidden()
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
    viewer = visit(server.url, **PHONE)
    viewer.open_camera()
    viewer.button("Add target").tap()
    start, end = viewer.corners_on_screen(viewer.true_box(1))
    screen = viewer.page.context.new_cdp_session(viewer.page)
    for kind, points in [("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])]:
        touches = [{"x": x, "y": y} for x, y in points]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
    viewer.expect_following(1)
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_video_is_tracked_to_its_end_and_downloaded(visit, server, clip, tmp_path):
    viewer = visit(server.url)
    viewer.open_video(clip.save(tmp_path / "clip.mp4"))
    viewer.add(0)
    viewer.button("Play").click()
    expect(viewer.button("Restart")).to_be_visible()
    rows = viewer.download()
    indices = [round(float(row["time_s"]) * RATE_HZ) for row in rows]
    assert list(rows[0])[:8] == ["frame", "target", "x", "y", "w", "h", "score", "status"]
    assert indices[0] == 0
    assert indices[-1] > 0.9 * clip.count
    for row, index in zip(rows, indices, strict=True):
        assert box_in(row).iou(clip.box(0, index)) > 0.6


def test_a_phone_video_is_shown_upright(visit, server, tmp_path):
    clip = Clip(count=4)
    viewer = visit(server.url)
    viewer.open_video(clip.save(tmp_path / "phone.mp4", quarter_turns=1))
    assert viewer.true_box(0) == clip.box(0, 0)


def test_a_screen_is_streamed_live(visit, server):
    viewer = visit(server.url)
    with viewer.page.expect_websocket(lambda socket: socket.url.endswith("live")) as opened:
        viewer.button("Screen").click()
    opened.value.wait_for_event("framereceived", lambda reply: '"result"' in reply)


def test_a_covered_target_says_so_in_words(visit, server, tmp_path):
    class Covered(Clip):
        def frames(self):
            for index, frame in enumerate(super().frames()):
                yield frame if index < 10 else backdrop(self.size_wh)

    viewer = visit(server.url)
    viewer.open_video(Covered(count=30).save(tmp_path / "covered.mp4"))
    viewer.add(0)
    viewer.button("Play").click()
    doubt = re.compile("◐ Occluded|✕ Lost")
    expect(viewer.targets.first).to_contain_text(doubt)
    assert doubt.search(viewer.look().words[0])


def test_a_file_that_is_no_video_is_named_and_tracking_goes_on(viewer):
    viewer.add(0)
    notes = {"name": "<b>notes.mp4", "mimeType": "video/mp4", "buffer": b"not a video"}
    viewer.page.locator("#file").set_input_files(notes)
    expect(viewer.page.get_by_role("alert")).to_contain_text("cannot play <b>notes.mp4")
    viewer.expect_following(0)


def box_in(row):
    return Box(*(float(row[name]) for name in "xywh"))
