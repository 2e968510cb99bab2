"""A scene as the arrays of a snapshot, and back."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from followspot import state
from followspot.box import MIN_SIDE_PX
from followspot.errors import SnapshotError
from followspot.multi import kalman
from followspot.multi.scene import Scene
from followspot.multi.settings import MAX_LABEL_CHARACTERS, MAX_TRACKS
from followspot.multi.track import NO_ID, Track
from followspot.snapshot import MODEL_PREFIX
from followspot.state import Arrays
from followspot.tracker import Tracker

STATE_VERSION = 1

_SCENE_PREFIX = f"{MODEL_PREFIX}scene."
_LABELS_KEY = f"{MODEL_PREFIX}labels"
_TRACKER_KEY = f"{MODEL_PREFIX}trackers.{{}}"
_Label = Annotated[str, Field(max_length=MAX_LABEL_CHARACTERS)]
_LABELS: TypeAdapter[list[str | None]] = TypeAdapter(
    Annotated[list[_Label | None], Field(max_length=MAX_TRACKS)]
)


def flatten(scene: Scene) -> dict[str, np.ndarray]:
    documents = {_LABELS_KEY: _LABELS.dump_json([track.label for track in scene.tracks])}
    for index, track in enumerate(scene.tracks):
        if track.tracker:
            documents[_TRACKER_KEY.format(index)] = track.tracker.snapshot()
    as_arrays = {key: np.frombuffer(data, np.uint8) for key, data in documents.items()}
    return state.flatten(scene, _SCENE_PREFIX) | as_arrays


def read(arrays: Arrays, slots: int, restore: Callable[[bytes], Tracker]) -> Scene:
    """Nothing in `arrays` is trusted."""
    try:
        labels = _LABELS.validate_json(arrays[_LABELS_KEY].tobytes())
    except (KeyError, ValidationError):
        raise SnapshotError("the snapshot's labels are malformed") from None
    scene = Scene([Track(label=label) for label in labels])
    state.fill(scene, arrays, _SCENE_PREFIX)
    escorted = [index for index in range(len(labels)) if _TRACKER_KEY.format(index) in arrays]
    if len(escorted) > slots or not _is_consistent(scene):
        raise SnapshotError("the snapshot's tracks are inconsistent")
    for index in escorted:
        scene.tracks[index].tracker = restore(arrays[_TRACKER_KEY.format(index)].tobytes())
    return scene


def _is_consistent(scene: Scene) -> bool:
    if not scene.number:
        return not scene.tracks
    ids = [track.id for track in scene.tracks if track.id != NO_ID]
    return (
        len(set(ids)) == len(ids)
        and max(ids, default=NO_ID) < scene.next_id
        and min(*scene.first_size_wh, *scene.last_size_wh) > 0
        and scene.move_to(scene.number)[1] > 0
        and all(
            max(track.seen_at, track.detected_at) <= scene.number
            and track.estimates[..., kalman.SIDE].min() >= MIN_SIDE_PX / 2
            and track.estimates[..., kalman.VARIANCES].min() >= 0
            for track in scene.tracks
        )
    )
