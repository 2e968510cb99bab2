"""Trackers' boxes on disk: other trackers' result files, and saving our own.

A .txt file counts pixels as the data set's ground truth does, which is what its toolkit expects.
A .csv file is what `followspot track` writes: 0-based, with scores and statuses.
A first box that is the true one, counted the other way, overrules both.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from followspot import Status
from followspot.evaluation import Trajectory
from followspot_cli.evaluate.boxfiles import DataError, parse_box, read_boxes, read_text
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.tracking import Outcome
from followspot_cli.evaluate.votfiles import read_vot_boxes

_COLUMNS = ["frame", "target", "x", "y", "w", "h", "score", "status"]
_SEED_FOLDER = re.compile(r"^seed-\d+/")
_REPETITION = re.compile(r"(^|/)([^/]+)/\2_\d{3}$")  # VOT and GOT-10k: NAME/NAME_001.txt
_OTHER_NAMES = {"human4": "human4-2"}
_SUFFIXES = (".bin", ".txt", ".csv")  # of one run's files the last is read, as it says most
_MAX_FRAMES = 10_000_000

ResultFiles = dict[str, dict[Path, Trajectory]]
"""For each clip's name, the files that hold a run on it."""


def read_results(folder: Path, clips: Sequence[Clip]) -> ResultFiles:
    if not folder.is_dir():
        raise DataError(
            f"{folder} is not a folder: --results takes one with NAME.txt for each clip"
        )
    files = _index(folder)
    leaf_counts = Counter(_key(Path(clip.name).name) for clip in clips)
    results = {}
    for clip in clips:
        leaf = _key(Path(clip.name).name)
        keys = [_key(clip.name), *([leaf, _OTHER_NAMES.get(leaf)] * (leaf_counts[leaf] == 1))]
        paths = next((files[key] for key in keys if key in files), None)
        if paths is None:
            raise DataError(_why_missing(folder, clip))
        results[clip.name] = {path: _read_run(path, clip) for path in paths}
    return results


def add_results(label: str, results: ResultFiles, outcome: Outcome, max_frames: int | None) -> None:
    """Score a result file on the same frames as every other tracker."""
    frame_count, box_count = len(outcome.truth_xywh), len(outcome.clip.truth_xywh)
    if not frame_count:
        return
    for path, trajectory in results[outcome.clip.name].items():
        if len(trajectory) < frame_count:
            outcome.faults.append(
                f"{path} has {len(trajectory)} boxes for {frame_count} frames: "
                "the rest count as misses"
            )
        elif len(trajectory) > box_count and frame_count != max_frames:
            outcome.faults.append(
                f"{path} has {len(trajectory)} boxes for {box_count} true ones: "
                f"only the first {frame_count} are scored"
            )
        outcome.runs.setdefault(label, []).append(_fitted(trajectory, outcome.truth_xywh))


def boxes_folder(root: Path, label: str) -> Path:
    return root / re.sub(r"[^\w=.,+-]", "_", label)


def save_boxes(root: Path, outcome: Outcome, seeds: Sequence[int]) -> None:
    for label, trajectories in outcome.runs.items():
        for seed, trajectory in zip(seeds, trajectories, strict=True):
            folder = boxes_folder(root, label) / (f"seed-{seed}" if seeds[1:] else "")
            text_file = folder / f"{outcome.clip.name}.txt"
            text_file.parent.mkdir(parents=True, exist_ok=True)
            shift = (outcome.clip.origin, outcome.clip.origin, 0, 0)
            np.savetxt(text_file, trajectory.boxes_xywh + shift, "%.3f", ",")
            _write_track(text_file.with_suffix(".csv"), trajectory)


def _key(name: str) -> str:
    """Toolkits write Jogging.1, Jogging-1 and jogging_1 for the same clip."""
    return re.sub(r"[._]", "-", name.lower())


def _index(folder: Path) -> dict[str, list[Path]]:
    one_for_each_run = {
        path.relative_to(folder).with_suffix("").as_posix(): path
        for suffix in _SUFFIXES
        for path in sorted(folder.rglob(f"*{suffix}"))
    }
    files: dict[str, list[Path]] = {}
    for name, path in one_for_each_run.items():
        clip_name = _REPETITION.sub(r"\1\2", _SEED_FOLDER.sub("", name))
        files.setdefault(_key(clip_name), []).append(path)
    return files


def _why_missing(folder: Path, clip: Clip) -> str:
    missing, leaf = f"{folder} has no {clip.name}.txt", _key(Path(clip.name).name)
    for path in sorted(folder.rglob("*.*")):
        if f"{_key(path.stem)}-".startswith(f"{leaf}-"):
            if path.suffix not in _SUFFIXES:
                return f"{missing}, and {path.suffix} files are not read: export {path} as text"
            return (
                f"{missing}, but has {path}: name the folder that directly holds "
                "NAME.txt or NAME/NAME_001.bin, from a one-pass run"
            )
    return f"{missing}: add it, or choose the clips with --clip"


