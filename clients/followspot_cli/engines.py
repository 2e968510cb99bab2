"""The two ways from frames to boxes: in this process, and through a server."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from followspot_cli.console import load_trackers
from followspot_cli.job import Job, Target
from followspot_cli.options import parse_settings
from followspot_cli.remote import Remote
from followspot_client import BadFrameError, SourceFrame
from followspot_client.sources import read_ahead
from followspot_protocol import TargetResult


class Tracked(NamedTuple):
    """A frame with its boxes, or with the reason why it has none."""

    source: SourceFrame
    targets: list[TargetResult]
    error: Exception | None = None


Engine = Callable[[Job, list[Target], Iterable[SourceFrame], bool], Generator[Tracked, None, None]]
"""Takes the job, its targets, the frames, and whether those are live."""


def track_here(
    job: Job, targets: list[Target], frames: Iterable[SourceFrame], live: bool, weights: Path | None
) -> Generator[Tracked, None, None]:
    import followspot

    for target in targets:  # before a first run's long wait for the compiler
        followspot.check_box(target.box, target.box_format)
    name, settings = job.tracker or followspot.DEFAULT_TRACKER, parse_settings(job.settings)
    load_trackers(name, weights=weights)
    trackers = [
        followspot.create(name, seed=job.seed, weights=weights, **settings) for _ in targets
    ]
    started = False
    for source in frames if live else read_ahead(map(_decoded, frames)):
        try:
            frame = followspot.Frame(source.pixels, source.timestamp_s)
        except (BadFrameError, followspot.FrameError) as error:
            yield Tracked(source, [], error)
            continue
        results = []
        for number, (tracker, (box, box_format, label)) in enumerate(
            zip(trackers, targets, strict=True)
        ):
            found = tracker.update(frame) if started else tracker.init(frame, box, box_format)
            fields = {"box": found.box, "score": found.score, "status": found.status.value}
            results.append(TargetResult(id=number, label=label, **fields))
        started = True
        yield Tracked(source, results)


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
    announced = False
    with (
        remote.connect(job, targets, mode=mode, full_decode=exact, **options) as session,
        closing(session.track(frames if live else read_ahead(frames))) as results,
    ):
        for result in results:
            if not (announced or result.error):  # only now is there something to see
                remote.announce(session, needs_boxes=not targets)
                announced = True
            if not result.skipped:
                yield Tracked(result.source, result.targets, result.error)
