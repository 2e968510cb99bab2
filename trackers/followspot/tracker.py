"""The contract that every tracker keeps, and the work that they all share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from followspot import snapshot, state
from followspot.box import Box, BoxFormat, check_box
from followspot.clock import Clock, Tick
from followspot.errors import SettingsError
from followspot.frame import MAX_SIDE_PX, Frame
from followspot.picture import Levels, Picture
from followspot.presence import Presence
from followspot.result import Region, Result, Status
from followspot.settings import Settings
from followspot.state import derived, within
from followspot.velocity import Velocity

SettingsT = TypeVar("SettingsT", bound=Settings)
ModelT = TypeVar("ModelT")

MAX_SEED = 2**63 - 1


class Insight(NamedTuple):
    """What the model sees, as data for the caller to draw.

    Attributes:
        templates: remembered appearances, uint8 (count, height, width), grey.
        patch_weights: how far each part of the last box was trusted, (rows, columns), summing
            to 1; empty for a tracker without patches.
    """

    templates: np.ndarray
    patch_weights: np.ndarray


@dataclass
class Track(Generic[ModelT]):
    """All that a tracker remembers. Boxes are in the first frame's pixels."""

    model: ModelT
    box: Box = field(default_factory=lambda: Box(0.0, 0.0, 1.0, 1.0))
    first_size_wh: np.ndarray = within(1, MAX_SIDE_PX, default_factory=lambda: np.ones(2, np.int64))
    last_size_wh: np.ndarray = within(1, MAX_SIDE_PX, default_factory=lambda: np.ones(2, np.int64))
    velocity: Velocity = derived(default_factory=Velocity)
    velocity_xy: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """`velocity` in pixels a second, as results and snapshots give it."""
    clock: Clock = field(default_factory=Clock)
    presence: Presence = field(default_factory=Presence)
    levels: Levels = field(default_factory=Levels)

    def inherit_motion(self, old: "Track") -> None:
        """A box within its own size of the old one is taken for the same object."""
        factors_xy = self.first_size_wh / old.first_size_wh
        old_box = old.box.rescaled(*factors_xy)
        if math.dist(old_box.center_xy, self.box.center_xy) <= self.box.mean_side:
            self.clock = old.clock.at_same_pace()
            self.velocity.set(old.velocity.per_step_xy * factors_xy)


class Tracker(ABC, Generic[SettingsT, ModelT]):
    """Follows one object. Use `followspot.create`; call it from one thread at a time.

    A subclass keeps everything that changes in its model: see `followspot.state`.
    """

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    weights_sha256: str | None = None
    """The hash of the learned model in use, if any."""

    def __init__(self, settings: SettingsT, seed: int) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED:
            raise SettingsError(f"seed must be a whole number from 0 to {MAX_SEED}")
        self.settings = settings
        self.seed = int(seed)
        self._track: Track[ModelT] | None = None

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
        size_wh = np.array(frame.size_wh, np.int64)
        track = Track(self._blank_model(), first_box, size_wh, size_wh.copy())
        if corrects and corrects._track:
            track.inherit_motion(corrects._track)
        track.clock.advance(frame.timestamp_s)
        track.velocity_xy = track.velocity.per_second_xy(track.clock.step_s)
        picture = Picture(frame, frame.size_wh, track.levels)
        picture.adapt_levels(first_box, target_in_view=True)
        self._track = track
        self._start(picture, first_box)
        return self.result

    def update(self, frame: np.ndarray | Frame) -> Result:
        """Find the object in the next frame."""
        track = self.track
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        picture = Picture(frame, tuple(track.first_size_wh.tolist()), track.levels)
        tick = track.clock.advance(frame.timestamp_s, frame.skipped_before)
        track.velocity.scale(tick.step_growth)
        was_tracking = track.presence.tracking
        picture.adapt_levels(track.box, was_tracking)
        box = self._advance(picture, tick).confined(picture.size_wh)
        if track.presence.status is Status.LOST:
            track.velocity.scale(0)
        elif was_tracking and track.presence.tracking:
            track.velocity.observe(track.box, box, tick)
        track.velocity_xy = track.velocity.per_second_xy(track.clock.step_s)
        track.box = box
        track.last_size_wh[:] = frame.size_wh
        return self.result

    @property
    def result(self) -> Result:
        """The answer for the latest frame."""
        track = self.track
        first_w, first_h = track.first_size_wh.tolist()
        width, height = track.last_size_wh.tolist()
        factor_x, factor_y = width / first_w, height / first_h
        area, scale = self._search_area()
        if not track.presence.tracking:
            area = Box(0, 0, first_w, first_h)
        velocity_x, velocity_y = track.velocity_xy.tolist()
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
        )
        return snapshot.pack(identity, state.flatten(self.track))

    def use_weights(self, folder: str | PathLike[str]) -> None:
        """Called before `init`. A tracker with no learned part has nothing to load."""

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        """Take over a snapshot's state, which is not trusted."""
        track = Track(self._blank_model())
        state.fill(track, arrays)
        track.velocity.set(track.velocity_xy * track.clock.step_s)
        self._track = track
        self._restored()

    @property
    def track(self) -> Track[ModelT]:
        if self._track is None:
            raise ValueError("the tracker has no target yet: call init(frame, box) first")
        return self._track

    @property
    def model(self) -> ModelT:
        return self.track.model

    def _random(self) -> np.random.Generator:
        """This frame's random numbers. Seeding by frame leaves no generator to store."""
        return np.random.default_rng((self.seed, self.track.clock.frames_seen))

    def _restored(self) -> None:
        """Rebuild the model's derived fields; raise `SnapshotError` if it is inconsistent."""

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
