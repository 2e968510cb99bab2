"""How many 720p frames a second the page shows with their boxes, in headless Chromium."""

import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.cluster.stack import Replica
from tests.programs import free_port
from tests.web.camera import Clip, launch_with_camera
from tests.web.viewer import Viewer

SETTLE_S, MEASURE_S = 2, 8
CAMERA_CLIP = Clip((1280, 720), count=150)

# A frame counts once it is painted on the page, which happens only with its answer.
COUNT_FRAMES = """
const { drawImage } = CanvasRenderingContext2D.prototype;
let last = null;
window.framesShown = 0;
CanvasRenderingContext2D.prototype.drawImage = function (picture, ...place) {
  drawImage.call(this, picture, ...place);
  framesShown += picture !== last;
  last = picture;
};
"""


def measure(name: str, viewer: Viewer) -> None:
    page = viewer.page
    expect(viewer.targets.first).to_contain_text("Tracking")
    time.sleep(SETTLE_S)
    samples = []
    for _ in range(MEASURE_S // 2 + 1):
        samples.append(page.evaluate("[performance.now(), framesShown, delay.textContent]"))
        time.sleep(2)
    (start_ms, first, _), (end_ms, last, _) = samples[0], samples[-1]
    rate_hz = 1000 * (last - first) / (end_ms - start_ms)
    delay_ms = statistics.mean(float(delay.split()[0]) for *_, delay in samples)
    print(f"| {name} | {rate_hz:.1f} | {delay_ms:.0f} |", flush=True)


def run(url: str, folder: Path) -> None:
    with sync_playwright() as playwright:
        browser = launch_with_camera(playwright, CAMERA_CLIP, folder)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.add_init_script(COUNT_FRAMES)
        viewer = Viewer(page, CAMERA_CLIP)
        page.goto(url)
        print("| Source, 1280×720 at 30 frames a second | Frames shown a second | Delay, ms |")
        print("|---|--:|--:|")
        measure("Generated scene", viewer)
        viewer.open_camera()
        viewer.add(0)
        measure("Webcam", viewer)
        viewer.add(1)
        measure("Webcam, two targets", viewer)
        viewer.button("walsa").click()
        measure("Webcam, two targets, `fused` beside `walsa`", viewer)


def main() -> None:
    expect.set_options(timeout=60_000)
    with tempfile.TemporaryDirectory() as name:
        server = Replica(Path(name), "127.0.0.1", free_port(), "memory", ["fused", "walsa"])
        try:
            server.start()
            run(server.url, Path(name))
        finally:
            server.stop()


if __name__ == "__main__":
    main()
