"""The one tracker of a session whose targets know of each other."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import followspot
from followspot import Frame, SettingsError, SnapshotError
from followspot.multi.settings import MAX_AGE_FRAMES, MultiSettings
from followspot.snapshot import MAX_SNAPSHOT_BYTES
from followspot_protocol import Limits
from followspot_service.sessions.target import Mark, Recipe, Target, next_revision
from followspot_service.sessions.video import Player

_SCENE_BYTES, _TRACK_BYTES = 2**16, 2**15
"""At most, in a snapshot."""


@dataclass
class Joint:
    """Attributes:
    snapshot_bytes: at most.
    tick: of the latest frame that the tracks saw.
    numbers: of the frames that they saw last, as far back as detections may reach.
    player: decodes a video's past frames, which mostly come in order; it has had `played_to`.
    revision: changes whenever the tracks do.
    """

    tracks: followspot.MultiTracker
    recipe: Recipe
    snapshot_bytes: int
    tick: int = 0
    numbers: list[int] = field(default_factory=list)
    player: Player = field(default_factory=Player)
    played_to: int = -1
    revision: int = field(default_factory=next_revision)

    @classmethod
    def blank(
        cls, recipe: Recipe, params: dict[str, Any], weights: Path | None, limits: Limits
    ) -> Joint:
        own = MultiSettings.parse(params).model_dump()
        own["max_tracks"] = min(own["max_tracks"], limits.max_targets)
        size = _SCENE_BYTES + own["max_tracks"] * _TRACK_BYTES
        size += own["full_trackers"] * recipe.snapshot_bytes(weights)
        if size > MAX_SNAPSHOT_BYTES:
            raise SettingsError("so many tracks cannot be stored: lower joint_params.full_trackers")
        name, seed, settings = recipe
        tracks = followspot.MultiTracker(name, seed=seed, weights=weights, **settings, **own)
        return cls(tracks, recipe, size)

    def restore(self, snapshot: bytes, weights: Path | None, tick: int, numbers: list[int]) -> None:
        """This server's limits go on holding, whatever the snapshot says."""
        tracks = followspot.restore(snapshot, weights=weights)
        if not isinstance(tracks, followspot.MultiTracker) or not tracks.is_like(self.tracks):
            raise SnapshotError("the stored session's tracks are not of the kind that it names")
        if len(numbers) != min(tracks.frames_seen, MAX_AGE_FRAMES + 1):
            raise SnapshotError("the stored session's frame numbers are inconsistent")
        tracks.settings = self.tracks.settings
        self.tracks, self.tick, self.numbers = tracks, tick, numbers

    def snapshot(self) -> bytes:
        return self.tracks.snapshot()

    def fork(self) -> Joint:
        return replace(self, tracks=self.tracks.fork(), revision=next_revision())

    def check_recipe(self, recipe: Recipe) -> None:
        if recipe != self.recipe:
            raise SettingsError(
                "targets that are tracked jointly, as with detections, must all have the "
                "session's tracker, seed and params"
            )

    def need(self, tick: int, timestamp_s: float | None) -> None:
        """As `Target.need`: all of every frame."""

    def frames_since(self, number: int) -> int | None:
        """How many the tracks have seen after that one; None if it lies too far back."""
        position = bisect_right(self.numbers, number)
        return len(self.numbers) - position if position else None

    def follow(self, frame: Frame, number: int, tick: int) -> None:
        self.tracks.update(frame)
        self.numbers = [*self.numbers[-MAX_AGE_FRAMES:], number]
        self.tick, self.revision = tick, next_revision()

    def place(
        self,
        target: Target,
        frame: Frame,
        mark: Mark,
        frames_ago: int = 0,
        since: Iterable[Frame | None] = (),
    ) -> None:
        old = target.track_id if target.track_id in self.tracks.labels else None
        target.track_id = self.tracks.mark(
            frame, *mark, corrects=old, frames_ago=frames_ago, since=since
        )
        target.mark, target.mark_refused = None, False

    @contextmanager
    def at_most(self, count: int) -> Iterator[None]:
        """Meanwhile, detections start no tracks past this many."""
        usual = self.tracks.settings
        self.tracks.settings = usual.model_copy(update={"max_tracks": min(count, usual.max_tracks)})
        try:
            yield
        finally:
            self.tracks.settings = usual

    def report_to(self, targets: dict[int, Target]) -> list[int]:
        """Give each its result. Those whose tracks have ended are taken out: give their ids."""
        results, ended = self.tracks.results, []
        for target in list(targets.values()):
            target.result = None if target.track_id is None else results.get(target.track_id)
            if target.result is None:
                target.track_id = None
                if not target.mark:
                    ended.append(targets.pop(target.id).id)
        return ended
