"""`track --keyframes`: forwards through the source once, and back from each keyframe."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NoReturn

from followspot import BoxFormat, Frame, FrameError, Tracker
from followspot.exports import ExportTarget
from followspot.keyframes import Keyframe, Pass, Point, join, legs_to_run, stretches
from followspot.keyframes.files import MAX_BYTES, read_keyframes
from followspot_cli.console import CommandError, progress, warn
from followspot_cli.engines import Tracked
from followspot_cli.section import Section
from followspot_client import BadFrameError, Source, SourceError, SourceFrame
from followspot_client.sources import Recording, Reel, SeekableVideo, StandardInput, read_ahead

_Marked = dict[int, tuple[str | None, list[Keyframe]]]
"""Each target's label and keyframes."""


def rereadable(source: Source) -> Source:
    if source.live or isinstance(source, StandardInput):
        raise CommandError(f"--keyframes goes back and forth, and {source.name} cannot: record it")
    return SeekableVideo(source) if isinstance(source, Recording) else source


def marked_in(path: Path, section: Section, box_format: BoxFormat) -> _Marked:
    source = section.source
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    size_wh = _first_size_wh(source)
    try:
        content = read_keyframes(data, size_wh, box_format)
    except ValueError as error:
        raise CommandError(f"{path}: {error}") from None
    marked: _Marked = {}
    for target, keyframes in content.keyframes.items():
        inside = [keyframe for keyframe in keyframes if section.holds(keyframe.frame)]
        content.left_out["keyframes before --start or after --end"] += len(keyframes) - len(inside)
        if any(keyframe.box for keyframe in inside):
            marked[target] = content.labels.get(target), inside
    for warning in content.warnings:
        warn(f"{path}: {warning}")
    if not marked:
        raise CommandError(f"{path} has no box between --start and --end")
    latest = max(keyframes[-1].frame for _, keyframes in marked.values())
    if source.frame_count and latest >= source.frame_count:  # a video's count may be a guess
        numbers = (one.number for one in source.scan()) if isinstance(source, SeekableVideo) else ()
        _check_within(latest, max(numbers, default=source.frame_count - 1))
    return marked


def _first_size_wh(source: Source) -> tuple[int, int]:
    for frame in source:
        if picture := _picture(frame):
            return picture.size_wh
    raise CommandError(f"{source.name} has no frame that can be read")


def _picture(frame: SourceFrame | None) -> Frame | None:
    try:
        return Frame(frame.pixels, frame.timestamp_s) if frame else None
    except (BadFrameError, FrameError):
        return None


def _not_kept() -> NoReturn:
    raise BadFrameError("the pixels were not kept")


def _check_within(keyframe: int, last_frame: int) -> None:
    if keyframe > last_frame:
        raise CommandError(
            f"a keyframe is on frame {keyframe}, but the last is {last_frame}: frames count from 0"
        )


class _Target:
    """Its stretches still to do, and the finished points that wait for other targets'."""

    def __init__(self, key: int, label: str | None, keyframes: list[Keyframe]) -> None:
        self.key, self.label = key, label
        self.open = deque(stretches(keyframes))
        self.forward: Pass | None = None
        self.points: deque[Point] = deque()

    @property
    def next_keyframe(self) -> Keyframe | None:
        return self.open[0].after

    def finish_stretch(self, timestamps_s: dict[int, float | None], backward: Pass | None) -> None:
        passes = (one.points if one else [] for one in (self.forward, backward))
        self.points.extend(join(self.open[0], timestamps_s, *passes))
        self.open.popleft()
        self.forward = None

    def take(self, frame: int) -> Iterator[ExportTarget]:
        if self.points and self.points[0].frame == frame:
            yield ExportTarget(self.key, self.label, self.points.popleft())


