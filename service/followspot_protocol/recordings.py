"""The messages of the sockets that take a whole video, and that write exports."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from followspot_protocol.replies import Status
from followspot_protocol.requests import (
    MAX_TARGETS,
    Base64,
    BoxValues,
    FrameNumber,
    Label,
    Request,
    TrackerName,
    refusal_of,
)

MAX_FRAMES_A_WRITE = 256

Origin = Literal["keyframe", "tracked", "interpolated", "absent"]
Size = tuple[Annotated[int, Field(ge=1, le=2**16)], Annotated[int, Field(ge=1, le=2**16)]]


class KeyframeFields(Request):
    frame: FrameNumber
    box: BoxValues | None
    """None says that the target is absent."""


class FrameFields(Request):
    frame: FrameNumber
    timestamp_s: float | None = None
    size: Size


class PointFields(Request):
    box: BoxValues | None
    score: float = Field(ge=0, le=1)
    status: Status
    origin: Origin = "tracked"
    velocity: tuple[float, float] = (0.0, 0.0)


class ExportedTarget(PointFields):
    id: FrameNumber
    label: Label | None = None


class ExportedFrame(FrameFields):
    targets: Annotated[list[ExportedTarget], Field(max_length=MAX_TARGETS)]


class OpenRecording(Request):
    """The file follows, in binary messages."""

    type: Literal["open"]
    size_bytes: int = Field(ge=0)


class Scan(Request):
    type: Literal["scan"]


class GetPicture(Request):
    type: Literal["picture"]
    frame: FrameNumber


class TrackStretch(Request):
    """Sent again until it is done."""

    type: Literal["track"]
    tracker: TrackerName | None = None
    before: KeyframeFields | None = None
    after: KeyframeFields | None = None
    received: FrameNumber = 0
    """How many of its passes' points the caller has."""


class ReadKeyframes(Request):
    type: Literal["read_keyframes"]
    file: Base64


class BeginExport(Request):
    type: Literal["export"]
    format: Annotated[str, Field(max_length=16)]
    labelled: bool = False
    frame_count: FrameNumber = 0


class WriteFrames(Request):
    type: Literal["write"]
    frames: Annotated[list[ExportedFrame], Field(max_length=MAX_FRAMES_A_WRITE)]
    last: bool = False


RecordingRequest = (
    OpenRecording | Scan | GetPicture | TrackStretch | ReadKeyframes | BeginExport | WriteFrames
)
_REQUESTS: TypeAdapter[RecordingRequest] = TypeAdapter(
    Annotated[RecordingRequest, Field(discriminator="type")]
)


def parse_recording_request(text: bytes | str) -> RecordingRequest:
    try:
        return _REQUESTS.validate_json(text)
    except ValidationError as error:
        raise refusal_of(error.errors()) from None


class ReceivedReply(BaseModel):
    type: Literal["received"] = "received"
    size_bytes: int
    sha256: str | None = None
    """Once the file is whole."""


class FramesReply(BaseModel):
    type: Literal["frames"] = "frames"
    frames: list[FrameFields]
    done: bool
    expected_count: int | None
    pixel_aspect: float
    warning: str | None
    version: str


class TrackedPoint(PointFields):
    frame: int
    doubtful: bool


class PointsReply(BaseModel):
    """Until it is done, the passes' further points. Then all the stretch's final ones."""

    type: Literal["points"] = "points"
    points: list[TrackedPoint]
    done: bool


class KeyframedTarget(BaseModel):
    id: int
    label: str | None
    keyframes: list[KeyframeFields]


class KeyframesReply(BaseModel):
    type: Literal["keyframes"] = "keyframes"
    targets: list[KeyframedTarget]
    warnings: list[str]


class ExportReply(BaseModel):
    type: Literal["export"] = "export"
    suffix: str
    media_type: str
