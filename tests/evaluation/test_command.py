import json
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

import followspot
from followspot.evaluation import run, score
from followspot_cli.evaluate import execution
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.plan import TrackerSpec
from tests.client.media import write_video, zero_packets
from tests.evaluation.footage import FRAMES, TRUTH, write_boxes, write_images, write_pair

WALSA = ("--tracker", "walsa", "--json")


def library_auc(count=12, seed=0, **settings):
    trajectory = run(followspot.create("walsa", seed=seed, **settings), FRAMES[:count], TRUTH[0])
    return score(trajectory, TRUTH[:count]).auc


def test_it_prints_each_clip_and_the_mean(tmp_path, evaluate):
    write_pair(tmp_path, "[red]one")
    write_pair(tmp_path, "two", FRAMES[:6], TRUTH[:6])
    ended = evaluate(tmp_path, "--tracker", "walsa")
    rows = {cells[0]: cells[1:] for line in ended.out.splitlines() if (cells := line.split())}
    assert ended.code == 0
    assert rows["[red]one"][:2] == [f"{library_auc():.3f}", "1.000"]
    assert rows["walsa"][0] == f"{(library_auc() + library_auc(6)) / 2:.3f}"


def test_the_default_tracker_runs_when_none_is_named(tmp_path, evaluate):
    write_pair(tmp_path)
    assert evaluate(tmp_path, "--json").json["trackers"][followspot.DEFAULT_TRACKER]["auc"] > 0.7


@pytest.mark.parametrize("jobs", [1, 2])
def test_settings_and_seeds_give_the_librarys_scores_in_any_process(tmp_path, evaluate, jobs):
    write_pair(tmp_path)
    options = ("-t", "walsa:particles=40", "--seed", 5, "--seeds", 3, "--max-frames", 9)
    report = evaluate(tmp_path, *WALSA, *options, "--jobs", jobs).json
    assert report["complete"]
    assert report["trackers"]["walsa:particles=40"]["settings"]["particles"] == 40
    for label, settings in (("walsa", {}), ("walsa:particles=40", {"particles": 40})):
        expected = [library_auc(9, seed, **settings) for seed in (5, 6, 7)]
        assert report["trackers"][label]["auc_of_each_seed"] == expected
        assert report["trackers"][label]["auc"] == pytest.approx(np.mean(expected))


def test_a_label_shows_every_setting():
    spec = TrackerSpec.parse(
        'wdd:features=["hog","lab"],updates=false', ["preset=paper", "updates=1"]
    )
    assert spec.label == 'wdd:preset=paper,updates=false,features=["hog","lab"]'
    assert spec.settings == {"preset": "paper", "updates": False, "features": ["hog", "lab"]}


def test_a_clip_is_decoded_once_for_all_runs(tmp_path, evaluate, monkeypatch):
    write_pair(tmp_path)
    opened, frames = [], Clip.frames
    monkeypatch.setattr(Clip, "frames", lambda clip: opened.append(clip.name) or frames(clip))
    assert evaluate(tmp_path, *WALSA, "-t", "wdd", "--seeds", 2).code == 0
    assert opened == ["clip"]


def test_real_time_drops_frames(tmp_path, evaluate):
    write_pair(tmp_path)
    rushed, calm = (evaluate(tmp_path, *WALSA, "--fps", fps).json for fps in (1e6, 0.1))
    assert rushed["trackers"]["walsa"]["dropped"] == 10 / 12
    assert rushed["trackers"]["walsa"]["auc"] < 0.6
    assert calm["trackers"]["walsa"]["dropped"] == 0
    assert "Dropped" in evaluate(tmp_path, "-t", "walsa", "--real-time").out


def test_untidy_image_folders_are_read_in_natural_order(tmp_path, evaluate):
    folder = write_images(tmp_path / "vidéo 猫", pattern="frame{}.PNG")
    for stray in ("Thumbs.db", "._frame1.PNG", "notes.txt"):
        (folder / stray).write_bytes(b"stray")
    write_boxes(tmp_path / "vidéo 猫.txt")
    report = evaluate(tmp_path, *WALSA).json
    assert report["complete"]
    assert report["clips"]["vidéo 猫"]["trackers"]["walsa"]["auc"] == library_auc()