def _read_run(path: Path, clip: Clip) -> Trajectory:
    if path.suffix == ".bin":
        trajectory, usual_origin = Trajectory(read_vot_boxes(path)), 0
    elif re.match(r".*\bframe\b", read_text(path), re.IGNORECASE):
        trajectory, usual_origin = _read_track(path), 0
    else:
        trajectory, usual_origin = Trajectory(read_boxes(path)), clip.origin
    trajectory = trajectory[_rows_before_first_box(trajectory.boxes_xywh, clip) :]
    origin = _shown_origin(trajectory.boxes_xywh, clip, usual_origin)
    return replace(trajectory, boxes_xywh=trajectory.boxes_xywh - (origin, origin, 0, 0))


def _shown_origin(boxes_xywh: np.ndarray, clip: Clip, usual: int) -> int:
    """A run starts on the true box, so its first row shows where it counts pixels from."""
    for origin in (0, clip.origin):
        errors_px = np.abs(boxes_xywh[:1] - (origin, origin, 0, 0) - clip.truth_xywh[0])
        if errors_px.size and errors_px.max() < 0.01:
            return origin
    return usual


def _rows_before_first_box(boxes_xywh: np.ndarray, clip: Clip) -> int:
    """Rows may count the footage's frames, as `track --start` writes them, or the truth's lines."""
    with_box = np.flatnonzero(~np.isnan(boxes_xywh[:, 0]))
    if with_box[:1].tolist() == [clip.first_frame] and len(boxes_xywh) != len(clip.truth_xywh):
        return clip.first_frame
    began_early = len(boxes_xywh) == clip.skipped_boxes + len(clip.truth_xywh)
    return clip.skipped_boxes if began_early else 0


def _fitted(trajectory: Trajectory, truth_xywh: np.ndarray) -> Trajectory:
    """As long as the truth, and starting on the given box as the toolkits have it."""
    trajectory = trajectory[: len(truth_xywh)]
    boxes_xywh = np.full(truth_xywh.shape, np.nan)
    boxes_xywh[: len(trajectory)] = trajectory.boxes_xywh
    boxes_xywh[0] = truth_xywh[0]
    if trajectory.scores is None or trajectory.statuses is None:
        return Trajectory(boxes_xywh)
    missing = len(truth_xywh) - len(trajectory)
    statuses = np.array([*trajectory.statuses, *[Status.LOST.value] * missing])
    return Trajectory(boxes_xywh, np.pad(trajectory.scores, (0, missing)), statuses)


def _read_track(path: Path) -> Trajectory:
    header, _, body = read_text(path).rstrip(" \t\n,;").partition("\n")
    separator = max(",;\t", key=header.count)
    names = [name.strip(' "').lower() for name in header.split(separator)]
    if not set(_COLUMNS) <= set(names):
        raise DataError(f"{path}, line 1: expected the columns {','.join(_COLUMNS)}")
    if separator == ";":  # a spreadsheet's export where the comma is the decimal mark
        body = body.replace(",", ".")
    rows = csv.DictReader(io.StringIO(body), names, restval="", delimiter=separator)
    numbers: list[list[float]] = []
    statuses: list[str] = []
    try:
        for row in rows:
            if not any(row[column].strip() for column in _COLUMNS):
                continue
            frame = float(row["frame"])
            if not (frame.is_integer() and len(numbers) <= frame < _MAX_FRAMES):
                raise ValueError(f"expected frame {len(numbers)}, and one target in each frame")
            missed = int(frame) - len(numbers)
            numbers += [[*[np.nan] * 4, 0.0]] * missed
            statuses += [Status.LOST.value] * missed
            box = parse_box(",".join(row[column] or "NaN" for column in "xywh"))
            numbers.append([*box, float(row["score"])])
            if not 0 <= numbers[-1][-1] <= 1:
                raise ValueError("a score lies between 0 and 1")
            statuses.append(Status(row["status"].strip()).value)
    except (ValueError, csv.Error) as error:
        raise DataError(f"{path}, line {rows.line_num + 1}: {error}") from None
    table = np.reshape(numbers, (-1, 5))
    return Trajectory(table[:, :4], table[:, 4], np.array(statuses, str))


def _write_track(path: Path, trajectory: Trajectory) -> None:
    assert trajectory.scores is not None and trajectory.statuses is not None
    answers = zip(
        trajectory.boxes_xywh.tolist(), trajectory.scores.tolist(), trajectory.statuses, strict=True
    )
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = (
            [frame, 0, *box, score, status] for frame, (box, score, status) in enumerate(answers)
        )
        csv.writer(file).writerows([_COLUMNS, *rows])
