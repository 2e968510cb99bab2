"""Trackers by name. Their modules compile kernels, so they are imported on first use."""

from os import PathLike
from pkgutil import resolve_name
from typing import Any

import numpy as np

from followspot import snapshot
from followspot.errors import SettingsError, SnapshotError, WeightsError
from followspot.settings import Settings
from followspot.state import Arrays
from followspot.tracker import Tracker

Folder = str | PathLike[str]

_CLASSES = {
    "fused": "followspot.fused.tracker:FusedTracker",
    "walsa": "followspot.walsa.tracker:WalsaTracker",
    "wdd": "followspot.wdd.tracker:WddTracker",
    "asla": "followspot.walsa.asla:AslaTracker",
}
TRACKERS = tuple(_CLASSES)
DEFAULT_TRACKER = "fused"
MULTI = "multi"
"""What a `MultiTracker` is called in snapshots, and by `warm_up`."""


def _tracker_class(name: str) -> type[Tracker]:
    if name not in TRACKERS:
        raise SettingsError(f"unknown tracker {name!r}: choose from {', '.join(TRACKERS)}")
    return resolve_name(_CLASSES[name])


def multi_tracker_class() -> Any:
    return resolve_name("followspot.multi.tracker:MultiTracker")


def settings_type(name: str) -> type[Settings]:
    """The pydantic model of a tracker's settings."""
    return _tracker_class(name).settings_type


def create(
    name: str = DEFAULT_TRACKER, *, seed: int = 0, weights: Folder | None = None, **settings: Any
) -> Tracker:
    """A new tracker. `weights` is a folder with NanoTrack's model, which `fused` alone uses."""
    tracker_class = _tracker_class(name)
    tracker = tracker_class(tracker_class.settings_type.parse(settings), seed)
    if weights is not None:
        tracker.use_weights(weights)
    return tracker


def restore(data: bytes, *, weights: Folder | None = None) -> Tracker | Any:
    """The tracker, or `MultiTracker`, that made a snapshot. `weights` count if it used them."""
    identity, arrays = snapshot.unpack(data)
    if identity.tracker == MULTI:
        return multi_tracker_class().load(identity, arrays, weights)
    return _loaded(identity, arrays, weights)


def restore_lone(data: bytes, *, weights: Folder | None = None) -> Tracker:
    """As `restore`, where a `MultiTracker`'s snapshot is out of place."""
    return _loaded(*snapshot.unpack(data), weights)


def _loaded(identity: snapshot.Identity, arrays: Arrays, weights: Folder | None) -> Tracker:
    tracker = blank_tracker(identity, weights)
    tracker.load(identity.state_version, arrays)
    return tracker


def blank_tracker(identity: snapshot.Identity, weights: Folder | None) -> Tracker:
    """The tracker that a snapshot names, with no target yet."""
    try:
        tracker_class = _tracker_class(identity.tracker)
        tracker = tracker_class(tracker_class.settings_type.parse(identity.settings), identity.seed)
    except SettingsError as error:
        raise SnapshotError(f"the snapshot's settings are not valid: {error}") from None
    if identity.weights_sha256 is not None:
        if weights is None:
            raise WeightsError("the snapshot was made with model weights: name their folder")
        tracker.use_weights(weights)
        if tracker.weights_sha256 != identity.weights_sha256:
            raise WeightsError("the snapshot was made with other model weights than these")
    return tracker


def warm_up(*names: str, weights: Folder | None = None) -> None:
    """Compile or load the kernels of the named trackers, or of all, and check the weights."""
    frame = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    for name in names or (*TRACKERS, MULTI):
        if name == MULTI:
            multi_tracker_class()(weights=weights).update(frame, [(32, 32, 32, 32)])
            continue
        tracker = create(name, weights=weights)
        tracker.init(frame, (32, 32, 32, 32))
        tracker.update(frame)
