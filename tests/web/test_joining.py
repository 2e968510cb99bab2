"""The page on a session that somebody else streams to."""

import cv2
import numpy as np
from playwright.sync_api import expect

from followspot import Box
from followspot_client import connect, open_source
from tests.client.media import encoded, write_camera_video
from tests.programs import wait_until
from tests.service.wire import http
from tests.web.viewer import PHONE, box_in


def shows(viewer, pixels, boxes):
    sight = viewer.look()
    is_alike = sight.picture.shape == pixels.shape and cv2.absdiff(sight.picture, pixels).mean() < 6
    return is_alike and len(sight.boxes) == boxes


def test_an_operator_changes_targets_on_the_frame_seen_and_a_watcher_only_looks(
    visit, server, clip, tmp_path
):
    video = write_camera_video(tmp_path / "a.mp4", list(clip.frames())[:200], g="10")
    frames = list(open_source(video))
    with connect(server.url, targets=[]) as session:
        list(session.track(frames[:10]))
        operator = visit(server.url, session.link.removeprefix(server.url))
        wait_until(lambda: shows(operator, frames[9].pixels, 0))
        watcher = visit(
            server.url, "/" + operator.page.locator("#share").get_attribute("href"), **PHONE
        )
        expect(watcher.connection).to_have_text("Connected")

        # By the end of the drag the server has let go of the frame, so the page sends its own.
        operator.button("Add target").click()
        list(session.track(frames[10:170]))
        operator.drag(clip.box(0, 9))
        expect(watcher.targets).to_have_count(1)
        assert clip.box(0, 170).iou(Box(*session.update(frames[170]).box)) > 0.6

        wait_until(lambda: shows(operator, frames[170].pixels, 1))
        operator.button("Correct target 0").click()
        list(session.track(frames[171:185]))
        operator.drag(clip.box(1, 170))
        wait_until(lambda: clip.box(1, 184).iou(Box(*session.state().targets[0].box)) > 0.6)
        session.label("<b>gate</b>")
        expect(watcher.page.get_by_label("Label of target 0")).to_have_value("<b>gate</b>")
        session.update(frames[185])
        wait_until(lambda: any(clip.box(1, 185).iou(box) > 0.6 for box in watcher.look().boxes))

        wait_until(lambda: shows(operator, frames[185].pixels, 1))
        rows = {int(row["frame"]): box_in(row) for row in operator.download()}
        assert all(rows[number].iou(clip.box(1, number)) > 0.6 for number in range(170, 186))

        assert session.id not in watcher.page.content()
        assert watcher.page.evaluate("document.documentElement.scrollWidth") == 360
        for name in ("Add target", "Correct target 0", "Remove target 0", "Webcam"):
            expect(watcher.button(name)).to_have_count(0)
        operator.button("Remove target 0").click()
        expect(watcher.targets).to_have_count(0)
        assert session.state().targets == []
        operator.button("Undo").click()
        expect(watcher.page.get_by_label("Label of target 1")).to_have_value("<b>gate</b>")
    expect(watcher.page.locator("#hint")).to_have_text("The session has ended.")


def test_every_kind_of_picture_is_shown_or_explained(visit, server, clip, tmp_path):
    picture = next(clip.frames())
    grey = cv2.normalize(picture[..., 1], None, 0, 255, cv2.NORM_MINMAX)
    with connect(server.url, clip.box(0, 0)) as session:
        watcher = visit(server.url, session.watch_link.removeprefix(server.url))
        expect(watcher.page.locator("#hint")).to_contain_text("Waiting")
        expect(watcher.connection).to_have_text("Connected")
        for sent, seen in (
            (picture, picture),
            (grey.astype(np.uint16) * 16, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)),
            (encoded(picture[::-1]), picture[::-1]),
        ):
            session.update(sent)
            wait_until(lambda seen=seen: shows(watcher, seen, 1))
        # Whether H.265 plays depends on the machine's hardware. Its boxes always show.
        h265 = write_camera_video(tmp_path / "a.mp4", [picture] * 3, "libx265")
        frames = iter(open_source(h265))
        session.update(next(frames))
        wait_until(lambda: watcher.page.get_by_role("alert").count() or shows(watcher, picture, 1))
        list(session.track(frames))
        wait_until(lambda: shows(watcher, 0 * picture, 1) or shows(watcher, picture, 1))
    watcher.page.reload()
    expect(watcher.page.get_by_role("alert")).to_have_text("There is no such session")


def test_targets_that_detections_begin_and_end_come_and_go(visit, server, clip):
    picture = next(clip.frames())
    with connect(server.url, targets=[]) as session:
        watcher = visit(server.url, session.watch_link.removeprefix(server.url))
        expect(watcher.connection).to_have_text("Connected")

        def detect(*boxes):
            session.update(picture, timestamp_s=session.state().next_frame / 4)
            found = {"detections": [{"box": box} for box in boxes]}
            return http.post(f"{server.url}/sessions/{session.id}/detections", json=found).json()

        wait_until(lambda: detect(clip.box(0, 0))["targets"])
        expect(watcher.targets).to_have_count(1)
        wait_until(lambda: shows(watcher, picture, 1))
        picture = picture[::-1, ::-1] // 2
        wait_until(lambda: not detect()["targets"])
        expect(watcher.targets).to_have_count(0)
