"""`MultiTracker`: what callers see, and the order of the work on a frame."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from followspot import registry, snapshot
from followspot.box import BoxFormat, check_box
from followspot.errors import BoxError, FrameError, SettingsError, SnapshotError
from followspot.frame import Frame
from followspot.multi import escorts, kalman, storage
from followspot.multi.carrying import Crowd
from followspot.multi.correction import Correction
from followspot.multi.detections import Labels, check_labels, check_rows, trackable
from followspot.multi.scene import Scene
from followspot.multi.settings import MAX_AGE_FRAMES, MultiSettings
from followspot.multi.track import NO_ID, Track
from followspot.registry import DEFAULT_TRACKER, MULTI, Folder
from followspot.result import Region, Result, Status
from followspot.snapshot import Identity
from followspot.state import Arrays
from followspot.tracker import Insight, Tracker

Pixels = np.ndarray | Frame

_NO_FRAME = "there has been no frame yet: call update(frame) first"


class MultiTracker:
    """Follows many objects, which detections start, correct and end. Use it from one thread.

    `settings` are those of `MultiSettings`, and those of the named tracker, which follows a few
    tracks while detections are rare. The other arguments are those of `followspot.create`.
    """

    def __init__(
        self,
        name: str = DEFAULT_TRACKER,
        *,
        seed: int = 0,
        weights: Folder | None = None,
        **settings: Any,
    ) -> None:
        own = {key: settings.pop(key) for key in MultiSettings.model_fields if key in settings}
        self.settings = MultiSettings.parse(own)
        self._create = partial(registry.create, name, seed=seed, weights=weights, **settings)
        self._example = self._create()
        self._scene = Scene()

    def update(
        self,
        frame: Pixels,
        detections: ArrayLike | None = None,
        labels: Labels | None = None,
        *,
        box_format: BoxFormat = "xywh",
    ) -> dict[int, Result]:
        """Follow every track into the next frame, and give their results by id.

        Args:
            detections: rows of x, y, w, h and confidence, found on this frame. None means that
                the detector did not run, and no rows that it saw nothing.
            labels: a class for each row. A detection only matches a track of its class.
        """
        frame, scene = _as_frame(frame), self._scene
        if detections is not None:
            check_labels(labels, len(check_rows(detections, box_format, frame.size_wh)))
        crowd = Crowd(scene.tracks, scene.advance(frame), scene.number)
        answered = escorts.follow(scene, frame, crowd)
        crowd.carry(set(scene.tracks) - answered)
        self._settle(frame)
        if detections is not None:
            self.match(frame, detections, labels, box_format=box_format)
        return self.results

    def match(
        self,
        frame: Pixels | None,
        detections: ArrayLike,
        labels: Labels | None = None,
        *,
        box_format: BoxFormat = "xywh",
        frames_ago: int = 0,
        since: Iterable[Pixels | None] = (),
    ) -> list[int | None]:
        """Take detections for a frame that `update` has already had, and give each one's id.

        One that is too weak to be believed yet, too small, or a repeat of another gets None.

        Args:
            frame: the one that they were found on. With None, looks count for nothing.
            frames_ago: how many updates have followed that frame.
            since: the frames of those updates, through which new tracks catch up. Any may be
                None or left off the end; tracks then coast.
        """
        frame = None if frame is None else _as_frame(frame)
        table = check_rows(detections, box_format, self._size_of(frame))
        classes = check_labels(labels, len(table))
        with self._correcting(frame, frames_ago, since) as correction:
            found = trackable(table, classes, self._scene.whole, self._to_first(frame))
            ids = correction.detect(found, self.settings)
        return [ids.get(row) for row in range(len(table))]

    def mark(
        self,
        frame: Pixels,
        box: Iterable[float],
        box_format: BoxFormat = "xywh",
        *,
        corrects: int | None = None,
        frames_ago: int = 0,
        since: Iterable[Pixels | None] = (),
    ) -> int:
        """Start a track by hand, or move the one with the id `corrects`, and give its id.

        A track that starts so needs no detections, and stays until it is removed. The frames
        are as for `match`; before any `update`, `frame` is the first.
        """
        frame = _as_frame(frame)
        checked = check_box(box, box_format, frame.size_wh)
        assert checked is not None
        if corrects is None:
            self._check_room()
        else:
            self._find(corrects)
        if not self._scene.number and frames_ago == 0:
            self.update(frame)
        with self._correcting(frame, frames_ago, since) as correction:
            old = None if corrects is None else self._find(corrects)
            return correction.mark(checked.rescaled(*self._to_first(frame)), old).id

    def adopt(self, tracker: Tracker) -> int:
        """Make a marked track of a lone tracker that has had the latest frame; give its id."""
        scene, result = self._scene, tracker.result
        self._check_room()
        if not scene.number:
            raise FrameError(_NO_FRAME)
        track = Track(marked=True, score=result.score, lost=result.status is Status.LOST)
        to_first = self._to_first(None)
        track.place(result.box.rescaled(*to_first).confined(scene.size_wh))
        track.set_out(scene.number, np.multiply(result.velocity_xy, to_first) * scene.clock.step_s)
        track.seen_at = scene.number - (result.status is not Status.TRACKING)
        if sum(other.tracker is not None for other in scene.tracks) < self.settings.full_trackers:
            track.tracker = tracker
        scene.believe(track)
        scene.tracks.append(track)
        return track.id

    def remove(self, track_id: int) -> None:
        self._scene.tracks.remove(self._find(track_id))

    @property
    def results(self) -> dict[int, Result]:
        """The answers for the latest frame. A track that has ended is no longer among them."""
        scene, results = self._scene, {}
        if not scene.tracks:
            return {}
        number, step_s = scene.number, scene.clock.step_s
        factor_x, factor_y = scene.factors_to(scene.last_size_wh)
        region = Region(0, 0, *self._size_of(None), 1.0)
        camera, steps = scene.move_to(number)
        for track in self._believed():
            speed_x, speed_y = kalman.velocity_in_picture(track.estimate(number), camera, steps)
            velocity_xy = speed_x * factor_x / step_s, speed_y * factor_y / step_s
            results[track.id] = Result(
                track.shown.rescaled(factor_x, factor_y),
                0.0 if track.lost else track.score,
                track.status(number),
                (0.0, 0.0) if track.lost else velocity_xy,
                region,
            )
        return results

    @property
    def labels(self) -> dict[int, str | None]:
        """Each track's class, as text."""
        return {track.id: track.label for track in self._believed()}

    @property
    def frames_seen(self) -> int:
        return self._scene.number

    def inspect(self, track_id: int) -> Insight:
        """A track's two templates, and how far each of their cells is taken for the object."""
        return self._find(track_id).appearance.insight()

    def fork(self) -> Self:
        """A copy to try changes on. Only one of the two may be given further frames."""
        forked = copy(self)
        forked._scene = self._scene.copy()
        return forked

    def is_like(self, other: "MultiTracker") -> bool:
        """Whether both name the same tracker, with the same settings."""
        ours, theirs = self._example, other._example
        return (ours.name, ours.settings) == (theirs.name, theirs.settings)

    def snapshot(self) -> bytes:
        """Everything that `followspot.restore` needs to continue with identical results."""
        example = self._example
        identity = Identity(
            tracker=MULTI,
            seed=example.seed,
            settings={
                "tracker": example.name,
                "params": example.settings.model_dump(mode="json"),
                "own": self.settings.model_dump(mode="json"),
            },
            weights_sha256=example.weights_sha256,
            state_version=storage.STATE_VERSION,
        )
        return snapshot.pack(identity, storage.flatten(self._scene))

    @classmethod
    def load(cls, identity: Identity, arrays: Arrays, weights: Folder | None) -> Self:
        """From the parts of a snapshot, which are not trusted. Use `followspot.restore`."""
        if identity.state_version != storage.STATE_VERSION:
            raise SnapshotError("the snapshot's tracks are of a later release: upgrade followspot")
        try:
            name, params, own = (identity.settings[key] for key in ("tracker", "params", "own"))
            own = MultiSettings.parse(own).model_dump()
            inner = identity.model_copy(update={"tracker": name, "settings": params})
            example = registry.blank_tracker(inner, weights)
        except (KeyError, AttributeError, TypeError, SettingsError):
            raise SnapshotError("the snapshot's settings are not valid") from None
        used = weights if example.weights_sha256 else None
        tracks = cls(name, seed=identity.seed, weights=used, **params, **own)
        restore = partial(registry.restore_lone, weights=weights)
        tracks._scene = storage.read(arrays, tracks.settings.full_trackers, restore)
        return tracks

    @contextmanager
    def _correcting(
        self, frame: Frame | None, frames_ago: int, since: Iterable[Pixels | None]
    ) -> Iterator[Correction]:
        if not self._scene.number:
            raise FrameError(_NO_FRAME)
        oldest = min(self._scene.number - 1, MAX_AGE_FRAMES)
        if not isinstance(frames_ago, int | np.integer) or not 0 <= frames_ago <= oldest:
            raise FrameError(f"frames_ago must be a whole number from 0 to {oldest}")
        if not isinstance(since, Iterable):
            raise FrameError("since is a list of frames")
        # `since` may be read lazily, so a bad frame in it can come after changes.
        before = self._scene
        scene = self._scene = before.copy() if frames_ago else before
        try:
            picture = scene.picture(frame) if frame else None
            correction = Correction(scene, scene.number - int(frames_ago), picture)
            yield correction
            correction.finish(
                None if one is None else scene.picture(_as_frame(one)) for one in since
            )
        except BaseException:
            self._scene = before
            raise
        self._settle(None if frames_ago else frame)

    def _settle(self, latest: Frame | None) -> None:
        scene, settings = self._scene, self.settings
        number, whole, step_s = scene.number, scene.whole, scene.clock.step_s
        scene.tracks = [
            track
            for track in scene.tracks
            if track.settle(number, scene.detected_at, whole, step_s, settings.forget_after_frames)
        ]
        if latest:
            escorts.lend(scene, latest, settings.full_trackers, self._create)

    def _size_of(self, frame: Frame | None) -> tuple[int, int]:
        """None stands for one like the latest."""
        width, height = frame.size_wh if frame else self._scene.last_size_wh.tolist()
        return width, height

    def _to_first(self, frame: Frame | None) -> tuple[float, float]:
        factor_x, factor_y = self._scene.factors_to(self._size_of(frame))
        return 1 / factor_x, 1 / factor_y

    def _believed(self) -> list[Track]:
        believed = (track for track in self._scene.tracks if track.id != NO_ID)
        return sorted(believed, key=lambda track: track.id)

    def _find(self, track_id: int) -> Track:
        for track in self._believed():
            if track.id == track_id:
                return track
        raise ValueError(f"there is no track {track_id!r}")

    def _check_room(self) -> None:
        if len(self._scene.tracks) >= self.settings.max_tracks:
            raise BoxError(f"there are already {self.settings.max_tracks} tracks: see max_tracks")


def _as_frame(frame: Pixels) -> Frame:
    return frame if isinstance(frame, Frame) else Frame(frame)
