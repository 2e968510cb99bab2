"""Request bodies, and how OpenAPI describes them.

Routes read their own bodies: `curl -d` then works without a content type, a session can be
JSON or a form, and a large body is parsed off the event loop.
"""

import asyncio
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.datastructures import UploadFile

from followspot import DEFAULT_TRACKER
from followspot_protocol import CreateSession, ErrorCode, FrameStamp, ProtocolError, split_frame
from followspot_protocol.requests import refusal_of

ModelT = TypeVar("ModelT", bound=BaseModel)

_SMALL_BYTES = 2**16
_FILE = {"type": "string", "format": "binary"}
_JSON_FIELDS = {"params": "{}", "targets": "[]", "joint_params": "{}"}
"""What a form gives as JSON text, with an example of each."""


async def read_json(request: Request, model: type[ModelT]) -> ModelT:
    body = await request.body()
    try:
        if len(body) <= _SMALL_BYTES:
            return model.model_validate_json(body)
        return await asyncio.to_thread(model.model_validate_json, body)
    except ValidationError as error:
        raise refusal_of(error.errors()) from None


async def read_new_session(request: Request) -> CreateSession:
    if not _is_form(request):
        return await read_json(request, CreateSession)
    try:
        return CreateSession.model_validate(await _read_form(request))
    except ValidationError as error:
        raise refusal_of(error.errors()) from None


async def read_frame(request: Request, stamp: FrameStamp) -> bytes:
    """The frame as the socket would carry it, with the stamp in its header."""
    if _is_form(request):
        fields = await _read_form(request)
        if not isinstance(message := fields.pop("image", None), bytes) or fields:
            raise ProtocolError(ErrorCode.BAD_REQUEST, "a frame's form has one file, named 'image'")
    else:
        message = await request.body()
    if not (given := stamp.model_dump(exclude_none=True)):
        return message
    header, payload = split_frame(message)
    for name, value in given.items():
        if getattr(header, name) not in (None, value):
            raise ProtocolError(ErrorCode.BAD_REQUEST, f"the query and the header differ in {name}")
    return header._replace(**given).pack() + payload


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def _read_form(request: Request) -> dict[str, object]:
    limit = request.app.state.service.settings.max_message_bytes
    try:
        async with request.form(max_files=8, max_fields=16, max_part_size=limit) as form:
            given = [name for name in form if not all(map(_is_blank, form.getlist(name)))]
            return {name: await _form_value(name, form.getlist(name)) for name in given}
    except ProtocolError:
        raise
    except ValueError as error:
        raise ProtocolError(ErrorCode.BAD_REQUEST, f"the form is malformed: {error}") from None


def _is_blank(part: UploadFile | str) -> bool:
    """Browsers also send the fields that were left empty."""
    return not (part.filename or part.size) if isinstance(part, UploadFile) else not part


async def _form_value(name: str, parts: list[UploadFile | str]) -> object:
    if len(parts) > 1 and name != "box":  # HTTP libraries send a list as a repeated field
        raise ValueError(f"{name!r} is given twice")
    if name == "image" and isinstance(parts[0], UploadFile):
        return await parts[0].read()
    try:
        texts = [part if isinstance(part, str) else (await part.read()).decode() for part in parts]
    except UnicodeDecodeError:
        raise ValueError(f"{name!r} is not text: a picture goes in the field 'image'") from None
    if name == "box":
        return ",".join(texts).strip("[]() ").replace(",", " ").split()
    return from_json(texts[0]) if name in _JSON_FIELDS else texts[0]


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    schema.pop("$defs", None)
    return _body({"application/json": {"schema": schema}})


def new_session_body() -> dict[str, Any]:
    body = json_body(CreateSession)
    content = body["requestBody"]["content"]
    schemas = content["application/json"]["schema"]["properties"]
    # Without an example, the docs' form would offer the word "string" as a field's value.
    examples = {"box": "60,80,40,48", "label": "car", "tracker": DEFAULT_TRACKER} | _JSON_FIELDS
    for_form = {
        name: {"type": "string", "examples": [example]}
        | {"description": schemas[name].get("description", "")}
        for name, example in examples.items()
    }
    content |= _form(schemas | for_form | {"image": _FILE}, required=[])
    return body


def frame_body() -> dict[str, Any]:
    body = binary_body("image/jpeg", "image/png", "image/webp")
    body["requestBody"]["content"] |= _form({"image": _FILE}, required=["image"])
    return body


def binary_body(*media_types: str) -> dict[str, Any]:
    return _body({name: {"schema": _FILE} for name in (*media_types, "application/octet-stream")})


def _form(fields: dict[str, Any], required: list[str]) -> dict[str, Any]:
    schema = {"type": "object", "properties": fields, "required": required}
    return {"multipart/form-data": {"schema": schema}}


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}
