"""An annotated clip, whichever data set it came from."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from followspot_client import BadFrameError
from followspot_client.sources import ImageFolder, SourceFrame, VideoFile, list_images

_USUAL_FPS = 30.0


@dataclass(frozen=True, eq=False)
class Clip:
    """Where the frames are, and their true boxes.

    Attributes:
        footage: a video, or a folder of images.
        truth_xywh: (frames, 4), 0-based, NaN while the target is out of sight.
        origin: the number that the data set's own files give the first pixel, 0 or 1.
        first_frame: the frame of the footage, from 0, that the first box belongs to.
        skipped_boxes: how many of the truth file's boxes come before the first box.
        has_spare_frames: whether the footage is known to go on past the last box.
        fps: the images' frame rate, where the data set states one.
    """

    name: str
    footage: Path
    truth_file: Path
    truth_xywh: np.ndarray
    origin: int = 0
    first_frame: int = 0
    skipped_boxes: int = 0
    has_spare_frames: bool = False
    attributes: tuple[str, ...] = ()
    fps: float | None = None

    def starting_later(self, frames: int) -> "Clip":
        return replace(
            self,
            truth_xywh=self.truth_xywh[frames:],
            first_frame=self.first_frame + frames,
            skipped_boxes=self.skipped_boxes + frames,
        )

    def frames(self) -> Generator[SourceFrame, None, None]:
        """The footage from the first box to its own end, with a bad frame for each that is lost."""
        due = self.first_frame
        for frame in (ImageFolder if self.footage.is_dir() else VideoFile)(self.footage):
            if frame.index >= due:
                for lost in range(due, frame.index):
                    cause = BadFrameError(f"{self.footage} is damaged at frame {lost}")
                    yield SourceFrame.of_error(lost, cause)
                yield frame
                due = frame.index + 1

    def frame_rate(self) -> float:
        stated_fps = self.fps if self.footage.is_dir() else VideoFile(self.footage).fps
        return stated_fps or _USUAL_FPS

    def image_count(self) -> int | None:
        return len(list_images(self.footage)) if self.footage.is_dir() else None
