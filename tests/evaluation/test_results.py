import numpy as np
import pytest

from followspot_cli.main import run
from tests.evaluation.footage import TRUTH, write_boxes, write_images, write_pair

PERFECT = pytest.approx(20 / 21)
HEADER = "frame,target,x,y,w,h,score,status\n"


@pytest.fixture
def otb(tmp_path):
    write_images(tmp_path / "otb/Jogging/img")
    write_boxes(tmp_path / "otb/Jogging/groundtruth_rect.1.txt", origin=1)
    write_boxes(tmp_path / "otb/Jogging/groundtruth_rect.2.txt", TRUTH + 2, origin=1)
    return tmp_path / "otb"


def test_result_files_count_pixels_as_their_data_set_does(tmp_path, otb, evaluate):
    write_boxes(tmp_path / "ECO/jogging-1.txt", origin=1)
    write_boxes(tmp_path / "ECO/Jogging_2.txt", TRUTH + 2, origin=1)
    (figures,) = evaluate(otb, "--results", tmp_path / "ECO", "--json").json["trackers"].values()
    assert figures["auc"] == PERFECT
    assert figures["confidently_wrong"] is figures["fps"] is None


@pytest.mark.parametrize("seeds", [1, 2])
def test_saved_boxes_score_as_the_run_did(tmp_path, otb, evaluate, seeds):
    options = (otb, "-t", "walsa", "--seeds", seeds, "--save-boxes", tmp_path / "boxes", "--json")
    ran = evaluate(*options).json["trackers"]["walsa"]
    rescoring = (otb, "--results", f"again={tmp_path}/boxes/walsa", "--json")
    read = evaluate(*rescoring).json["trackers"]["again"]
    for figure in ("auc_of_each_seed", "center_error_px", "false_alarms", "calibration"):
        assert read[figure] == ran[figure]

    for track in tmp_path.glob("boxes/**/*.csv"):
        track.unlink()
    read = evaluate(*rescoring).json["trackers"]["again"]
    assert read["center_error_px"] == pytest.approx(ran["center_error_px"], abs=0.001)
    assert "is not empty" in evaluate(*options).err


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("frame", "Frame"),
        lambda text: text.replace(",", ";").replace(".", ",") + ";;;\n",
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", ").replace("\n", "\n \n"),
    ],
)
def test_the_track_commands_file_scores_as_eval_does(tmp_path, evaluate, resave):
    video = write_pair(tmp_path / "clips")
    (track := tmp_path / "run/clip.csv").parent.mkdir()
    assert run(["track", str(video), "--box=30,40,32,32", "--tracker=walsa", f"--out={track}"]) == 0
    track.write_bytes(resave(track.read_text()).encode())
    report = evaluate(video, "-t", "walsa", "--results", track.parent, "--json").json
    ran, read = report["trackers"].values()
    for figure in ("auc", "center_error_px", "false_alarms"):
        assert read[figure] == pytest.approx(ran[figure], abs=1e-3)


def test_vot_repetitions_are_averaged(tmp_path, evaluate):
    write_pair(tmp_path / "clips")
    exact = write_boxes(tmp_path / "run/clip/clip_001.txt", TRUTH[1:])
    exact.write_text("1\n" + exact.read_text())
    exact.with_name("clip_002.txt").write_text("1\n" + "0\n" * 11)
    exact.with_name("clip_time.txt").write_text("0.1\n" * 12)
    report = evaluate(tmp_path / "clips", "--results", tmp_path / "run", "--json").json
    assert report["trackers"]["run"]["auc_of_each_seed"] == pytest.approx([20 / 21, 20 / 21 / 12])


def test_a_result_file_may_include_the_frames_before_the_start(tmp_path, evaluate):
    write_pair(tmp_path / "clips", boxes=[[np.nan] * 4, *TRUTH[1:]])
    for name, boxes in (("whole", TRUTH), ("trimmed", TRUTH[1:])):
        write_boxes(tmp_path / name / "clip.txt", boxes)
        ended = evaluate(tmp_path / "clips", "--results", tmp_path / name, "--json")
        assert (ended.code, ended.json["trackers"][name]["auc"]) == (0, PERFECT)


@pytest.mark.parametrize(("rows", "share"), [(6, 0.5), (20, 1)])
def test_a_result_file_of_another_length_is_not_complete(tmp_path, evaluate, rows, share):
    write_pair(tmp_path / "clips")
    write_boxes(tmp_path / "run/clip.txt", np.resize(TRUTH, (rows, 4)))
    ended = evaluate(tmp_path / "clips", "--results", tmp_path / "run", "--json")
    assert ended.code == 1 and f"clip.txt has {rows} boxes for 12" in ended.err
    assert ended.json["trackers"]["run"]["precision"] == share


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("other.txt", "1,2,3,4\n", "has no clip.txt"),
        ("clip.txt", "1,2,3,4\n1,2,3\n", "clip.txt, line 2"),
        ("clip.csv", "frame,x,y\n", "clip.csv, line 1"),
        ("clip.csv", HEADER + "0,0,1,2,3,4,1,tracking\n0,1,1,2,3,4,1,lost\n", "line 3: expected"),
        ("clip.csv", HEADER + "0,0,1,2,3,4,1,fine\n", "line 2: 'fine'"),
        ("clip.csv", HEADER + "0,0,1,2,3,4,nan,lost\n", "line 2: a score"),
        ("clip.csv", HEADER + "0,0,1,2,inf,4,1,lost\n", "line 2: a box"),
        ("clip.csv", HEADER + "0,0,1,2\n", "line 2"),
    ],
)
def test_a_bad_result_file_is_named(tmp_path, evaluate, name, text, cause):
    write_pair(tmp_path / "clips")
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text(text)
    ended = evaluate(tmp_path / "clips", "--results", tmp_path / "run")
    assert (ended.code, ended.out) == (1, "")
    assert cause in ended.err
