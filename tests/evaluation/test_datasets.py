import json
from importlib.resources import files

import numpy as np
import pytest

from followspot_cli.evaluate import known
from followspot_cli.evaluate.boxfiles import DataError
from followspot_cli.evaluate.datasets import find_clips, survey
from tests.evaluation.footage import (
    TRUTH,
    numbers_of,
    write_boxes,
    write_numbered_images,
    write_pair,
)
from tests.scenes import CLIPS, needs_clips


def by_name(folder, *patterns):
    return {clip.name: clip for clip in find_clips(folder, patterns)}


def write_otb(folder, images, boxes, first_image=1, truth_name="groundtruth_rect.txt"):
    write_numbered_images(folder / "img", images, first_image)
    write_boxes(folder / truth_name, [[row, 0, 9, 9] for row in range(boxes)], origin=1)


@pytest.mark.parametrize(
    ("name", "images", "boxes", "first_image", "numbers", "first_row"),
    [
        ("David", 770, 471, 1, (300, 770), 0),
        ("David", 471, 471, 300, (300, 770), 0),
        ("Football1", 81, 74, 1, (1, 74), 0),
        ("BlurCar1", 5, 5, 247, (247, 251), 0),
        ("Tiger1", 354, 354, 1, (6, 354), 5),
    ],
)
def test_otb_start_frames(tmp_path, name, images, boxes, first_image, numbers, first_row):
    write_otb(tmp_path / name, images, boxes, first_image)
    clip = by_name(tmp_path)[name]
    assert numbers_of(clip) == numbers
    assert clip.truth_xywh[0].tolist() == [first_row, 0, 9, 9]
    assert clip.has_spare_frames or clip.first_frame + len(clip.truth_xywh) == images


def test_otb_clips_with_two_files(tmp_path):
    write_otb(tmp_path / "Jogging", 3, 3, truth_name="groundtruth_rect.1.txt")
    write_boxes(tmp_path / "Jogging/groundtruth_rect.2.txt", TRUTH[:3], origin=1)
    write_otb(tmp_path / "Human4", 3, 3, truth_name="groundtruth_rect.2.txt")
    (tmp_path / "Human4/groundtruth_rect.1.txt").touch()
    clips = by_name(tmp_path)
    assert list(clips) == ["Human4", "Jogging.1", "Jogging.2"]
    assert clips["Jogging.2"].attributes == ("OCC", "DEF", "OPR")
    np.testing.assert_array_equal(clips["Jogging.2"].truth_xywh, TRUTH[:3])
    assert list(by_name(tmp_path / "Jogging")) == ["Jogging.1", "Jogging.2"]


def test_dtb70s_basketball_does_not_take_otbs_attributes(tmp_path):
    for name in ("Animal1", "BMX2", "Basketball"):
        write_otb(tmp_path / name, 2, 2)
    assert by_name(tmp_path)["Basketball"].attributes == ()


@pytest.mark.parametrize("images", ["color", "."])
def test_vot_counts_from_0(tmp_path, images):
    folder = tmp_path / "sequences/bag"
    write_numbered_images(folder / images, 2)
    (folder / "groundtruth.txt").write_text("20,10,30,20,20,30,10,20\n1,2,30,40\n")
    (folder / "sequence").write_text("channels.color=color/%08d.jpg\nfps=25\n")
    (folder.parent / "list.txt").write_text("bag\n")
    clip = by_name(folder.parent)["bag"]
    assert clip.truth_xywh.tolist() == [[10, 10, 20, 20], [1, 2, 30, 40]]
    assert (numbers_of(clip), clip.frame_rate()) == ((1, 2), 25)


def test_lasot_counts_from_1_and_flags_absence(tmp_path):
    folder = tmp_path / "cat/cat-1"
    write_numbered_images(folder / "img", 4)
    write_boxes(folder / "groundtruth.txt", TRUTH[:4], origin=1)
    (folder / "full_occlusion.txt").write_text("0,1,0,0")
    (folder / "out_of_view.txt").write_text("0,0,1,0")
    expected = [TRUTH[0], [np.nan] * 4, [np.nan] * 4, TRUTH[3]]
    np.testing.assert_array_equal(by_name(tmp_path)["cat/cat-1"].truth_xywh, expected)
    (folder / "out_of_view.txt").write_text("0,0")
    with pytest.raises(DataError, match=r"out_of_view\.txt has 2 flags for 4 boxes"):
        find_clips(tmp_path)


