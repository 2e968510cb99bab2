"""Spreads clips over processes, behind one progress bar."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from functools import partial
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Event
from typing import NamedTuple

import cv2
from threadpoolctl import threadpool_limits

import followspot
from followspot_cli.console import CommandError, load_trackers, progress
from followspot_cli.evaluate.clip import Clip
from followspot_cli.evaluate.plan import Plan, TrackerSpec
from followspot_cli.evaluate.tracking import Outcome, track_clip

_REFRESH_S = 0.25

Finished = Generator[tuple[int, Outcome], None, None]

_frames_done: "Synchronized[int]"
_stop: Event


class _Task(NamedTuple):
    clip: Clip
    plan: Plan
    runs: list[tuple[TrackerSpec, int]]

    @property
    def frame_count(self) -> int:
        return len(self.clip.truth_xywh[: self.plan.max_frames]) * len(self.runs)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `outcomes` has every clip, and the unfinished ones say so."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        self.outcomes = outcomes


def evaluate_clips(clips: Sequence[Clip], plan: Plan, jobs: int = 1) -> list[Outcome]:
    """An outcome for each clip, in their order. `jobs` changes no box outside real-time mode."""
    if not plan.trackers or not clips:
        return [Outcome(clip, clip.truth_xywh[: plan.max_frames]) for clip in clips]
    load_trackers(*_names(plan), weights=plan.weights)
    tasks = _tasks(clips, plan, jobs)
    done: dict[int, Outcome] = {}
    try:
        with progress() as bar:
            line = bar.add_task("Tracking", total=sum(task.frame_count for task in tasks))
            execute = _here if min(jobs, len(tasks)) == 1 else partial(_in_processes, jobs=jobs)
            with closing(execute(tasks, partial(bar.advance, line))) as finished:
                for index, outcome in finished:
                    done[index] = outcome
    except KeyboardInterrupt:
        raise Interrupted(_gathered(tasks, done)) from None
    return _gathered(tasks, done)


def _names(plan: Plan) -> list[str]:
    return list(dict.fromkeys(spec.name for spec in plan.trackers))


def _tasks(clips: Sequence[Clip], plan: Plan, jobs: int) -> list[_Task]:
    """A clip's runs share one decoding, unless that would leave processes idle."""
    runs = plan.runs
    size = math.ceil(len(runs) / math.ceil(jobs / len(clips)))
    starts = range(0, len(runs), size)
    return [_Task(clip, plan, runs[start : start + size]) for clip in clips for start in starts]


def _gathered(tasks: list[_Task], done: dict[int, Outcome]) -> list[Outcome]:
    parts: dict[Clip, list[Outcome | None]] = {}
    for index, task in enumerate(tasks):
        parts.setdefault(task.clip, []).append(done.get(index))
    outcomes = []
    for clip, clip_parts in parts.items():
        whole = Outcome(clip, clip.truth_xywh[:0], faults=["interrupted before it was done"])
        if all(clip_parts):
            for part in filter(None, clip_parts):
                whole.truth_xywh, whole.faults = part.truth_xywh, part.faults
                for label, trajectories in part.runs.items():
                    whole.runs.setdefault(label, []).extend(trajectories)
        outcomes.append(whole)
    return outcomes


def _here(tasks: list[_Task], advance: Callable[[int], None]) -> Finished:
    opencv_threads = cv2.getNumThreads()
    try:
        with _use_one_core():
            for index, task in enumerate(tasks):
                yield index, track_clip(*task, advance)
    finally:
        cv2.setNumThreads(opencv_threads)


def _in_processes(tasks: list[_Task], advance: Callable[[int], None], jobs: int) -> Finished:
    context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
    frames_done, stop = context.Value("q", 0), context.Event()
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (tasks[0].plan, frames_done, stop))
    longest_first = sorted(range(len(tasks)), key=lambda index: -tasks[index].frame_count)
    try:
        with _ctrl_c_ignored():
            pending = {pool.submit(_work, tasks[index]): index for index in longest_first}
        shown = 0
        while pending:
            for future in wait(pending, _REFRESH_S, FIRST_COMPLETED).done:
                yield pending.pop(future), future.result()
            shown, before = frames_done.value, shown
            advance(shown - before)
    except BrokenProcessPool:
        raise CommandError("a process died, perhaps for lack of memory: lower --jobs") from None
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    """Workers started meanwhile ignore it from their first instruction: the parent stops them."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _use_one_core() -> threadpool_limits:
    cv2.setNumThreads(1)
    return threadpool_limits(1)


def _start_worker(plan: Plan, frames_done: "Synchronized[int]", stop: Event) -> None:
    global _frames_done, _stop
    _frames_done, _stop = frames_done, stop
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not inherit it
    threading.Thread(target=_end_with_parent, daemon=True).start()
    followspot.warm_up(*_names(plan), weights=plan.weights)  # loads the BLAS that is limited next
    _use_one_core()


def _end_with_parent() -> None:
    """The pool's workers would wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(task: _Task) -> Outcome:
    return track_clip(*task, _count_frames)


def _count_frames(count: int) -> None:
    if _stop.is_set():
        raise KeyboardInterrupt
    with _frames_done.get_lock():
        _frames_done.value += count
