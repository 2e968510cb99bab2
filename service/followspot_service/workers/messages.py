"""Everything that passes between the front process and a worker.

A `memoryview` crosses as raw bytes. Each order names what it gives in its docstring.
"""

from pathlib import Path
from pickle import PickleBuffer
from typing import Any, NamedTuple

from followspot_protocol import CreateSession, ErrorCode, Limits
from followspot_service.sessions.history import History
from followspot_service.sessions.reports import Revisions, Saved, Summary, Tally
from followspot_service.sessions.steps import Need

SCRATCH_BYTES = 32 * 2**20
"""What a worker may borrow without asking: enough for any 1080p frame."""

Refusal = tuple[ErrorCode, str]


class Launch(NamedTuple):
    """On a new worker's standard input. It connects to `port` on loopback, and sends `token`."""

    weights: Path | None
    preload: list[str]
    limits: Limits
    log_level: str
    log_format: str | None
    front_pid: int
    port: int
    token: bytes


class WarmUp(NamedTuple):
    """Gives the worker's process id, or the exception that makes it unfit for work."""


class ListTrackers(NamedTuple):
    """Gives a `TrackerList`."""


class Open(NamedTuple):
    """A new session. `image` is the request's own, kept apart to cross raw."""

    request: CreateSession
    image: memoryview | None
    history_bytes: int


class Import(NamedTuple):
    export: memoryview


class Load(NamedTuple):
    """A stored session. Gives the revisions of the parts that it came in."""

    saved: Saved
    numbered_until: int = 0
    orphaned: bool = False
    history: History | None = None


class Arrival(NamedTuple):
    """A binary message. Of a `dropped` one only the header is left; a `fatal` one is refused."""

    message: memoryview
    arrived_at: float
    dropped: bool = False
    fatal: bool = False


class TakeFrames(NamedTuple):
    """Gives the fields of each `Taken`. All but the last are stale; None is a later frame."""

    arrivals: list[Arrival | None]
    stored_frame: int | None
    history_bytes: int


class RunCommand(NamedTuple):
    """Gives the `Answer`, the request's id, and whether a change now waits for `Settle`."""

    text: memoryview
    session_id: str
    stream_url: str
    connected: bool
    stored_frame: int | None
    fatal: bool


class Settle(NamedTuple):
    keep_change: bool


class Save(NamedTuple):
    """Gives `Saved`, with any waiting change and without the parts in `stored`, and revisions."""

    stored: Revisions


class Export(NamedTuple):
    """Gives the bytes."""


class Extract(NamedTuple):
    """Gives the `Load` that continues the session on another worker."""


class Trim(NamedTuple):
    history_bytes: int


class OpenWorkspace(NamedTuple):
    """For a video of `file_bytes`, or without one for exports alone."""

    file_bytes: int | None
    kept_frames_bytes: int


class UseWorkspace(NamedTuple):
    """Gives the reply to a socket's message: text, or bytes."""

    message: memoryview
    is_text: bool


class Drop(NamedTuple):
    pass


Order = (
    WarmUp
    | ListTrackers
    | Open
    | Import
    | Load
    | TakeFrames
    | RunCommand
    | Settle
    | Save
    | Export
    | Extract
    | Trim
    | OpenWorkspace
    | UseWorkspace
    | Drop
)


class Request(NamedTuple):
    """To a worker. `key` names a session, which has one request at a time."""

    key: int
    order: Order
    sent_at: float


class Append(NamedTuple):
    """To a worker: one more arrival for a `TakeFrames`, if that has not begun."""

    key: int
    arrival: Arrival | None


class ReturnMemory(NamedTuple):
    """To a worker: give what is free back to the system. It has no answer."""


class Ask(NamedTuple):
    """From a worker: the request is paused until its `Verdict`."""

    key: int
    need: Need


class Verdict(NamedTuple):
    key: int
    refusal: Refusal | None


class Done(NamedTuple):
    """From a worker. `waited_s` passed before the work began."""

    key: int
    value: Any
    refusal: Refusal | None
    summary: Summary
    tally: Tally
    waited_s: float
    busy_s: float


def flatten(message: object) -> object:
    """Pickle spends most of its time on looking up classes, so a frame's messages name none."""
    if type(message) is Done:
        key, value, refusal, summary, tally, *times_s = message
        return ["done", key, value, refusal, tuple(summary), tuple(tally), *times_s]
    if type(message) is Request and type(order := message.order) is TakeFrames:
        arrivals = [one and (PickleBuffer(one.message), *one[1:]) for one in order.arrivals]
        return ["frames", message.key, message.sent_at, arrivals, *order[1:]]
    return message


def unflatten(flat: Any) -> Any:
    if type(flat) is not list:
        return flat
    if flat[0] == "done":
        _, key, value, refusal, summary, tally, *times_s = flat
        return Done(key, value, refusal, Summary(*summary), Tally(*tally), *times_s)
    _, key, sent_at, arrivals, *rest = flat
    arrivals = [one and Arrival(memoryview(one[0]), *one[1:]) for one in arrivals]
    return Request(key, TakeFrames(arrivals, *rest), sent_at)