def cut_short(video):
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda video: write_boxes(video.with_suffix(".txt"), TRUTH[:8]), "fewer boxes"),
        (lambda video: write_pair(video.parent, frames=FRAMES[:8]), "8 frames for the 12 boxes"),
        (cut_short, "breaks off"),
    ],
)
def test_a_clip_that_ends_early_keeps_its_work_and_is_not_complete(
    tmp_path, evaluate, damage, cause
):
    damage(write_pair(tmp_path / "clips"))
    ended = evaluate(tmp_path / "clips", *WALSA, "--report", tmp_path / "report")
    clip = ended.json["clips"]["clip"]
    assert (ended.code, ended.json["complete"]) == (1, False)
    assert cause in ended.err and cause in clip["faults"][0]
    assert 6 <= clip["frames"] <= 8
    assert clip["trackers"]["walsa"]["auc"] == pytest.approx(library_auc(clip["frames"]), abs=0.05)
    assert cause in (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert "INCOMPLETE" in evaluate(tmp_path / "clips", "-t", "walsa").out
    assert evaluate(tmp_path / "clips", *WALSA, "--max-frames", 5).code == 0


def test_frames_after_a_lost_one_meet_their_own_true_boxes(tmp_path, evaluate):
    zero_packets(write_video(tmp_path / "clip.avi", FRAMES, "mjpeg", "yuvj420p"), [2])
    write_boxes(tmp_path / "clip.txt")
    clip = evaluate(tmp_path, "--json").json["clips"]["clip"]
    assert clip["frames"] == 12 and "damaged at frame 2" in clip["faults"][0]
    assert clip["trackers"]["fused"]["center_error_px"] < 1.5


def test_the_report_names_what_has_no_truth_or_no_footage(tmp_path, evaluate):
    clips = write_pair(tmp_path / "clips", "good").parent
    write_pair(clips, "video").with_suffix(".txt").unlink()
    write_pair(clips, "boxes").unlink()
    write_images(clips / "images")
    write_images(clips / "figures", FRAMES[:2])
    write_boxes(clips / "results/good.txt")
    (clips / "README.txt").write_text("Filmed in May.\n")
    ended = evaluate(clips, *WALSA, "--report", tmp_path / "report")
    assert (ended.code, ended.json["complete"]) == (1, False)
    assert list(ended.json["left_out"]) == ["boxes", "images", "video"]
    assert ended.json["trackers"]["walsa"]["auc"] == library_auc()
    assert "video is left out" in (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert evaluate(clips, *WALSA, "--clip", "good").code == 0
    assert "video is left out" in evaluate(clips, *WALSA, "--clip", "video").err


def test_an_earlier_report_never_passes_for_a_later_run(tmp_path, evaluate):
    video, report = write_pair(tmp_path / "clips"), tmp_path / "report"
    arguments = video.parent, *WALSA, "--report", report
    assert evaluate(*arguments).code == 0
    video.write_bytes(b"not a video")
    assert evaluate(*arguments).code == 1
    assert json.loads((report / "report.json").read_text())["trackers"] == {}
    assert "clip.avi as a video" in (report / "report.html").read_text(encoding="utf-8")
    video.with_suffix(".txt").unlink()
    assert "has no clip.txt" in evaluate(*arguments).err
    assert not list(report.iterdir())


def test_bad_clips_do_not_stop_the_others(tmp_path, evaluate):
    write_pair(tmp_path, "good")
    write_pair(tmp_path, "no-video").write_bytes(b"not a video")
    write_pair(tmp_path, "normalised", boxes=TRUTH / 200)
    (write_images(tmp_path / "bad-image") / "0005.png").write_bytes(b"")
    write_boxes(tmp_path / "bad-image.txt")
    ended = evaluate(tmp_path, *WALSA)
    frames = {name: clip["frames"] for name, clip in ended.json["clips"].items()}
    assert frames == {"good": 12, "bad-image": 12, "no-video": 0, "normalised": 0}
    assert ended.code == 1 and "incomplete on 3 of 4" in ended.err
    for cause in ("0005.png", "no-video.avi as a video", "normalised coordinates"):
        assert cause in ended.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-t", "csrt"], "unknown tracker 'csrt'"),
        (["-t", "walsa:paper"], "write walsa:SETTING=VALUE"),
        (["-t", "walsa:particels=9"], "unknown setting 'particels'"),
        (["-t", "walsa", "-t", "walsa"], "two trackers are called walsa"),
        (["-t", "walsa", "--seed", "-1"], "seed must be"),
        (["-t", "walsa", "--fps", "nan"], "--fps takes"),
        (["-t", "walsa", "--report", "."], "is an input"),
        (["-t", "walsa", "--save-boxes", "../clips"], "is an input"),
        (["-t", "walsa", "--report", "clip.txt"], "clip.txt"),
        (["--results", "nowhere"], "nowhere is not a folder"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(tmp_path, evaluate, monkeypatch, options, cause):
    monkeypatch.chdir(write_pair(tmp_path / "clips").parent)
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    ended = evaluate(".", *options)
    assert (ended.code, ended.out) == (1, "")
    assert cause in ended.err.splitlines()[-1]
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*/*")}


def test_ctrl_c_keeps_the_finished_clips(tmp_path, evaluate, monkeypatch):
    for name in "ab":
        write_pair(tmp_path / "clips", name)
    track_clip = execution.track_clip

    def interrupted_at_b(clip, *rest):
        if clip.name == "b":
            raise KeyboardInterrupt
        return track_clip(clip, *rest)

    monkeypatch.setattr(execution, "track_clip", interrupted_at_b)
    ended = evaluate(tmp_path / "clips", *WALSA)
    assert (ended.code, ended.json["complete"]) == (130, False)
    assert ended.json["trackers"]["walsa"]["auc"] == library_auc()
    assert ended.json["clips"]["b"]["faults"] == ["interrupted before it was done"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_ctrl_c_ends_the_worker_processes(tmp_path):
    write_pair(tmp_path, frames=FRAMES * 8, boxes=np.tile(TRUTH, (8, 1)))
    command = [sys.executable, "-m", "followspot_cli", "eval", tmp_path, "--json", "--jobs", "2"]
    with psutil.Popen(
        [*command, "-t", "asla", "--seeds", "100"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        while sum(sum(child.cpu_times()[:2]) > 0.3 for child in process.children()) < 2:
            with pytest.raises(psutil.TimeoutExpired):
                process.wait(0.1)
        os.killpg(process.pid, signal.SIGINT)
        # The workers hold the pipes too, so this returns only once they have all gone.
        out, err = process.communicate(timeout=120)
    assert process.returncode == 130
    assert "Traceback" not in err
    assert not json.loads(out)["complete"]
