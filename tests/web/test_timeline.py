"""A video in the page."""

import re
from fractions import Fraction
from itertools import accumulate, cycle, islice

import av
import pytest
from playwright.sync_api import expect

from followspot import Box
from followspot_cli.main import run
from tests.programs import wait_until
from tests.scenes import backdrop
from tests.web.camera import Clip
from tests.web.viewer import IN_BOTH_BROWSERS, PHONE, box_in

COUNT = 48
COVERED = range(30, 36)
BITS, BIT_PX = 6, 12
FORMATS = {"csv": ".csv", "jsonl": ".jsonl", "mot": ".mot.txt", "cvat": ".xml", "coco": ".json"}
FORMATS |= {"yolo": ".zip"}


@pytest.fixture(scope="module")
def video(clip, tmp_path_factory):
    """It has B-frames and an uneven rate, starts late, and shows each frame's number in binary."""
    path = tmp_path_factory.mktemp("video") / "a walk.mp4"
    stamps_ms = accumulate(cycle((33, 33, 8, 120, 16)), initial=500)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", options={"g": "12", "preset": "veryfast"})
        stream.width, stream.height = clip.size_wh
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for number, pixels in enumerate(islice(clip.frames(), COUNT)):
            pixels = backdrop(clip.size_wh).copy() if number in COVERED else pixels
            for bit in range(BITS):
                pixels[:BIT_PX, bit * BIT_PX : (bit + 1) * BIT_PX] = 255 * (number >> bit & 1)
            frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
            frame.pts, frame.time_base = next(stamps_ms), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture
def viewer(visit, server, video):
    viewer = visit(server.url)
    viewer.open_video(video)
    return viewer


