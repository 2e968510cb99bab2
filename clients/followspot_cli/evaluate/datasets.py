"""Finds the annotated clips under a folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from os.path import abspath
from pathlib import Path

import numpy as np
from natsort import natsorted, ns
from pydantic import BaseModel, TypeAdapter, ValidationError

from followspot_cli.console import warn
from followspot_cli.evaluate.boxfiles import DataError, read_text
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.layouts import VIDEO_SUFFIXES, Found, data_set_clips, pair

_MAX_DEPTH = 4  # enough for any data set, and it ends a loop of links


class _Source(BaseModel):
    attributes: tuple[str, ...] = ()


def find_clips(folder: Path, patterns: Sequence[str] = ()) -> list[Clip]:
    """The clips whose names match any pattern, or all, with their ground truth checked."""
    if not folder.exists():
        raise DataError(f"{folder} does not exist: give a folder of annotated clips")
    root = Path(abspath(folder))  # noqa: PTH100 - `resolve` would rename a linked clip
    named = [(_name(found.place, root), found) for found in _search(root, _MAX_DEPTH)]
    if not named:
        raise DataError(
            f"{folder} holds no annotated clips: expected NAME.mp4 beside NAME.txt, "
            "or the layout of OTB, VOT, UAV123, LaSOT or GOT-10k"
        )
    for name, count in Counter(name for name, _ in named).items():
        if count > 1:
            raise DataError(f"{folder} holds {count} clips named {name}: move or rename one")
    chosen = _chosen(dict(named), patterns)
    read_sources = cache(_read_sources)
    clips = []
    for name in natsorted(chosen, alg=ns.IGNORECASE):
        place, read = chosen[name]
        clip = _from_first_box(read(name))
        for parent in place.parents[:2]:
            if source := read_sources(parent).get(place.relative_to(parent).as_posix()):
                clip = replace(clip, attributes=source.attributes or clip.attributes)
        clips.append(clip)
    return clips


def _search(path: Path, depth: int) -> Iterator[Found]:
    if not path.is_dir():
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            return
        if found := pair(path):
            yield found
        else:
            warn(f"{path} is left out: there is no {path.stem}.txt beside it")
    elif clips := data_set_clips(path):
        yield from clips
    elif path.name and (found := pair(path)):
        yield found
    elif depth:
        for child in sorted(path.iterdir()):
            if not child.name.startswith((".", "__MACOSX")):
                yield from _search(child, depth - 1)


def _name(place: Path, root: Path) -> str:
    return place.relative_to(root).as_posix() if root in place.parents else place.name


def _chosen(by_name: dict[str, Found], patterns: Sequence[str]) -> dict[str, Found]:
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
