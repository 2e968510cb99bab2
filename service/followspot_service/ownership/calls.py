"""A REST call on a session, in a form that can travel to the replica that owns it."""

import json
from typing import Literal, NamedTuple, Self

from followspot_protocol import ErrorCode
from followspot_service.refusals import Answer


class Call(NamedTuple):
    kind: Literal["frame", "command", "export", "delete", "hand_over", "watch"]
    session_id: str
    stream_url: str = ""
    body: bytes = b""

    def pack(self) -> bytes:
        return json.dumps(self[:-1]).encode() + b"\n" + self.body

    @classmethod
    def unpack(cls, message: bytes) -> Self:
        head, _, body = message.partition(b"\n")
        return cls._make((*json.loads(head), body))


class Outcome(NamedTuple):
    body: bytes | memoryview = b""
    code: ErrorCode | None = None

    @classmethod
    def of(cls, answer: Answer) -> Self:
        return cls(answer.text.encode(), answer.code)

    def pack(self) -> bytes:
        return (self.code or "").encode() + b"\n" + self.body

    @classmethod
    def unpack(cls, message: bytes) -> Self:
        code, _, body = message.partition(b"\n")
        return cls(body, ErrorCode(code.decode()) if code else None)