def expect_frame(viewer, number):
    expect(viewer.position).to_have_attribute("aria-valuenow", str(number))
    bits = viewer.look().picture[BIT_PX // 2, BIT_PX // 2 :: BIT_PX, 1][:BITS] > 128
    assert sum(1 << bit for bit in range(BITS) if bits[bit]) == number


def keyframes_of(viewer):
    return [(int(row["frame"]), int(row["target"])) for row in viewer.download("keyframes")]


@IN_BOTH_BROWSERS
def test_frames_and_exports_are_the_commands(viewer, video, clip, tmp_path):
    page = viewer.page
    expect(viewer.button("Download track")).to_be_disabled()
    for key, number in [("End", 47), ("ArrowLeft", 46), ("Shift+ArrowLeft", 36), ("Home", 0)]:
        page.keyboard.press(key)
        expect_frame(viewer, number)
    for number, target in ((13, 0), (24, 1)):
        viewer.seek(number)
        expect_frame(viewer, number)
        viewer.add(target)
    viewer.seek(41)
    viewer.correct(0, clip.box(0, 41))
    viewer.seek(44)
    viewer.button("Mark target 0 absent").click()
    viewer.rename(1, '=<b>, "é"')

    name, keyframes = viewer.download_file("keyframes")
    assert name == "a walk-keyframes.csv"
    (tmp_path / name).write_bytes(keyframes)
    outputs = [f"--out={tmp_path}/command{suffix}" for suffix in FORMATS.values()]
    assert run(["track", str(video), f"--keyframes={tmp_path / name}", *outputs]) == 0
    for export_format, suffix in FORMATS.items():
        wanted = (tmp_path / f"command{suffix}").read_bytes()
        assert viewer.download_file(export_format) == (f"a walk{suffix}", wanted)

    rows = [row for row in viewer.download() if row["target"] == "0"]
    assert [int(row["frame"]) for row in rows] == list(range(COUNT))
    for number in (0, 12, 29, 43):
        assert box_in(rows[number]).iou(clip.box(0, number)) > 0.6
    assert [row["origin"] for row in rows[44:]] == ["absent"] * 4


@IN_BOTH_BROWSERS
def test_a_doubt_is_found_corrected_and_undone_and_survives_a_reload(viewer, clip):
    page = viewer.page
    viewer.add(0)
    expect(viewer.progress).to_have_text("1 doubtful stretch")
    before = viewer.download()
    viewer.button("Next doubt").click()
    wait_until(lambda: int(viewer.position.get_attribute("aria-valuenow")) in COVERED)
    viewer.seek(COVERED[0])
    page.keyboard.press("a")
    viewer.seek(COVERED[-1] + 1)
    viewer.correct(0, clip.box(0, COVERED[-1] + 1))
    expect(viewer.progress).to_have_text("All tracked, nothing doubtful")
    after = viewer.download()
    for _ in range(2):
        page.keyboard.press("Control+z")
    expect_frame(viewer, COVERED[0])
    assert viewer.download() == before
    for _ in range(2):
        viewer.button("Redo").click()
    expect_frame(viewer, COVERED[-1] + 1)

    viewer.await_stored_video()
    page.reload()
    expect_frame(viewer, COVERED[-1] + 1)
    assert viewer.download() == after
    viewer.button("Scene").click()
    expect(viewer.page.get_by_label("Label of target 0")).to_have_value("Balloon")
    viewer.button("a walk.mp4").click()
    expect(viewer.progress).to_be_visible()
    assert viewer.download() == after


def test_playing_shows_every_frame_with_its_box(viewer, clip):
    viewer.page.evaluate(
        """() => new MutationObserver(() => {
          const { outlines } = document.querySelector(".marks");
          (window.seen ??= {})[lanes.ariaValueNow] = outlines.length;
        }).observe(lanes, { attributeFilter: ["aria-valuenow"] })"""
    )
    viewer.add(0)
    viewer.button("Play").click()
    expect_frame(viewer, COUNT - 1)
    expect(viewer.button("Play")).to_be_visible()
    assert viewer.page.evaluate("seen") == {str(number): 1 for number in range(COUNT)}

    viewer.button("Play").click()
    viewer.correct(0, drawn := Box(300, 100, 60, 60))
    number = int(viewer.position.get_attribute("aria-valuenow"))
    assert box_in(viewer.download()[number]).iou(drawn) > 0.9


def test_a_restart_changes_no_row_of_a_comparison(visit, start_server, video, clip):
    server = start_server()
    viewer = visit(server.url)
    viewer.open_video(video)
    server.stop()
    expect(viewer.connection).to_have_text("Reconnecting…")
    viewer.drag(clip.box(0, 0))
    viewer.button("walsa").click()
    expect(viewer.progress).to_contain_text("Sending")
    start_server(port=server.port)
    downloads = []
    viewer.page.on("download", lambda download: downloads.append(download))
    viewer.button("Download track").click()
    wait_until(lambda: viewer.page.evaluate("0") or len(downloads) == 2)
    files = {one.suggested_filename: one.path().read_text() for one in downloads}
    assert {name: text.count("\n") for name, text in files.items()} == {
        "a walk-fused.csv": 1 + COUNT,
        "a walk-walsa.csv": 1 + COUNT,
    }
    assert len(set(files.values())) == 2


def test_keyframes_are_imported_and_shared_between_tabs(viewer, visit, server, video):
    def give(text):
        file = {"name": "marks.csv", "mimeType": "text/csv", "buffer": text.encode()}
        viewer.page.locator("#keyframe-file").set_input_files(file)

    other = visit(server.url, beside=viewer)
    other.open_video(video)
    viewer.page.bring_to_front()
    give("frame;target;x;y;w;h\r\n3;5;140,5;110;60;60\r\n9;5;140;118;60;60\r\n")
    expect(other.button("Correct target 5")).to_be_visible()
    give("frame,target,x,y,w,h\n48,0,140,110,60,60\n")
    expect(viewer.alert).to_have_text("Cannot import marks.csv: frame 48 is not in the video.")
    for number, keyframes in ((3, [(9, 5)]), (9, [(9, 5)])):
        viewer.page.keyboard.press("k")
        expect_frame(viewer, number)
        viewer.button("Delete keyframe of target 5").click()
        assert keyframes_of(viewer) == keyframes
    expect(viewer.alert).to_contain_text("only box")
    viewer.button("Remove target 5").click()
    expect(other.targets).to_have_count(0)
    viewer.button("Close the video").click()
    expect(viewer.button("a walk.mp4")).to_be_hidden()


def test_the_timeline_fits_a_phone_and_a_tap_seeks(visit, server, video):
    viewer = visit(server.url, **PHONE)
    viewer.open_video(video)
    bounds = viewer.position.bounding_box()
    viewer.position.tap(position={"x": bounds["width"] - 9, "y": 10})
    expect_frame(viewer, COUNT - 1)
    assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_phone_video_is_upright_and_what_is_no_video_is_named(visit, server, tmp_path):
    clip = Clip(count=4)
    viewer = visit(server.url)
    viewer.open_video(clip.save(tmp_path / "phone.mp4", quarter_turns=1))
    assert viewer.true_box(0) == clip.box(0, 0)
    notes = {"name": "<b>notes.mp4", "mimeType": "video/mp4", "buffer": b"not a video"}
    viewer.page.locator("#file").set_input_files(notes)
    expect(viewer.alert).to_have_text(re.compile("Cannot use <b>notes.mp4: .* as a video"))
    viewer.seek(3)
    assert viewer.true_box(0) == clip.box(0, 3)