def test_got10k_counts_from_1_and_its_test_set_cannot_be_scored(tmp_path):
    val, test = tmp_path / "val/GOT-10k_Val_000001", tmp_path / "test/GOT-10k_Test_000001"
    for folder, boxes in ((val, 3), (test, 1)):
        write_numbered_images(folder, 3)
        write_boxes(folder / "groundtruth.txt", TRUTH[:boxes], origin=1)
    (val / "cover.label").write_text("8\n0\n3\n")
    (val / "meta_info.ini").write_text("[METAINFO]\nanno_fps: 10Hz\n")
    (clip,) = find_clips(val.parent)
    np.testing.assert_array_equal(clip.truth_xywh, [TRUTH[0], [np.nan] * 4, TRUTH[2]])
    assert clip.frame_rate() == 10
    with pytest.raises(DataError, match="name the val folder"):
        find_clips(tmp_path)


@pytest.mark.parametrize(
    ("subset", "start", "fps"), [("UAV123", 415, 30), ("UAV123_10fps", 139, 10)]
)
def test_uav123_cuts_several_clips_from_one_folder(tmp_path, subset, start, fps):
    write_numbered_images(tmp_path / "data_seq" / subset / "car16", start + 5)
    write_numbered_images(tmp_path / "data_seq" / subset / "car1_s", 3)
    for name in (f"{subset}/car16_1", f"{subset}/car16_2", f"{subset}/car1_s", "UAV20L/car16"):
        write_boxes(tmp_path / f"anno/{name}.txt", TRUTH[:3], origin=1)
    (tmp_path / "anno" / subset / "att").mkdir()
    (tmp_path / "anno" / subset / "att/car16_2.txt").write_text("1,0,0,1,0,0,0,0,0,0,0,1")
    clips = by_name(tmp_path)
    assert {name: numbers_of(clip) for name, clip in clips.items()} == {
        "car1_s": (1, 3),
        "car16_1": (1, 3),
        "car16_2": (start, start + 2),
    }
    clip = clips["car16_2"]
    assert (clip.attributes, clip.frame_rate()) == (("SV", "FM", "SOB"), fps)
    np.testing.assert_array_equal(clip.truth_xywh, TRUTH[:3])
    if subset == "UAV123":
        assert list(by_name(tmp_path / "anno/UAV20L")) == ["car16"]


def test_uav123_start_frames_equal_the_got10k_toolkits():
    listed = json.loads(files("got10k.datasets").joinpath("uav123.json").read_text())["UAV123"]
    ours = {
        f"{folder}_{part}": start
        for folder, starts in known.UAV_LATER_STARTS.items()
        for part, start in enumerate(starts, 2)
    }
    assert {name: ours.get(name, 1) for name in listed} == {
        name: facts["start_frame"] for name, facts in listed.items()
    }


def test_pairs_take_attributes_from_sources_json_and_can_be_chosen(tmp_path):
    for name in ("car10", "car2", "v1.5 [b]"):
        write_pair(tmp_path / "set", name)
    write_pair(tmp_path / "set", "unlabelled").with_suffix(".txt").unlink()
    (tmp_path / "set/._car2.avi").write_bytes(b"left by macOS")
    (tmp_path / "sources.json").write_text('{"set/car2": {"attributes": ["OCC"], "frames": 12}}')
    assert list(by_name(tmp_path)) == ["set/car2", "set/car10", "set/v1.5 [b]"]
    assert list(survey(tmp_path).left_out) == ["set/unlabelled"]
    assert list(by_name(tmp_path, "CAR*")) == ["set/car2", "set/car10"]
    assert list(by_name(tmp_path, "v1.5 [b]")) == ["set/v1.5 [b]"]
    for place in (tmp_path / "set", tmp_path / "set/car2.avi"):
        assert by_name(place)["car2"].attributes == ("OCC",)
    with pytest.raises(DataError, match="no clip matches 'bus'"):
        by_name(tmp_path, "car2", "bus")


def test_a_clip_starts_where_its_target_first_shows(tmp_path):
    write_numbered_images(tmp_path / "late", 4)
    write_boxes(tmp_path / "late.txt", [[np.nan] * 4, *TRUTH[:3]])
    assert numbers_of(by_name(tmp_path)["late"]) == (2, 4)


def test_folders_that_cannot_be_scored_say_why(tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        find_clips(tmp_path / "missing")
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(DataError, match="holds no annotated clips"):
        find_clips(tmp_path)
    (tmp_path / "loop").unlink()
    write_pair(tmp_path)
    (tmp_path / "sources.json").write_text("[1]")
    with pytest.raises(DataError, match=r"sources\.json should be like"):
        find_clips(tmp_path)
    (tmp_path / "clip.mp4").touch()
    with pytest.raises(DataError, match="2 clips named clip"):
        find_clips(tmp_path)


@needs_clips
def test_the_real_clips_are_all_found_with_otbs_attributes():
    listed = json.loads((CLIPS / "sources.json").read_text())
    clips = by_name(CLIPS)
    assert {name: len(clip.truth_xywh) for name, clip in clips.items()} == {
        name: facts["frames"] for name, facts in listed.items()
    }
    for clip in find_clips(CLIPS / "otb"):
        assert set(clip.attributes) == set(known.otb_attributes(clip.name)) != set()
