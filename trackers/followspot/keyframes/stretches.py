"""How one target's keyframes divide a video, and which passes that takes."""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from followspot.box import Box


class Keyframe(NamedTuple):
    """What a person says of a frame. Without a box, the target is absent."""

    frame: int
    box: Box | None


class Leg(NamedTuple):
    """The way of one pass: from a keyframe with a box to `last_frame`, or to the video's end."""

    keyframe: Keyframe
    last_frame: int | None
    backward: bool

    @property
    def length(self) -> float:
        return math.inf if self.last_frame is None else abs(self.last_frame - self.keyframe.frame)

    def covers(self, other: "Leg") -> bool:
        """A pass knows nothing of the keyframe ahead of it, so a longer one serves as well."""
        same_start = (self.keyframe, self.backward) == (other.keyframe, other.backward)
        return same_start and self.length >= other.length


class Stretch(NamedTuple):
    """The frames from one keyframe until just before the next. None is the video's start or end.

    Its passes go on to the far keyframe, which shows whether they kept the target.
    """

    before: Keyframe | None
    after: Keyframe | None

    @property
    def first_frame(self) -> int:
        return self.before.frame if self.before else 0

    @property
    def forward(self) -> Leg | None:
        return self._leg(self.before, self.after.frame if self.after else None, backward=False)

    @property
    def backward(self) -> Leg | None:
        return self._leg(self.after, self.first_frame, backward=True)

    def holds(self, frame: int) -> bool:
        return frame >= self.first_frame and (not self.after or frame < self.after.frame)

    def _leg(self, start: Keyframe | None, last_frame: int | None, backward: bool) -> Leg | None:
        has_unknown_frames = self.holds(self.before.frame + 1 if self.before else 0)
        return (
            Leg(start, last_frame, backward) if start and start.box and has_unknown_frames else None
        )


def stretches(keyframes: Iterable[Keyframe]) -> list[Stretch]:
    """In order. Those that a change of keyframes leaves equal keep their results."""
    ordered = sorted(keyframes, key=lambda keyframe: keyframe.frame)
    for earlier, later in pairwise(ordered):
        if earlier.frame == later.frame:
            raise ValueError(f"a target has two keyframes on frame {later.frame}: keep one")
    if not ordered:
        return []
    if ordered[0].frame < 0:
        raise ValueError(f"a keyframe is on frame {ordered[0].frame}, but frames count from 0")
    found = [Stretch(*ends) for ends in pairwise((None, *ordered, None))]
    return found if ordered[0].frame else found[1:]


def legs_to_run(keyframes: Iterable[Keyframe], done: Iterable[Leg] = ()) -> list[Leg]:
    """The passes that these keyframes need, beyond those that are done."""
    done_from: dict[Keyframe, list[Leg]] = defaultdict(list)
    for leg in done:
        done_from[leg.keyframe].append(leg)
    return [
        needed
        for stretch in stretches(keyframes)
        for needed in (stretch.forward, stretch.backward)
        if needed and not any(leg.covers(needed) for leg in done_from[needed.keyframe])
    ]
