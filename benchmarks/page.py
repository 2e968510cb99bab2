"""The page at 720p in headless Chromium: a correction's time, and live frames a second."""

import argparse
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from benchmarks.service_rig import CLIPS_720P
from followspot import Box
from followspot_cli.evaluate.datasets import find_clips
from tests.cluster.stack import Replica
from tests.programs import free_port
from tests.scenes import CLIPS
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
# From the release of the pointer until the timeline says that nothing is left to track.
TIME_A_CORRECTION = """() => void (window.redone = new Promise((resolve) => {
  addEventListener("pointerup", ({ timeStamp }) => {
    new MutationObserver(() => {
      if (progress.dataset.state !== "busy") resolve(performance.now() - timeStamp);
    }).observe(progress, { childList: true });
  }, { once: true });
}))"""
KEYFRAME_EVERY, MAX_FRAMES = 100, 500


def time_corrections(viewer: Viewer, field: Path, name: str) -> list[float]:
    """Seconds for each true box that is drawn midway between two keyframes."""
    page, [clip] = viewer.page, find_clips(field, [name])
    frames = range(KEYFRAME_EVERY // 2, min(len(clip.truth_xywh), MAX_FRAMES), KEYFRAME_EVERY)
    boxes = {n: Box(*box) for n, box in enumerate(clip.truth_xywh.tolist()) if box[2] > 0}
    rows = [f"{n},0,{','.join(map(str, boxes[n]))}" for n in frames if n in boxes]
    text = "\n".join(["frame,target,x,y,w,h", *rows])
    viewer.open_video(field / f"{name}.mp4")
    file = {"name": "keyframes.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("#keyframe-file").set_input_files(file)
    expect(viewer.progress).to_contain_text("doubtful")
    times_s = []
    for before, after in pairwise(frames):
        if {before, middle := (before + after) // 2, after} <= boxes.keys():
            viewer.seek(middle)
            viewer.button("Correct target 0").click()
            page.evaluate(TIME_A_CORRECTION)
            viewer.drag(boxes[middle])
            times_s.append(page.evaluate("redone") / 1000)
            expect(viewer.targets).to_contain_text("Keyframe")
    viewer.button("Close the video").click()
    expect(viewer.progress).to_be_hidden()
    return times_s


def measure_corrections(viewer: Viewer, field: Path) -> None:
    times_s = [one for name in CLIPS_720P for one in time_corrections(viewer, field, name)]
    print("| From a correction to its 100 frames redone | Median, s | Slowest, s |")
    print("|---|--:|--:|")
    print(f"| {len(times_s)} corrections | {statistics.median(times_s):.2f} | {max(times_s):.2f} |")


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


def measure_live(viewer: Viewer) -> None:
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corrections", action="store_true", help="instead of live sources")
    parser.add_argument("--field", type=Path, default=CLIPS / "field", help="annotated clips")
    arguments = parser.parse_args()
    expect.set_options(timeout=240_000)
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        server = Replica(Path(name), "127.0.0.1", free_port(), "memory", ["fused", "walsa"])
        try:
            server.start()
            browser = launch_with_camera(playwright, CAMERA_CLIP, Path(name))
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.add_init_script(COUNT_FRAMES)
            viewer = Viewer(page, CAMERA_CLIP)
            page.goto(server.url)
            if arguments.corrections:
                measure_corrections(viewer, arguments.field)
            else:
                measure_live(viewer)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
