import struct

import numpy as np
import pytest

from followspot_cli.main import run
from tests.evaluation.footage import FRAMES, TRUTH, write_boxes, write_images, write_pair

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


@pytest.mark.parametrize("start", [0, 3])
@pytest.mark.parametrize("origin", [0, 1])
def test_tracks_text_and_csv_score_alike_on_otb(tmp_path, evaluate, origin, start):
    """The box may be typed as `track` counts pixels, or be copied from the ground truth."""
    images = write_images(tmp_path / "otb/toy/img")
    (images / "0008.png").write_bytes(b"")
    truth = [*[[np.nan] * 4] * start, *TRUTH[start:]]
    write_boxes(tmp_path / "otb/toy/groundtruth_rect.txt", truth, origin=1)
    box = ",".join(map(str, TRUTH[start] + (origin, origin, 0, 0)))
    outputs, folders = [], []
    for kind in ("txt", "csv"):
        (tmp_path / kind).mkdir()
        outputs.append(f"--out={tmp_path / kind}/toy.{kind}")
        folders.append(f"--results={tmp_path / kind}")
    assert run(["track", str(images), f"--box={box}", f"--start={start}", *outputs]) == 0
    ended = evaluate(tmp_path / "otb", *folders, "--json")
    text, table = ended.json["trackers"].values()
    assert ended.code == 0
    assert text["success_curve"] == table["success_curve"]
    assert text["precision"] == pytest.approx(1 - 1 / (len(FRAMES) - start))
    assert text["center_error_px"] < 0.7


def vot_binary(*regions):
    return struct.pack("<hI", 1, len(regions) + 1) + struct.pack("<BI", 0, 1) + b"".join(regions)


def test_the_vot_toolkits_binary_results_are_read(tmp_path, evaluate):
    write_pair(tmp_path / "clips")
    rectangles = [struct.pack("<B4f", 1, *box) for box in TRUTH[1:9]]
    x, y, w, h = TRUTH[9]
    triangle = struct.pack("<BH6f", 2, 3, x, y, x + w, y, x, y + h)
    mask = struct.pack("<BhhHHH2H", 3, *TRUTH[10].astype(int), 2, 0, 32 * 32)
    unknown = struct.pack("<BI", 0, 0)
    (path := tmp_path / "run/clip/clip_001.bin").parent.mkdir(parents=True)
    path.write_bytes(vot_binary(*rectangles, triangle, mask, unknown))
    ended = evaluate(tmp_path / "clips", "--results", tmp_path / "run", "--json")
    assert (ended.code, ended.json["trackers"]["run"]["auc"]) == (
        0,
        pytest.approx(20 / 21 * 11 / 12),
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("clip.bin", vot_binary(struct.pack("<B2f", 1, 5, 5)), "breaks off after 1 frames"),
        ("clip.bin", vot_binary(struct.pack("<BI", 0, 2)), "frame 1: VOT's code 2 marks a restart"),
        ("clip.bin", vot_binary(struct.pack("<B2f", 4, 5, 5)), "only rectangles"),
        ("clip.bin", b"something else", "not a result file"),
        ("clip_ECO.mat", b"MATLAB", ".mat files are not read"),
        ("baseline/clip/clip_001.bin", vot_binary(), "name the folder that directly holds"),
    ],
)
def test_results_that_cannot_be_used_say_why(tmp_path, evaluate, name, content, cause):
    write_pair(tmp_path / "clips")
    (path := tmp_path / "run" / name).parent.mkdir(parents=True)
    path.write_bytes(content)
    ended = evaluate(tmp_path / "clips", "--results", tmp_path / "run")
    assert (ended.code, ended.out) == (1, "")
    assert cause in ended.err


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
