"""Runs several trackers over one clip, which is decoded once for all of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from followspot import BoxError, Frame, FrameError
from followspot.evaluation import Run, Trajectory
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.plan import Plan, TrackerSpec
from followspot_client.errors import BadFrameError, SourceError

# A tracker takes a batch of frames in a row, so that it is timed with warm caches.
_BATCH_FRAMES = 32
_BATCH_BYTES = 96 * 2**20


@dataclass
class Outcome:
    """What came of one clip.

    Attributes:
        truth_xywh: the true boxes of the frames that are scored; none if the clip could not start.
        runs: for each tracker's label, a trajectory of that length for each seed.
        faults: why the clip is incomplete, if it is.
    """

    clip: Clip
    truth_xywh: np.ndarray
    runs: dict[str, list[Trajectory]] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


def track_clip(
    clip: Clip, plan: Plan, runs: Sequence[tuple[TrackerSpec, int]], advance: Callable[[int], None]
) -> Outcome:
    """`advance` is told how many frames were tracked since its last call."""
    outcome = Outcome(clip, clip.truth_xywh[:0])
    try:
        fps = (plan.fps or clip.frame_rate()) if plan.real_time else None
        passes = [
            Run(spec.create(seed, plan.weights), clip.truth_xywh[0], fps) for spec, seed in runs
        ]
        for batch in _batches(_frames(clip, plan.max_frames, outcome.faults)):
            for one_pass in passes:
                for frame in batch:
                    one_pass.skip() if frame is None else one_pass.feed(frame)
                advance(len(batch))
    except BoxError as error:
        outcome.faults.append(f"{clip.truth_file}: the first {error}")
    except (SourceError, BadFrameError, FrameError, OSError) as error:
        outcome.faults.append(str(error))
    else:
        for (spec, _), one_pass in zip(runs, passes, strict=True):
            trajectory = one_pass.trajectory()
            outcome.runs.setdefault(spec.label, []).append(trajectory)
            outcome.truth_xywh = clip.truth_xywh[: len(trajectory)]
    return outcome


def _frames(clip: Clip, max_frames: int | None, faults: list[str]) -> Iterator[Frame | None]:
    """The frames to score, with None for a bad image. Only a clip that cannot start raises."""
    box_count, count = len(clip.truth_xywh), 0
    try:
        with closing(clip.frames()) as source_frames:
            for source_frame in source_frames:
                if count == box_count:
                    faults.append(
                        f"{clip.truth_file} has fewer boxes than {clip.footage} has frames: "
                        f"only the first {count} are scored"
                    )
                    return
                try:
                    yield Frame(source_frame.pixels, source_frame.timestamp_s)
                except (BadFrameError, FrameError) as error:
                    if not count:
                        raise
                    faults.append(f"{error}: frame {count} keeps the previous box")
                    yield None
                count += 1
                if count == max_frames or (count == box_count and clip.has_spare_frames):
                    return
        if count < box_count:
            raise SourceError(
                f"{clip.footage} has {count} frames for the {box_count} boxes of {clip.truth_file}"
            )
    except (SourceError, OSError) as error:
        if not count:
            raise
        faults.append(f"{error}: only the first {count} frames are scored")


def _batches(frames: Iterator[Frame | None]) -> Iterator[list[Frame | None]]:
    batch: list[Frame | None] = []
    size_bytes = 0
    for frame in frames:
        batch.append(frame)
        size_bytes += 0 if frame is None else frame.pixels.nbytes
        if len(batch) == _BATCH_FRAMES or size_bytes >= _BATCH_BYTES:
            yield batch
            batch, size_bytes = [], 0
    yield batch
