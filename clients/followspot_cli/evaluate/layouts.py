"""How each data set arranges its files, and where it counts pixels from."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from followspot_cli.evaluate import known
from followspot_cli.evaluate.boxfiles import DataError, read_boxes, read_flags, read_text
from followspot_cli.evaluate.clip import Clip
from followspot_client.sources import list_images

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv"}

# LaSOT's and GOT-10k's files of one flag a frame, and the value that means "out of sight".
_ABSENCE_FLAGS = {"full_occlusion.txt": 1, "out_of_view.txt": 1, "cover.label": 0}


class Found(NamedTuple):
    """A clip that has not been read yet. Its name comes from `place`, and `read` takes it."""

    place: Path
    read: Callable[[str], Clip]


def data_set_clips(folder: Path) -> list[Found]:
    """The clips for which `folder` is laid out as a data set does it; none for other folders."""
    if (folder / "anno").is_dir() and (folder / "data_seq").is_dir():
        # UAV20L comes in the same download, but is another benchmark on the same footage.
        subsets = sorted((folder / "anno").glob("UAV123*"))
        return [found for subset in subsets for found in _uav_clips(subset, folder)]
    if folder.parent.name == "anno" and (folder.parent.parent / "data_seq").is_dir():
        return list(_uav_clips(folder, folder))
    if (folder / "groundtruth.txt").is_file():
        return [Found(folder, partial(_read_sequence, folder))]
    return list(_otb_clips(folder))


def pair(footage: Path) -> Found | None:
    """NAME.mp4, or the images in NAME/, with NAME.txt beside it."""
    place = footage if footage.is_dir() else footage.with_suffix("")
    truth_file = place.with_name(f"{place.name}.txt")
    if not truth_file.is_file() or (footage.is_dir() and not list_images(footage)):
        return None
    return Found(place, lambda name: Clip(name, footage, truth_file, read_boxes(truth_file)))


def _footage(folder: Path) -> Path:
    for candidate in (folder / "img", folder / "color", folder):
        if candidate.is_dir() and list_images(candidate):
            return candidate
    videos = [path for path in folder.glob("[!.]*") if path.suffix.lower() in VIDEO_SUFFIXES]
    if len(videos) != 1:
        raise DataError(f"{folder} has ground truth, but no images and no single video")
    return videos[0]


def _read_sequence(folder: Path, name: str) -> Clip:
    """VOT counts pixels from 0. LaSOT and GOT-10k, known by their extra files, count from 1."""
    truth_file, footage = folder / "groundtruth.txt", _footage(folder)
    flag_files = [folder / file for file in _ABSENCE_FLAGS if (folder / file).is_file()]
    origin = int(bool(flag_files) or footage == folder / "img")
    truth_xywh = read_boxes(truth_file, origin)
    for flag_file in flag_files:
        flags = read_flags(flag_file)[: len(truth_xywh)]
        if len(flags) < len(truth_xywh):
            raise DataError(f"{flag_file} has {len(flags)} flags for {len(truth_xywh)} boxes")
        truth_xywh[flags == _ABSENCE_FLAGS[flag_file.name]] = np.nan
    return Clip(name, footage, truth_file, truth_xywh, origin, fps=_stated_fps(folder))


def _stated_fps(folder: Path) -> float | None:
    """From VOT's `fps=30` or GOT-10k's `anno_fps: 10Hz`."""
    for path in (folder / "sequence", folder / "meta_info.ini"):
        if path.is_file() and (stated := re.search(r"fps[=:] *(\d+\.?\d*)", read_text(path))):
            return float(stated[1])
    return None


def _otb_clips(folder: Path) -> Iterator[Found]:
    """Jogging and Skating2 have two targets. Human4 has two files, and the first is empty."""
    truth_files = sorted(folder.glob("groundtruth_rect*.txt"))
    truth_files = [path for path in truth_files if path.read_bytes().strip()] or truth_files
    for truth_file in truth_files:
        target = truth_file.stem.removeprefix("groundtruth_rect") if truth_files[1:] else ""
        yield Found(folder.with_name(folder.name + target), partial(_read_otb, truth_file))


def _read_otb(truth_file: Path, name: str) -> Clip:
    folder = truth_file.parent
    clip = Clip(name, _footage(folder), truth_file, read_boxes(truth_file, 1), origin=1)
    # DTB70 has this layout too, and a Basketball of its own.
    neighbours = [path.parent.name for path in folder.parent.glob("*/groundtruth_rect*.txt")]
    if 2 * sum(bool(known.otb_attributes(other)) for other in neighbours) >= len(neighbours):
        clip = replace(clip, attributes=known.otb_attributes(folder.name))
    first, last = known.OTB_ANNOTATED_IMAGES.get(folder.name, (0, 0))
    if last and (clip.image_count() or 0) >= last:  # some copies are trimmed already
        is_whole = len(clip.truth_xywh) == last - first + 1
        clip = replace(clip, first_frame=first - 1, has_spare_frames=is_whole)
    skipped, when_boxes = known.OTB_SKIPPED_FRAMES.get(folder.name, (0, 0))
    return clip.starting_later(skipped) if len(clip.truth_xywh) == when_boxes else clip


def _uav_clips(subset: Path, named_under: Path) -> Iterator[Found]:
    for truth_file in subset.glob("[!.]*.txt"):
        yield Found(named_under / truth_file.stem, partial(_read_uav, truth_file))


def _read_uav(truth_file: Path, name: str) -> Clip:
    """NAME_1, NAME_2, ... are stretches of the one folder NAME."""
    subset = truth_file.parent
    thinning, images = (3, "UAV123_10fps") if subset.name.endswith("10fps") else (1, "UAV123")
    folder_name, _, part = truth_file.stem.rpartition("_")
    if not part.isdecimal():
        folder_name, part = truth_file.stem, "1"
    starts = dict(enumerate((1, *known.UAV_LATER_STARTS.get(folder_name, ())), 1))
    footage = subset.parent.parent / "data_seq" / images / folder_name
    if int(part) not in starts:
        raise DataError(f"{truth_file} is not one of UAV123's clips, so its start is unknown")
    if not footage.is_dir():
        raise DataError(f"{truth_file} needs the images in {footage}, which is missing")
    attribute_file = subset / "att" / truth_file.name
    flags = read_flags(attribute_file).tolist() if attribute_file.is_file() else []
    return Clip(
        name,
        footage,
        truth_file,
        read_boxes(truth_file, 1),
        origin=1,
        first_frame=(starts[int(part)] - 1) // thinning,
        has_spare_frames=True,
        attributes=tuple(compress(known.UAV_ATTRIBUTES, flags)),
        fps=30 / thinning,
    )
