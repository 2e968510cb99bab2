"""Source, engine, outputs: what `track` and `stream` do once their options are read."""

import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from followspot import create
from followspot_cli import keyframed
from followspot_cli.console import CommandError, progress, stderr, warn
from followspot_cli.engines import Engine, Tracked, track_remotely, tracker_arguments
from followspot_cli.job import Job
from followspot_cli.outputs import Outputs
from followspot_cli.remote import Remote
from followspot_cli.section import Section
from followspot_client import Source, SourceFrame, open_source

_MAX_BAD_FIRST_FRAMES = 25  # by then the fault is the source's, not a frame's


def run_job(job: Job, engine: Engine, server: Callable[[], AbstractContextManager[Remote]]) -> None:
    """`server` shows the page, for a job that has no boxes."""
    targets = job.targets()
    source = open_source(job.source)
    section = Section(source, job.start, job.end)
    outputs = Outputs(job, section)
    outputs.check_target_count(math.inf if job.detections else len(targets))
    needs_boxes = not targets and not job.detections
    with _stopping_like_ctrl_c(), ExitStack() as stack:
        frames: Iterable[SourceFrame] = section
        if needs_boxes and source.live:
            engine = partial(track_remotely, remote=stack.enter_context(server()))
        elif needs_boxes:
            first = next(frames := iter(section))
            with server() as remote:
                targets, frames = remote.mark_first_frame(job, first), chain([first], frames)
            outputs.check_target_count(len(targets))
        with closing(engine(job, targets, frames, source.live)) as results:
            _write_all(source, _with_progress(results, section, outputs), outputs, _Tally())


def run_keyframes(job: Job, path: Path, weights: Path | None) -> None:
    if job.box or job.label or job.detections:
        raise CommandError(
            "--keyframes gives the targets: leave out --box, --label and --detections"
        )
    source = keyframed.rereadable(open_source(job.source))
    section = Section(source, job.start, job.end, has_boxes=False)
    outputs = Outputs(job, section, path)
    marked = keyframed.marked_in(path, section, job.box_format)
    outputs.check_target_count(len(marked))
    run = keyframed.KeyframedRun(
        section, marked, partial(create, **tracker_arguments(job, weights))
    )
    with _stopping_like_ctrl_c(), closing(run.results(not outputs.fill_the_terminal)) as results:
        tracked = keyframed.with_pixels(results, section) if outputs.need_pixels else results
        _write_all(source, tracked, outputs, _Tally(time.perf_counter()))


def _with_progress(
    results: Iterable[Tracked], section: Section, outputs: Outputs
) -> Generator[Tracked, None, None]:
    last = section.expected_last
    with progress(shown=not outputs.fill_the_terminal) as bar:
        task = bar.add_task(section.name, total=None if last is None else last + 1 - section.start)
        for tracked in results:
            yield tracked
            if not bar.disable:
                bar.update(task, completed=tracked.source.index + 1 - section.start)


def _write_all(
    source: Source, results: Generator[Tracked, None, None], outputs: Outputs, tally: "_Tally"
) -> None:
    try:
        with closing(outputs), closing(results):
            for tracked in results:
                if tracked.error:
                    warn(f"frame {tracked.source.index} is left out: {tracked.error}")
                else:
                    outputs.write(tracked)
                tally.count(tracked)
                if not tally.frames and tally.bad_frames >= _MAX_BAD_FIRST_FRAMES:
                    break
    except BaseException:
        if tally.frames:
            stderr.print(f"Stopped early. {tally}{outputs}")
        raise
    if not tally.frames:
        raise CommandError(f"{source.name} gave no frame that can be tracked: see the warnings")
    stderr.print(f"{tally}{outputs}")


class _Tally:
    def __init__(self, started_at: float = 0.0) -> None:
        """Without `started_at`, the time counts from the first result."""
        self.frames = self.bad_frames = 0
        self._statuses: Counter[str] = Counter()
        self._first_at = self._last_at = started_at

    def count(self, tracked: Tracked) -> None:
        self._last_at = time.perf_counter()
        self._first_at = self._first_at or self._last_at
        self.bad_frames += bool(tracked.error)
        self.frames += not tracked.error
        self._statuses.update(target.point.status for target in tracked.targets)

    def __str__(self) -> str:
        elapsed_s = self._last_at - self._first_at
        rate = f" at {(self.frames - 1) / elapsed_s:.0f} a second" if self.frames > 1 else ""
        shares = (
            ", ".join(
                f"{count / self._statuses.total():.0%} {status}"
                for status, count in self._statuses.most_common()
            )
            or "no targets"
        )
        bad = f" Bad frames left out: {self.bad_frames}." if self.bad_frames else ""
        return f"Tracked {self.frames} frame{'s' * (self.frames != 1)}{rate} ({shares}).{bad}"


@contextmanager
def _stopping_like_ctrl_c() -> Iterator[None]:
    """So that `timeout` and `docker stop` also leave whole files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
