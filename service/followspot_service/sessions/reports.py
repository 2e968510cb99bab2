"""All that is known of a session outside its worker."""

from collections.abc import Iterable
from typing import NamedTuple

from followspot_protocol import ErrorCode

STAGES = ("queue", "decode", "track")
KEPT_REPLIES = 256
_REPLY_BYTES = 500
"""At most, for a reply's own fields and for each target in it."""
_SNAPSHOTS_A_TARGET = 3
"""A tracker at work takes about twice its snapshot, and its checkpoint is one more."""

Parts = dict[str, memoryview | None]
"""A stored session's pieces by name. None stands for a piece that the store has already."""
Revisions = dict[str, int]
"""For each part, a number that changes whenever the part does."""


def session_bytes(snapshot_sizes: Iterable[int]) -> int:
    """The memory that a session with such targets takes."""
    replies = KEPT_REPLIES * _REPLY_BYTES
    return replies + sum(_SNAPSHOTS_A_TARGET * size + replies for size in snapshot_sizes)


class Saved(NamedTuple):
    """A session as a store holds it. An export, or format 1, has everything in `record`."""

    record: memoryview
    parts: Parts

    @property
    def size_bytes(self) -> int:
        return len(self.record) + sum(len(part) for part in self.parts.values() if part)


class Taken(NamedTuple):
    """A frame's answer, and what its watchers need to know.

    Attributes:
        outcome: `tracked`, `skipped`, `refused` or `repeated`.
        is_picture: watchers can show it, or need it to decode later ones.
        key_sets: of a video's key frame, the parameter sets that it lacks. Otherwise None.
    """

    text: str
    code: ErrorCode | None
    frame: int
    outcome: str
    is_picture: bool = False
    key_sets: bytes | None = None


class Summary(NamedTuple):
    """Attributes:
    size_bytes: what the session takes in its worker and as a checkpoint, without its history.
    """

    next_frame: int = 0
    numbered_until: int = 0
    targets: int = 0
    lost_targets: int = 0
    waiting_boxes: int = 0
    size_bytes: int = 0
    history_bytes: int = 0


class Tally(NamedTuple):
    """What has happened since the last report, for the metrics.

    Attributes:
        outcomes: of each frame.
        stages_s: for each tracked frame, its time in each of `STAGES`.
        lost_targets: the id of each target that became lost.
    """

    outcomes: list[str]
    stages_s: list[tuple[float, float, float]]
    lost_targets: list[int]

    @classmethod
    def empty(cls) -> "Tally":
        return cls([], [], [])
