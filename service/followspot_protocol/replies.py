"""What the server answers. Unknown fields are ignored, so servers may add some."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from followspot_protocol.errors import ErrorCode
from followspot_protocol.requests import Base64, BoxValues

Status = Literal["tracking", "occluded", "lost"]


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Region(Answer):
    """A part of the full picture, in its pixels, and the least scale that it is needed at."""

    x: int
    y: int
    w: int
    h: int
    scale: float


class Timing(Answer):
    queue: float
    decode: float
    track: float


class TargetResult(Answer):
    id: int
    box: BoxValues
    """x, y, width, height, in pixels of the full upright picture."""
    score: float
    status: Status
    velocity: tuple[float, float] = (0.0, 0.0)
    """Of the box's centre, in pixels a second."""
    label: str | None = None


class TargetFault(Answer):
    """Why a target's box could not be placed on this frame."""

    target: int
    code: ErrorCode
    message: str


class ResultReply(Answer):
    type: Literal["result"] = "result"
    frame: int
    targets: list[TargetResult]
    size: tuple[int, int]
    """The full picture's width and height."""
    region: Region
    """What the trackers need of the next frame."""
    timing_ms: Timing
    timestamp_s: float | None = None
    stored_frame: int | None = None
    """Frames up to this one never need sending again."""
    faults: list[TargetFault] = []
    ended: list[int] = []
    """Targets that detections began, and that have ended on this frame."""


class SkippedReply(Answer):
    type: Literal["skipped"] = "skipped"
    frame: int
    timestamp_s: float | None = None
    stored_frame: int | None = None


class ErrorReply(Answer):
    """The one shape of every refusal, over HTTP and on the socket."""

    type: Literal["error"] = "error"
    code: ErrorCode
    message: str
    frame: int | None = None
    """Present when a frame was refused."""
    timestamp_s: float | None = None
    stored_frame: int | None = None
    request_id: str | None = None


class TargetState(Answer):
    id: int
    label: str | None
    tracker: str
    seed: int
    params: dict[str, Any]
    weights_sha256: str | None
    """The hash of the learned model that this target uses, if any."""
    status: Literal[Status, "pending"]
    """`pending` until the frame that its box belongs to has come."""
    box: BoxValues | None
    score: float | None


class AckReply(Answer):
    """A change was made, and is stored."""

    type: Literal["ack"] = "ack"
    command: Literal["add", "correct", "label", "remove"]
    target: TargetState
    caught_up: bool = True
    """False if the box was on a past frame, and the server lacked some of the frames since."""
    ended: list[int] = []
    """In a joint session: detected targets whose place this one has taken."""
    next_frame: int
    stored_frame: int | None = None
    request_id: str | None = None


class MatchesReply(Answer):
    """Detections were taken, and the change is stored."""

    type: Literal["matches"] = "matches"
    frame: int
    """The frame that they were found on."""
    ids: list[int | None]
    """The target that each became; null for one that is not believed yet, or cannot be tracked."""
    begun: list[int]
    ended: list[int]
    targets: list[TargetResult]
    """All of them, on the newest tracked frame."""
    caught_up: bool = True
    """False if the server lacked their frame, or some of those since."""
    next_frame: int
    stored_frame: int | None = None
    request_id: str | None = None


class InsightReply(Answer):
    type: Literal["insight"] = "insight"
    target: int
    templates: list[Base64]
    """Remembered appearances, as grey PNG files."""
    patch_weights: list[list[float]]
    """Rows of weights that sum to 1; empty for a tracker without patches."""
    request_id: str | None = None


class Limits(Answer):
    max_message_bytes: int
    max_pixels: int
    max_targets: int


class SessionState(Answer):
    type: Literal["state"] = "state"
    id: str
    """Whoever has it controls the session. A watcher gets `watch_id` here."""
    stream_url: str
    """Empty for a watcher."""
    watch_id: str | None = None
    """Stands for `id` in `/sessions/{id}/watch`, and nowhere else."""
    watch_url: str | None = None
    tracker: str
    seed: int
    params: dict[str, Any]
    weights_sha256: str | None
    """The hash of the learned model that the session's tracker uses, if any."""
    next_frame: int
    stored_frame: int | None
    size: tuple[int, int] | None
    joint: bool = False
    """Whether the targets know of each other."""
    targets: list[TargetState]
    connected: bool
    limits: Limits
    request_id: str | None = None


class SessionList(Answer):
    sessions: list[str]


class TrackerInfo(Answer):
    name: str
    description: str
    settings_schema: dict[str, Any]
    """The JSON Schema of `params`."""
    weights_sha256: str | None
    """The hash of the learned model that this server runs it with, if any."""


class TrackerList(Answer):
    default: str
    trackers: list[TrackerInfo]
    limits: Limits


FrameReply = ResultReply | SkippedReply | ErrorReply
Reply = FrameReply | AckReply | MatchesReply | InsightReply | SessionState

_REPLY: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="type")])


def parse_reply(text: str | bytes) -> Reply:
    return _REPLY.validate_json(text)
