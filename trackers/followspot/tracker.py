"""The contract that every tracker keeps, and the work that they all share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from os import PathLike
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from followspot import snapshot, state
from followspot.box import Box, BoxFormat, check_box
from followspot.clock import Tick
from followspot.errors import SettingsError
from followspot.frame import Frame
from followspot.gallery import View
from followspot.picture import Picture
from followspot.result import Region, Result, Status
from followspot.settings import Settings
from followspot.state import Arrays
from followspot.track import Track

SettingsT = TypeVar("SettingsT", bound=Settings)
ModelT = TypeVar("ModelT")

MAX_SEED = 2**63 - 1
# After a longer gap, a predicted box is too likely to be on something else.
_MAX_RESTART_STEPS = 2.0
_NO_TARGET = "the tracker has no target yet: call init(frame, box) first"


class Insight(NamedTuple):
    """What the model sees, as data for the caller to draw.

    Attributes:
        templates: remembered appearances, uint8 (count, height, width), grey.
        patch_weights: how far each part of the last box was trusted, (rows, columns), summing
            to 1; empty for a tracker without patches.
    """

    templates: np.ndarray
    patch_weights: np.ndarray


class Tracker(ABC, Generic[SettingsT, ModelT]):
    """Follows one object. Use `followspot.create`; call it from one thread at a time.

    A subclass keeps everything that changes in its model: see `followspot.state`.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    state_version: ClassVar[int]
    """Raise it whenever the keys, shapes or meaning of the model's stored fields change."""
    weights_sha256: str | None = None
    """The hash of the learned model in use, if any."""

    def __init__(self, settings: SettingsT, seed: int) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED:
            raise SettingsError(f"seed must be a whole number from 0 to {MAX_SEED}")
        self.settings = settings
        self.seed = int(seed)
        self._track: Track | None = None
        self._model: ModelT | None = None

    def init(
        self,
        frame: np.ndarray | Frame,
        box: Iterable[float],
        box_format: BoxFormat = "xywh",
        *,
        corrects: "Tracker | None" = None,
    ) -> Result:
        """Start on the object in `box`, forgetting any earlier one.

        `corrects` is a tracker, often this one, whose box `box` replaces. If the two are near,
        its velocity carries on.
        """
        if not isinstance(corrects, Tracker | None):
            raise ValueError(f"corrects is a tracker, not {type(corrects).__name__}")
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        first_box = check_box(box, box_format, frame.size_wh)
        assert first_box is not None
        track = Track.starting(first_box, frame.size_wh)
        if corrects and corrects._track:
            track.inherit_motion(corrects._track)
        track.clock.advance(frame.timestamp_s)
        picture = Picture(frame, frame.size_wh, track.levels)
        picture.adapt_levels(first_box, target_in_view=True)
        track.gallery.add(picture, first_box, track.clock.frames_seen)
        self._track, self._model = track, self._blank_model()
        self._start(picture, first_box)
        return self.result

    def update(self, frame: np.ndarray | Frame) -> Result:
        """Find the object in the next frame."""
        track = self.track
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        picture = Picture(frame, track.size_wh, track.levels)
        tick = track.clock.advance(frame.timestamp_s, frame.skipped_before)
        track.velocity.scale(tick.step_growth)
        was_tracking = track.presence.tracking
        picture.adapt_levels(track.box, was_tracking)
        advance = self._advance if track.has_model else self._advance_without_model
        box = advance(picture, tick).confined(picture.size_wh)
        if track.presence.status is Status.LOST:
            box = track.box
            track.velocity.scale(0)
        elif was_tracking and track.presence.tracking:
            track.velocity.observe(track.box, box, tick)
        if track.presence.tracking:
            track.gallery.offer(picture, box, track.presence.score, track.clock.frames_seen)
        track.box = box
        track.last_size_wh[:] = frame.size_wh
        return self.result

    @property
    def result(self) -> Result:
        """The answer for the latest frame."""
        track = self.track
        first_w, first_h = track.size_wh
        width, height = track.last_size_wh.tolist()
        factor_x, factor_y = width / first_w, height / first_h
        whole = Box(0, 0, first_w, first_h)
        area, scale = self._search_area() if track.has_model else (whole, 1.0)
        if not track.presence.tracking:
            area = whole
        velocity_x, velocity_y = track.velocity.per_second_xy(track.clock.step_s).tolist()
        return Result(
            track.box.rescaled(factor_x, factor_y),
            track.presence.score,
            track.presence.status,
            (velocity_x * factor_x, velocity_y * factor_y),
            Region.covering(
                area.rescaled(factor_x, factor_y), scale / min(factor_x, factor_y), (width, height)
            ),
        )

    def snapshot(self) -> bytes:
        """Everything that `followspot.restore` needs to continue with identical results."""
        identity = snapshot.Identity(
            tracker=self.name,
            seed=self.seed,
            settings=self.settings.model_dump(mode="json"),
            weights_sha256=self.weights_sha256,
            state_version=self.state_version,
        )
        own = state.flatten(self.model, snapshot.MODEL_PREFIX)
        return snapshot.pack(identity, state.flatten(self.track) | own)

    def use_weights(self, folder: str | PathLike[str]) -> None:
        """Called before `init`. A tracker with no learned part has nothing to load."""

    def load(self, state_version: int, arrays: Arrays) -> None:
        """Take over a snapshot's state, which is not trusted."""
        envelope, own = snapshot.split(arrays)
        track = Track()
        state.fill(track, envelope)
        track.gallery.views(track.size_wh)  # refuses a bad one now, and not in a later release
        self._track, self._model = track, self._blank_model()
        if track.has_model and self._take_over(state_version, own):
            self._restored()
        else:
            self._rebuild()

    @property
    def track(self) -> Track:
        if self._track is None:
            raise ValueError(_NO_TARGET)
        return self._track

    @property
    def model(self) -> ModelT:
        if self._model is None:
            raise ValueError(_NO_TARGET)
        return self._model

    def _take_over(self, version: int, own: Arrays) -> bool:
        if version == self.state_version:
            state.fill(self.model, own, snapshot.MODEL_PREFIX)
            return True
        return version < self.state_version and self._migrate(version, own)

    def _rebuild(self) -> None:
        """Learn the target afresh from the gallery."""
        track, self._model = self.track, self._blank_model()
        views = track.gallery.views(track.size_wh)
        track.has_model = bool(views)
        if not views:
            self._restored()
            return
        first, *verified = views
        self._track = Track.starting(first.box, track.size_wh)
        self._track.clock.advance(None)
        self._start(*first)
        self._track = track
        self._resume(verified)

    def _advance_without_model(self, picture: Picture, tick: Tick) -> Box:
        """Only the frame right after a tracked one can show what the target looks like."""
        track = self.track
        if not track.presence.tracking or tick.steps > _MAX_RESTART_STEPS:
            track.presence.judge(0.0, tick)
            return track.box
        box = track.velocity.predict(track.box, tick.steps).confined(picture.size_wh)
        track.gallery.add(picture, box, track.clock.frames_seen)
        track.has_model = True
        self._start(picture, box)
        return box

    def _random(self) -> np.random.Generator:
        """This frame's random numbers. Seeding by frame leaves no generator to store."""
        return np.random.default_rng((self.seed, self.track.clock.frames_seen))

    def _restored(self) -> None:
        """Rebuild the model's derived fields; raise `SnapshotError` if it is inconsistent.

        The model is still blank if there was nothing to learn it from.
        """

    def _migrate(self, version: int, arrays: Arrays) -> bool:
        """Fill the blank model from an older state, and say whether it is now complete.

        The envelope is already in `track`. `arrays` keep their `model.` prefix and are not
        trusted: take them through `state.read` or `state.fill`. On True, `_restored` follows.
        On False the model is rebuilt from `track.gallery`, to which this may have added views.
        """
        return False

    def _resume(self, verified: list[View]) -> None:
        """End a rebuild, after `_start` on the first view.

        Learn the later views, oldest first, of which there may be none. Then take the target's
        place and status from `track`: it may be lost.
        """

    @abstractmethod
    def inspect(self) -> Insight:
        """What the model currently remembers and trusts."""

    @abstractmethod
    def _blank_model(self) -> ModelT:
        """A model with every array at its final shape."""

    @abstractmethod
    def _start(self, picture: Picture, box: Box) -> None:
        """Learn the first appearance."""

    @abstractmethod
    def _advance(self, picture: Picture, tick: Tick) -> Box:
        """Search, pass the evidence to `track.presence.judge` once, learn, and give the box."""

    @abstractmethod
    def _search_area(self) -> tuple[Box, float]:
        """What the next `_advance` will read, and how many samples it takes for each pixel."""
