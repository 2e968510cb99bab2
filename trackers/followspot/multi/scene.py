"""All that a `MultiTracker` remembers."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from followspot.box import Box
from followspot.clock import MAX_STEPS, Clock
from followspot.frame import MAX_SIDE_PX, Frame
from followspot.multi import kalman
from followspot.multi.camera import Camera
from followspot.multi.track import KEPT_FRAMES, MAX_COUNT, Track
from followspot.picture import Levels, Picture
from followspot.state import stored, within, zeros


@dataclass
class Scene:
    """Frames are numbered from 1, and boxes are in the first frame's pixels.

    Attributes:
        camera_moves, steps: rings that say, for each recent frame, how the camera had moved since
            the one before and how long that took.
        detected_at: the latest frame that the detector ran on.
        answered_at, answer_gap: when its last answer came, and how long after the one before.
    """

    tracks: list[Track] = stored("tracks", default_factory=list)
    next_id: int = within("next_id", 0, MAX_COUNT, default=0)
    first_size_wh: np.ndarray = zeros("first_size_wh", 2, dtype=np.int64, low=0, high=MAX_SIDE_PX)
    last_size_wh: np.ndarray = zeros("last_size_wh", 2, dtype=np.int64, low=0, high=MAX_SIDE_PX)
    clock: Clock = stored("clock", default_factory=Clock)
    levels: Levels = stored("levels", default_factory=Levels)
    camera: Camera = stored("camera", default_factory=Camera)
    camera_moves: np.ndarray = zeros("camera_moves", KEPT_FRAMES, 2, 3, dtype=np.float64)
    steps: np.ndarray = zeros("steps", KEPT_FRAMES, dtype=np.float64, low=0, high=MAX_STEPS)
    detected_at: int = within("detected_at", 0, MAX_COUNT, default=0)
    answered_at: int = within("answered_at", 0, MAX_COUNT, default=0)
    answer_gap: int = within("answer_gap", 0, MAX_COUNT, default=0)

    @property
    def number(self) -> int:
        """The latest frame's."""
        return self.clock.frames_seen

    @property
    def size_wh(self) -> tuple[int, int]:
        width, height = self.first_size_wh.tolist()
        return width, height

    @property
    def whole(self) -> Box:
        return Box(0, 0, *self.size_wh)

    def factors_to(self, size_wh: tuple[int, int] | np.ndarray) -> tuple[float, float]:
        """From the first frame's pixels to those of a frame of that size."""
        factor_x, factor_y = (size_wh / self.first_size_wh).tolist()
        return factor_x, factor_y

    def picture(self, frame: Frame) -> Picture:
        return Picture(frame, self.size_wh, self.levels)

    def advance(self, frame: Frame) -> Picture:
        """Begin the next frame, with each track where it is expected."""
        if not self.number:
            self.first_size_wh[:] = frame.size_wh
        self.last_size_wh[:] = frame.size_wh
        tick = self.clock.advance(frame.timestamp_s, frame.skipped_before)
        picture = self.picture(frame)
        picture.adapt_levels(self.whole.grown(0.5), target_in_view=True)
        shown = np.array([track.shown for track in self.tracks if not track.lost]).reshape(-1, 4)
        self.camera_moves[self.number % KEPT_FRAMES] = self.camera.follow(picture, shown)
        self.steps[self.number % KEPT_FRAMES] = tick.steps
        move = self.move_to(self.number)
        for track in self.tracks:
            if tick.step_growth != 1:
                track.at(self.number - 1)[..., kalman.VELOCITY] *= tick.step_growth
            track.predict(self.number, *move)
        return picture

    def move_to(self, number: int) -> tuple[np.ndarray, float]:
        """The camera's move and the steps that led to a recent frame."""
        return self.camera_moves[number % KEPT_FRAMES], float(self.steps[number % KEPT_FRAMES])

    def believe(self, track: Track) -> None:
        track.id, self.next_id = self.next_id, self.next_id + 1

    def copy(self) -> "Scene":
        """The full trackers are shared: only the next frame changes them."""
        return deepcopy(self, {id(track.tracker): track.tracker for track in self.tracks})
