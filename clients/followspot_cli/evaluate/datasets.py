"""Finds the annotated clips under a folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted, ns
from pydantic import BaseModel, TypeAdapter, ValidationError

from followspot_cli.evaluate.boxfiles import DataError, read_boxes, read_text
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.layouts import VIDEO_SUFFIXES, Found, data_set_clips, pair
from followspot_client.sources import list_images

_MAX_DEPTH = 4  # enough for any data set, and it ends a loop of links
_MIN_FOOTAGE_IMAGES = 10  # fewer, with no truth, are taken for illustrations


class _Source(BaseModel):
    attributes: tuple[str, ...] = ()


class _Unpaired(NamedTuple):
    """Footage without truth, or truth without footage."""

    place: Path
    reason: str


class Survey(NamedTuple):
    """`left_out` says, for each name, why it cannot be scored."""

    clips: list[Clip]
    left_out: dict[str, str]


def find_clips(folder: Path, patterns: Sequence[str] = ()) -> list[Clip]:
    return survey(folder, patterns).clips


def survey(folder: Path, patterns: Sequence[str] = ()) -> Survey:
    """The clips whose names match any pattern, or all, with their ground truth checked."""
    if not folder.exists():
        raise DataError(f"{folder} does not exist: give a folder of annotated clips")
    root = Path(abspath(folder))  # noqa: PTH100 - `resolve` would rename a linked clip
    everything = [(_name(found.place, root), found) for found in _search(root, _MAX_DEPTH)]
    named = [(name, found) for name, found in everything if isinstance(found, Found)]
    unpaired = {name: found for name, found in everything if isinstance(found, _Unpaired)}
    if not named:
        example = next((f" ({found.reason})" for found in unpaired.values()), "")
        raise DataError(
            f"{folder} holds no annotated clips{example}: expected NAME.mp4 beside NAME.txt, "
            "or the layout of OTB, VOT, UAV123, LaSOT or GOT-10k"
        )
    for name, count in Counter(name for name, _ in named).items():
        if count > 1:
            raise DataError(f"{folder} holds {count} clips named {name}: move or rename one")
    chosen = _chosen(unpaired | dict(named), patterns)
    read_sources = cache(_read_sources)
    clips, left_out = [], {}
    for name in natsorted(chosen, alg=ns.IGNORECASE):
        if isinstance(found := chosen[name], _Unpaired):
            left_out[name] = found.reason
            continue
        place, read = found
        clip = _from_first_box(read(name))
        for parent in place.parents[:2]:
            if source := read_sources(parent).get(place.relative_to(parent).as_posix()):
                clip = replace(clip, attributes=source.attributes or clip.attributes)
        clips.append(clip)
    return Survey(clips, left_out)


def _search(path: Path, depth: int) -> Iterator[Found | _Unpaired]:
    if not path.is_dir():
        if path.suffix.lower() in VIDEO_SUFFIXES:
            yield pair(path) or _Unpaired(path.with_suffix(""), f"{path} has no {path.stem}.txt")
    elif clips := data_set_clips(path):
        yield from clips
    elif path.name and (found := pair(path)):
        yield found
    elif depth:
        children = sorted(
            child for child in path.iterdir() if not child.name.startswith((".", "__MACOSX"))
        )
        inside = [found for child in children for found in _search(child, depth - 1)]
        yield from inside
        if not inside and len(list_images(path)) >= _MIN_FOOTAGE_IMAGES:
            yield _Unpaired(path, f"the images in {path} have no ground truth")
        # Elsewhere than beside clips, files of boxes are more likely a tracker's results.
        if any(isinstance(found, Found) and found.place.parent == path for found in inside):
            places = {found.place for found in inside}
            for child in children:
                if child.with_suffix("") not in places and _holds_boxes(child):
                    yield _Unpaired(child.with_suffix(""), f"{child} has no video or images")


def _holds_boxes(path: Path) -> bool:
    try:
        return path.suffix == ".txt" and path.is_file() and len(read_boxes(path)) > 1
    except DataError:
        return False


def _name(place: Path, root: Path) -> str:
    return place.relative_to(root).as_posix() if root in place.parents else place.name


def _chosen(
    by_name: dict[str, Found | _Unpaired], patterns: Sequence[str]
) -> dict[str, Found | _Unpaired]:
    chosen = {} if patterns else by_name
    for pattern in patterns:
        matches = {name: found for name, found in by_name.items() if _matches(name, pattern)}
        if not matches:
            examples = ", ".join(natsorted(by_name)[:3])
            raise DataError(f"no clip matches {pattern!r}: the names are like {examples}")
        chosen |= matches
    return chosen


def _matches(name: str, pattern: str) -> bool:
    name, pattern = name.lower(), pattern.lower()
    spellings = (name, name.rpartition("/")[2])
    return pattern in spellings or any(fnmatchcase(spelling, pattern) for spelling in spellings)


def _from_first_box(clip: Clip) -> Clip:
    visible = np.flatnonzero(~np.isnan(clip.truth_xywh[:, 0]))
    if len(visible) < 2:
        raise DataError(
            f"{clip.truth_file} has no box after the first, so there is nothing to score "
            "(of GOT-10k, name the val folder: the test boxes are not published)"
        )
    return clip.starting_later(int(visible[0]))


def _read_sources(folder: Path) -> dict[str, _Source]:
    path = folder / "sources.json"
    if not path.is_file():
        return {}
    try:
        return TypeAdapter(dict[str, _Source]).validate_json(read_text(path))
    except ValidationError as error:
        raise DataError(
            f'{path} should be like {{"NAME": {{"attributes": ["OCC"]}}}}: '
            f"{error.errors()[0]['msg']}"
        ) from None
