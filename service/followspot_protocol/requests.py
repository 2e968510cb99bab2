"""What clients send as JSON. Unknown fields are refused, so a misspelling cannot pass."""

from base64 import b64decode, b64encode
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from followspot_protocol.errors import ErrorCode, ProtocolError
from followspot_protocol.header import MAX_FRAME_NUMBER

MAX_TARGETS = 1024
"""No server allows more in a session."""
MAX_DETECTIONS = 1024


def _from_base64(value: object) -> object:
    """Text is base64, alone or in a data URL; Python callers give the bytes themselves."""
    return b64decode(value.rpartition(",")[2]) if isinstance(value, str) else value


Base64 = Annotated[
    bytes,
    BeforeValidator(_from_base64),
    PlainSerializer(lambda data: b64encode(data).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]
Mode = Literal["lossless", "live"]
BoxFormat = Literal["xywh", "xyxy", "xywh_normalized", "xyxy_normalized"]
BoxValues = tuple[float, float, float, float]
FrameNumber = Annotated[int, Field(ge=0, le=MAX_FRAME_NUMBER)]
Label = Annotated[str, Field(max_length=200)]
RequestId = Annotated[str, Field(min_length=1, max_length=64)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
TrackerName = Annotated[str, Field(max_length=64)]


class Request(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class TargetSpec(Request):
    box: BoxValues
    box_format: BoxFormat = "xywh"
    label: Label | None = None
    tracker: TrackerName | None = None
    """The session's tracker if left out."""
    seed: Seed | None = None
    """The session's seed if left out."""
    params: dict[str, Any] | None = None
    """If left out: the session's, when the tracker is the session's, and otherwise none."""


class CreateSession(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"box": [60, 80, 40, 48]}]})

    box: BoxValues | None = None
    """Target 0."""
    box_format: BoxFormat = "xywh"
    label: Label | None = None
    targets: Annotated[list[TargetSpec], Field(max_length=MAX_TARGETS)] | None = None
    """Further targets, numbered after `box`. An empty list starts a session with none."""
    tracker: TrackerName | None = None
    seed: Seed = 0
    params: dict[str, Any] = {}
    """The tracker's settings: see `/trackers`."""
    image: Base64 | None = None
    """Frame 0. Without it, the first frame sent is."""
    full_decode: bool = False
    """Decode each JPEG whole, for exactly the library's boxes, at some cost in speed."""
    joint: bool = False
    """Track the targets together, so that they know of each other. Detections turn this on."""
    joint_params: dict[str, Any] = {}
    """The settings of joint tracking, which are those of `MultiTracker`."""

    @model_validator(mode="after")
    def _names_a_target(self) -> Self:
        if self.box is None and self.targets is None and not self.joint:
            raise ValueError("give a box, as [x, y, width, height], or a list of targets")
        return self

    @property
    def all_targets(self) -> list[TargetSpec]:
        if self.box is None:
            return self.targets or []
        first = TargetSpec(box=self.box, box_format=self.box_format, label=self.label)
        return [first, *(self.targets or [])]


class FrameStamp(Request):
    """The frame header's number and time, for a frame that is posted without them."""

    frame: FrameNumber | None = None
    """The session's `next_frame` if left out."""
    timestamp_s: float | None = None
    """Capture time in seconds, on any clock."""


class Repeatable(Request):
    request_id: RequestId | None = None
    """Echoed. A change sent again under the same id is made once, and gets its first answer."""


class Placement(Repeatable):
    """A box, and the frame that it was drawn on."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"box": [150, 40, 32, 32]}]})

    box: BoxValues
    box_format: BoxFormat = "xywh"
    frame: FrameNumber | None = None
    """A recent frame's number. With neither this nor `image`, the box is on the next frame."""
    image: Base64 | None = None
    """That frame, for when the server holds only a window of it, or nothing."""


class NewTarget(Placement, TargetSpec):
    pass


class Labelling(Repeatable):
    model_config = ConfigDict(json_schema_extra={"examples": [{"label": "red car"}]})

    label: Label | None


class Detection(Request):
    box: BoxValues
    confidence: Annotated[float, Field(ge=0, le=1)] = 1.0
    label: Label | None = None
    """Its class. It matches only a target of that class, or of none."""


class Detections(Repeatable):
    """All that a detector found on one frame."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"detections": [{"box": [60, 80, 40, 48], "confidence": 0.9, "label": "car"}]}
            ]
        }
    )

    detections: Annotated[list[Detection], Field(max_length=MAX_DETECTIONS)]
    """An empty list says that it saw nothing."""
    box_format: BoxFormat = "xywh"
    frame: FrameNumber | None = None
    """The number of a frame that has been sent; the latest if left out."""
    image: Base64 | None = None
    """That frame, for when the server no longer holds it."""


class MatchDetections(Detections):
    type: Literal["detections"] = "detections"


class AddTarget(NewTarget):
    type: Literal["add"] = "add"


class CorrectTarget(Placement):
    type: Literal["correct"] = "correct"
    target: int = 0


class LabelTarget(Labelling):
    type: Literal["label"] = "label"
    target: int = 0


class RemoveTarget(Repeatable):
    type: Literal["remove"] = "remove"
    target: int


class InspectTarget(Repeatable):
    type: Literal["inspect"] = "inspect"
    target: int = 0


class GetState(Repeatable):
    type: Literal["state"] = "state"


TargetChange = AddTarget | CorrectTarget | LabelTarget | RemoveTarget
Change = TargetChange | MatchDetections
Command = Change | InspectTarget | GetState

_COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="type")])


def parse_command(text: str | bytes) -> Command:
    try:
        return _COMMAND.validate_json(text)
    except ValidationError as error:
        raise refusal_of(error.errors()) from None


def describe_fault(fault: Any) -> str:
    """One of pydantic's faults, as its place and its cause."""
    cause = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "union_tag_not_found":
        cause = "a command needs a 'type'"
    return ": ".join(filter(None, (".".join(map(str, fault["loc"])), cause)))


def refusal_of(faults: Any) -> ProtocolError:
    """Pydantic's list of faults as one short error."""
    about_box = all("box" in fault["loc"] for fault in faults)
    lines = [describe_fault(fault)[:200] for fault in faults[:3]]
    if about_box:
        return ProtocolError(ErrorCode.BAD_BOX, f"a box is four finite numbers ({lines[0]})")
    return ProtocolError(ErrorCode.BAD_REQUEST, "; ".join(lines))
