"""The two ways from frames to boxes: in this process, and through a server."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import followspot
from followspot import Box, Frame, Result, Status
from followspot.exports import ExportTarget
from followspot.keyframes import Point
from followspot_cli.console import load_trackers
from followspot_cli.detections import DetectionFile
from followspot_cli.job import Job, Target
from followspot_cli.options import parse_settings
from followspot_cli.remote import Remote
from followspot_client import BadFrameError, SourceFrame
from followspot_client import Result as Answer
from followspot_client.sources import read_ahead
from followspot_protocol import ResultReply

_Step = Callable[[Frame, int], Iterator[tuple[int, str | None, Result]]]
"""From a frame and its number to each target's id, label and result."""


class Tracked(NamedTuple):
    """A frame with its boxes, or with the reason why it has none."""

    source: SourceFrame
    targets: list[ExportTarget]
    size_wh: tuple[int, int] = (0, 0)
    error: Exception | None = None

    @classmethod
    def of(cls, answer: Answer) -> Self:
        targets = []
        for one in answer.targets:
            point = Point(answer.source.index, Box(*one.box), one.score, Status(one.status))
            targets.append(
                ExportTarget(one.id, one.label, point._replace(velocity_xy=one.velocity))
            )
        size_wh = answer.reply.size if isinstance(answer.reply, ResultReply) else (0, 0)
        return cls(answer.source, targets, size_wh, answer.error)


Engine = Callable[[Job, list[Target], Iterable[SourceFrame], bool], Generator[Tracked, None, None]]
"""Takes the job, its targets, the frames, and whether those are live."""


def track_here(
    job: Job, targets: list[Target], frames: Iterable[SourceFrame], live: bool, weights: Path | None
) -> Generator[Tracked, None, None]:
    for target in targets:  # before a first run's long wait for the compiler
        followspot.check_box(target.box, target.box_format)
    arguments, found = tracker_arguments(job, weights), job.detection_file
    step = _jointly(targets, arguments, found) if found else _one_by_one(targets, arguments)
    for source in frames if live else read_ahead(map(_decoded, frames)):
        try:
            frame = Frame(source.pixels, source.timestamp_s)
        except (BadFrameError, followspot.FrameError) as error:
            yield Tracked(source, [], error=error)
            continue
        results = [
            ExportTarget(key, label, Point.of(source.index, result))
            for key, label, result in step(frame, source.index)
        ]
        yield Tracked(source, results, frame.size_wh)


def tracker_arguments(job: Job, weights: Path | None) -> dict[str, Any]:
    """Those of `followspot.create`, with the kernels that they need loaded."""
    name, settings = job.tracker or followspot.DEFAULT_TRACKER, parse_settings(job.settings)
    load_trackers(name, *[followspot.registry.MULTI] * bool(job.detection_file), weights=weights)
    return {"name": name, "seed": job.seed, "weights": weights, **settings}


def _one_by_one(targets: list[Target], arguments: dict[str, Any]) -> _Step:
    trackers, started = [followspot.create(**arguments) for _ in targets], False

    def step(frame: Frame, _: int) -> Iterator[tuple[int, str | None, Result]]:
        nonlocal started
        for key, (tracker, (box, layout, label)) in enumerate(zip(trackers, targets, strict=True)):
            yield key, label, tracker.update(frame) if started else tracker.init(frame, box, layout)
        started = True

    return step


def _jointly(targets: list[Target], arguments: dict[str, Any], found: DetectionFile) -> _Step:
    tracks = followspot.MultiTracker(**arguments)
    names: dict[int, str | None] = {}

    def step(frame: Frame, index: int) -> Iterator[tuple[int, str | None, Result]]:
        tracks.update(frame)
        for box, layout, label in targets if tracks.frames_seen == 1 else ():
            names[tracks.mark(frame, box, layout)] = label
        if (rows := found.on(index)) is not None:
            tracks.match(frame, [row[:5] for row in rows], [row[5] for row in rows])
        classes = tracks.labels
        for key, result in tracks.results.items():
            yield key, names.get(key) or classes[key], result

    return step


def _decoded(frame: SourceFrame) -> SourceFrame:
    with suppress(BadFrameError):  # raised again where it can be reported in its turn
        _ = frame.pixels
    return frame


def track_remotely(
    job: Job, targets: list[Target], frames: Iterable[SourceFrame], live: bool, remote: Remote
) -> Generator[Tracked, None, None]:
    mode, options = remote.mode or ("live" if live else "lossless"), remote.options
    # Where nothing else shifts the boxes, `stream` gives exactly those of `track`.
    exact = mode == "lossless" and not options.get("windows") and options.get("encoding") != "jpeg"
    announced, found = False, job.detection_file
    detect = (lambda frame: found.on(frame.index)) if found else None
    with (
        remote.connect(job, targets, mode=mode, full_decode=exact, **options) as session,
        closing(session.track(frames if live else read_ahead(frames), detect)) as results,
    ):
        for result in results:
            if not (announced or result.error):  # only now is there something to see
                remote.announce(session, needs_boxes=not targets and not found)
                announced = True
            if not result.skipped:
                yield Tracked.of(result)
