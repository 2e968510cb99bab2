"""A camera's whole path: MediaMTX, the relay, HAProxy, two replicas, an operator and watchers."""

import re
import signal
import sys
import threading
from contextlib import closing

from playwright.sync_api import expect, sync_playwright

from followspot import Box
from followspot_client import watch
from tests.client.cameras import PASSWORD, RtspCamera
from tests.client.media import write_camera_video
from tests.programs import Process, find_program, wait_until
from tests.web.camera import QUIET_FLAGS, RATE_HZ, Clip
from tests.web.viewer import Viewer

PATIENCE_MS = 90_000


class Dashboard(threading.Thread):
    """Watches until the session ends."""

    def __init__(self, url, watch_id, clip):
        super().__init__(daemon=True)
        self.results, self._clip = [], clip
        self._updates = watch(url, watch_id, frames=True)
        self.start()

    def run(self):
        with closing(self._updates):
            self.results.extend(one for one in self._updates if one.reply.type == "result")

    def expect_following(self):
        """On a picture from now on, the box is on the object."""
        seen = len(self.results)

        def is_on_target():
            if len(self.results) < seen + 10 or not (update := self.results[-1]).picture:
                return False
            truth = self._clip.locate(update.picture.pixels, 0)
            return any(truth.iou(Box(*target.box)) > 0.6 for target in update.targets)

        wait_until(is_on_target, PATIENCE_MS / 1000)


def test_an_operator_marks_a_live_camera_and_watchers_outlast_its_replica(stack, tmp_path):
    clip = Clip()
    video = write_camera_video(tmp_path / "clip.mp4", list(clip.frames()), g="60")
    command = [sys.executable, "-m", "followspot_cli", "stream", "--url", stack.url]
    options = "--reconnect-timeout-s=inf", f"--out={tmp_path / 'boxes.csv'}"
    with RtspCamera(tmp_path, video) as camera, sync_playwright() as playwright:
        variables = {"FOLLOWSPOT_CAMERA": camera.address, "BROWSER": "true"}
        relay = Process([*command, *options], tmp_path / "relay.log", variables)
        relay.launch()
        try:
            links = re.compile(r"(http\S+#session=\S+).*#watch=(\w+)\n", re.DOTALL)
            link, watch_id = wait_until(lambda: links.search(relay.log.read_text()), 120).groups()
            owner = stack.busiest()
            [other] = set(stack.replicas) - {owner}
            dashboards = [Dashboard(url, watch_id, clip) for url in (stack.url, other.url)]
            browser = playwright.chromium.launch(
                executable_path=find_program("chromium"), args=QUIET_FLAGS
            )
            operator = Viewer(browser.new_page(viewport={"width": 1000, "height": 640}), clip)
            operator.page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            operator.page.goto(link)
            expect(operator.page.locator("#hint")).to_contain_text("Drag a box")
            wait_until(lambda: any(one.frame > 8 * RATE_HZ for one in dashboards[1].results[-1:]))

            operator.add(0)
            for dashboard in dashboards:
                dashboard.expect_following()
            operator.expect_following(0)

            owner.stop(signal.SIGKILL)
            wait_until(other.stream_count)
            for dashboard in dashboards:
                dashboard.expect_following()
            operator.expect_following(0)
            assert relay.stop() == 130
        finally:
            relay.stop(signal.SIGKILL)
    for dashboard in dashboards:
        dashboard.join(PATIENCE_MS / 1000)
        frames = [update.frame for update in dashboard.results]
        assert not dashboard.is_alive() and frames == sorted(set(frames))
        assert all(update.picture.unit for update in dashboard.results if update.picture)
    assert (tmp_path / "boxes.csv").read_text().count("tracking") > 10
    assert not any(PASSWORD in one.log.read_text() for one in (relay, *stack.processes))
