import subprocess
import sys

import cv2
import numpy as np
import pytest
import supervision as sv
from got10k.experiments import ExperimentGOT10k
from PIL import Image
from trax import FileImage, Rectangle
from trax.client import Client

from followspot import Box
from followspot.adapters.got10k import Got10kTracker
from followspot.adapters.opencv import TrackerFollowspot
from followspot.adapters.supervision import DetectionTracker
from tests.client.media import BOX, BOX_TEXT, library_boxes, overlap, write_folder
from tests.scenes import backdrop, moving_target, paste

FRAMES, TRUTH = moving_target(10)
OTHER = (230, 150, 40, 40)


@pytest.mark.parametrize("create", [cv2.TrackerMIL.create, TrackerFollowspot.create])
def test_code_written_for_opencvs_trackers_runs_unchanged(create):
    tracker = create()
    assert tracker.init(image=FRAMES[0], boundingBox=BOX) is None
    for frame in FRAMES[1:4]:
        ok, box = tracker.update(frame)
        cv2.rectangle(frame.copy(), box, (0, 255, 0))
    assert ok is True
    assert [type(value) for value in (box, *box)] == [tuple, int, int, int, int]
    if isinstance(tracker, TrackerFollowspot):  # MIL draws on the process's unseeded rand()
        assert overlap(box, TRUTH[3]) > 0.6


def test_ok_is_false_once_the_target_is_gone():
    tracker = TrackerFollowspot()
    tracker.init(FRAMES[0], BOX)
    oks = [tracker.update(frame)[0] for frame in [*FRAMES[1:], *[backdrop()] * 6]]
    assert oks[0] and not oks[-1]
    assert tracker.getTrackingScore() < 0.5


def detected(*boxes):
    return sv.Detections(
        xyxy=sv.xywh_to_xyxy(np.array(boxes, float)),
        class_id=np.arange(len(boxes)),
        data={"class_name": np.array(["cat", "dog", "speck"][: len(boxes)])},
    )


def test_detections_start_tracks_that_keep_their_ids():
    frames = [paste(frame, OTHER, seed=5) for frame in FRAMES]
    tracker = DetectionTracker()
    assert len(tracker.update(frames[0], sv.Detections.empty())) == 0
    tracker.update(frames[0], detected(BOX))
    for index, frame in enumerate(frames[1:], 1):
        again = detected(TRUTH[5], OTHER, (5, 5, 1, 1)) if index == 5 else None
        tracks = tracker.update(frame, again)
    assert tracks.tracker_id.tolist() == tracks.class_id.tolist() == [0, 1]
    assert tracks["class_name"].tolist() == ["cat", "dog"]
    assert tracks["status"].tolist() == ["tracking"] * 2
    assert sv.box_iou_batch(tracks.xyxy, detected(TRUTH[9], OTHER).xyxy).diagonal().min() > 0.7
    for annotator in (sv.BoxAnnotator(), sv.LabelAnnotator(), sv.TraceAnnotator()):
        annotator.annotate(frames[9], tracks)


def test_a_track_that_stays_unseen_is_forgotten():
    tracker = DetectionTracker(forget_after_frames=3)
    tracker.update(FRAMES[0], detected(BOX))
    counts = [len(tracker.update(backdrop())) for _ in range(12)]
    assert (counts[0], counts[-1]) == (1, 0)


def test_empty_detections_end_tracks_and_none_does_not():
    idle, contradicted = DetectionTracker(), DetectionTracker()
    for tracker in (idle, contradicted):
        tracker.update(FRAMES[0], sv.Detections(xyxy=sv.xywh_to_xyxy(np.array([BOX], float))))
    for frame in FRAMES[1:]:
        kept, ended = idle.update(frame), contradicted.update(frame, sv.Detections.empty())
    assert (kept.tracker_id.tolist(), kept.class_id.tolist(), len(ended)) == ([0], [-1], 0)


def test_weak_detections_start_tracks_and_broken_ones_are_left_out():
    xyxy = np.array([[60.0, 80, 100, 128], [90, 90, 50, 50]])
    detections = sv.Detections(xyxy, confidence=np.full(2, 0.26))
    assert DetectionTracker().update(FRAMES[0], detections).xyxy.tolist() == [xyxy[0].tolist()]


def test_a_got10k_experiment_records_the_librarys_boxes(tmp_path):
    (tmp_path / "val").mkdir()
    clip = write_folder(tmp_path / "val" / "clip", FRAMES, ".jpg")
    (tmp_path / "val" / "list.txt").write_text("clip\n")
    (clip / "groundtruth.txt").write_text(f"{BOX_TEXT}\n" * len(FRAMES))
    folders = {"result_dir": str(tmp_path / "results"), "report_dir": str(tmp_path / "reports")}
    ExperimentGOT10k(str(tmp_path), "val", **folders).run(Got10kTracker())
    recorded = np.loadtxt(next(tmp_path.glob("results/**/clip_001.txt")), delimiter=",")
    frames = [cv2.imread(str(clip / f"{index}.jpg")) for index in range(len(FRAMES))]
    np.testing.assert_allclose(recorded, library_boxes(frames), atol=1e-2)


@pytest.mark.parametrize(
    "box", [(70, 90, 2, 30), (0, 0, 1, 1), (319, 100, 3, 3), (-38, 80, 40, 48), (70, 90, 0, 0)]
)
def test_a_sliver_does_not_end_a_got10k_experiment(box):
    tracker, image = Got10kTracker(), Image.fromarray(FRAMES[0])
    tracker.init(image, np.array(box))
    found = Box(*tracker.update(image))
    assert found.center_xy == pytest.approx(np.maximum(Box(*box).center_xy, 0), abs=20)


def test_a_trax_client_gets_the_librarys_boxes_and_can_start_again(tmp_path, monkeypatch):
    monkeypatch.delenv("FOLLOWSPOT_WEIGHTS", raising=False)
    folder = write_folder(tmp_path / "frames", FRAMES)
    images = [{"color": FileImage.create(str(folder / f"{index}.png"))} for index in range(10)]
    # As under the VOT toolkit, messages share the protocol's pipe; here one is sure to come.
    script = "from followspot_cli import console, main; console._PATIENCE_S = 0; main.main()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", script, "trax"], **pipes) as process:
        client = Client((process.stdin.fileno(), process.stdout.fileno()), log=lambda text: None)
        assert client.tracker_name == "followspot-fused"
        for boxes in ([OTHER, (20, 20, 2, 30), (319, 0, 1, 1)], [BOX]):
            objects = [(Rectangle.create(*box), {}) for box in boxes]
            answers = [client.initialize(images[0], objects, {})[0]]
            answers += [client.frame(image, {}, [])[0] for image in images[1:]]
            assert [len(answer) for answer in answers] == [len(boxes)] * 10
        client.quit()
        assert process.wait() == 0
    tracked = [answer[0][0].bounds() for answer in answers]
    np.testing.assert_allclose(tracked, library_boxes(FRAMES), atol=1e-2)
    assert 0.5 < float(answers[-1][0][1]["confidence"]) <= 1