class KeyframedRun:
    """All targets share each reading of a frame."""

    def __init__(
        self, section: Section, marked: _Marked, new_tracker: Callable[[], Tracker]
    ) -> None:
        self._section, self._new_tracker = section, new_tracker
        self._on_step: Callable[[], None] = lambda: None
        self._targets = [_Target(key, *rest) for key, rest in marked.items()]
        self._legs = [leg for _, keyframes in marked.values() for leg in legs_to_run(keyframes)]
        self._timestamps_s: dict[int, float | None] = {}
        self._waiting: deque[Tracked] = deque()

    def results(self, show_progress: bool = False) -> Generator[Tracked, None, None]:
        """In order, once they are final, and without pixels."""
        with progress(show_progress) as bar, closing(read_ahead(self._readings())) as readings:
            task = bar.add_task(self._section.name, total=self._step_count())
            self._on_step = partial(bar.advance, task)
            try:
                for frame in filter(None, readings):
                    self._advance(frame, readings)
                    yield from self._release(min(t.open[0].first_frame for t in self._targets))
            except (SourceError, KeyboardInterrupt):
                yield from (tracked for tracked in self._rest() if tracked.targets)
                raise
        unreached = max(target.open[-1].first_frame for target in self._targets)
        yield from self._rest()
        _check_within(unreached, max(self._timestamps_s, default=-1))

    def _readings(self) -> Iterator[SourceFrame | None]:
        """The frames in order. Where backward passes start, their frames and a None come between.

        One thread reads both ways, as glibc keeps the memory that a thread frees for that thread.
        """
        reel, earliest_from = Reel(self._section.source), dict[int, int]()
        for (first, _), last, backward in self._legs:
            if backward:
                earliest_from[first] = min(last or 0, earliest_from.get(first, first))
        for frame in reel.keeping(self._section):
            yield frame
            if frame.index in earliest_from and _picture(frame):
                earliest = max(earliest_from[frame.index], self._section.start)
                yield from filter(None, reel.between(frame.index, earliest))
                yield None

    def _step_count(self) -> int | None:
        start, end = self._section.start, self._section.expected_last
        if end is None:
            return None
        return sum(
            abs((end if last is None else max(last, start)) - first) + 1
            for (first, _), last, _ in self._legs
        )

    def _advance(self, frame: SourceFrame, readings: Iterator[SourceFrame | None]) -> None:
        number, unread = frame.index, SourceFrame(frame.index, frame.timestamp_s, _not_kept)
        try:
            picture = Frame(frame.pixels, frame.timestamp_s)
        except (BadFrameError, FrameError) as error:
            self._waiting.append(Tracked(unread, [], error=error))
            return
        self._timestamps_s[number] = frame.timestamp_s
        self._waiting.append(Tracked(unread, [], picture.size_wh))
        for target in self._targets:
            while (keyframe := target.next_keyframe) and keyframe.frame < number:
                self._check_decoded(keyframe, number)
                target.finish_stretch(self._timestamps_s, None)
            if target.forward:
                self._step(target.forward, number, picture)
        arrived = [t for t in self._targets if t.next_keyframe and t.next_keyframe.frame == number]
        self._go_back(arrived, readings)
        for target in self._targets:
            if not target.forward and (leg := target.open[0].forward):
                self._check_decoded(leg.keyframe, number)
                target.forward = Pass(self._new_tracker(), leg)
                self._step(target.forward, number, picture)

    def _check_decoded(self, keyframe: Keyframe, number: int) -> None:
        if keyframe.box and keyframe.frame not in self._timestamps_s:
            raise CommandError(
                f"a keyframe is on frame {keyframe.frame}, which cannot be decoded: "
                f"mark frame {number} instead"
            )

    def _go_back(self, targets: list[_Target], readings: Iterator[SourceFrame | None]) -> None:
        legs = {target: leg for target in targets if (leg := target.open[0].backward)}
        passes = {target: Pass(self._new_tracker(), leg) for target, leg in legs.items()}
        while passes and (frame := next(readings)):
            if picture := _picture(frame):
                for target, one in passes.items():
                    if frame.index >= target.open[0].first_frame:
                        self._step(one, frame.index, picture)
        for target in targets:
            target.finish_stretch(self._timestamps_s, passes.get(target))

    def _step(self, one: Pass, number: int, picture: Frame) -> None:
        one.step(number, picture)
        self._on_step()

    def _rest(self) -> Iterator[Tracked]:
        for target in self._targets:
            target.finish_stretch(self._timestamps_s, None)
        return self._release(None)

    def _release(self, until: int | None) -> Iterator[Tracked]:
        while self._waiting and (until is None or self._waiting[0].source.index < until):
            tracked = self._waiting.popleft()
            number = tracked.source.index
            yield tracked._replace(targets=[one for t in self._targets for one in t.take(number)])


def with_pixels(results: Iterator[Tracked], section: Section) -> Generator[Tracked, None, None]:
    """Reads the source once more, behind the trackers."""
    frames = filter(None, section.source.frames_from(section.start))
    for tracked in results:
        yield tracked._replace(source=next(f for f in frames if f.index == tracked.source.index))
