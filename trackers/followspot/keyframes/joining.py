"""From a stretch's passes to its final points."""

from collections.abc import Iterable, Mapping
from itertools import pairwise, takewhile

import numpy as np

from followspot.box import Box
from followspot.clock import NOMINAL_INTERVAL_S
from followspot.keyframes.merging import merge
from followspot.keyframes.points import Origin, Point
from followspot.keyframes.stretches import Keyframe, Stretch
from followspot.result import Status

MAX_GAP_S = 2.0


def join(
    stretch: Stretch,
    timestamps_s: Mapping[int, float | None],
    forward: Iterable[Point] = (),
    backward: Iterable[Point] = (),
) -> list[Point]:
    """The points of the stretch's frames, in order.

    `timestamps_s` holds the frames that exist. A pass may run on beyond the stretch, or be
    unfinished; a frame that none has reached gets no point.
    """
    times_s = _times_s(stretch, timestamps_s)
    ahead, back = (
        {point.frame: point for point in points if leg and point.frame in times_s}
        for leg, points in ((stretch.forward, forward), (stretch.backward, backward))
    )
    if len(ahead) == len(back) == len(times_s) > 1:
        merged = merge([ahead[frame] for frame in times_s], [back[frame] for frame in times_s])
        known = dict(zip(times_s, merged, strict=True))
    elif (earliest := stretch.before or stretch.after) and not earliest.box:
        known = {frame: Point.absent(frame) for frame in times_s} | _since_entering(back)
    else:
        known = ahead | back
    known |= {keyframe.frame: _given(keyframe) for keyframe in stretch if keyframe}
    points = [known[frame] for frame in times_s if frame in known]
    points = _with_velocities(_with_gaps_filled(points, times_s), times_s)
    return [point for point in points if stretch.holds(point.frame)]


def _times_s(stretch: Stretch, timestamps_s: Mapping[int, float | None]) -> dict[int, float]:
    """In order, with the far keyframe's. As for a tracker, time always advances."""
    last = stretch.after.frame if stretch.after else max(timestamps_s, default=-1)
    if last - stretch.first_frame > len(timestamps_s):  # whichever is shorter to go through
        frames = sorted(n for n in timestamps_s if stretch.first_frame <= n <= last)
    else:
        frames = [n for n in range(stretch.first_frame, last + 1) if n in timestamps_s]
    times_s = dict.fromkeys(frames, 0.0)
    for earlier, later in pairwise(frames):
        start_s, end_s = timestamps_s[earlier], timestamps_s[later]
        elapsed_s = 0 if start_s is None or end_s is None else max(end_s - start_s, 0)
        times_s[later] = times_s[earlier] + (elapsed_s or (later - earlier) * NOMINAL_INTERVAL_S)
    return times_s


def _given(keyframe: Keyframe) -> Point:
    if keyframe.box is None:
        return Point.absent(keyframe.frame)
    return Point(keyframe.frame, keyframe.box, 1.0, Status.TRACKING, Origin.KEYFRAME)


def _since_entering(backward: dict[int, Point]) -> dict[int, Point]:
    """What a pass finds once it has lost its target cannot overrule a person's "absent"."""
    latest_first = (backward[frame] for frame in sorted(backward, reverse=True))
    held = list(takewhile(lambda point: point.status != Status.LOST, latest_first))
    while held and held[-1].status != Status.TRACKING:
        held.pop()
    return {point.frame: point for point in held}


def _with_gaps_filled(points: list[Point], times_s: dict[int, float]) -> list[Point]:
    filled = list(points)
    seen = [(i, p.box) for i, p in enumerate(points) if p.box and p.status == Status.TRACKING]
    for (first, first_box), (last, last_box) in pairwise(seen):
        start_s, end_s = times_s[points[first].frame], times_s[points[last].frame]
        for index in range(first + 1, last) if end_s - start_s <= MAX_GAP_S else ():
            share = (times_s[points[index].frame] - start_s) / (end_s - start_s)
            box = Box(*(a + share * (b - a) for a, b in zip(first_box, last_box, strict=True)))
            filled[index] = points[index]._replace(
                box=box, status=Status.OCCLUDED, origin=Origin.INTERPOLATED
            )
    return filled


def _with_velocities(points: list[Point], times_s: dict[int, float]) -> list[Point]:
    """From the neighbours on both sides, where they are known as well, so that nothing lags."""

    def place(point: Point) -> tuple[float, float, float]:
        is_known = point.status == Status.TRACKING or point.origin == Origin.INTERPOLATED
        return (*point.box.center_xy, times_s[point.frame]) if point.box and is_known else nowhere

    nowhere = (np.nan,) * 3
    moves_xyt = np.nan_to_num(np.diff([nowhere, *map(place, points), nowhere], axis=0))
    around_xyt = moves_xyt[:-1] + moves_xyt[1:]
    return [
        point._replace(velocity_xy=(dx / dt, dy / dt) if dt else (0.0, 0.0))
        for point, (dx, dy, dt) in zip(points, map(np.ndarray.tolist, around_xyt), strict=True)
    ]
