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

from followspot_protocol import CreateSession, ErrorCode, ProtocolError
from followspot_protocol.requests import refusal_of

ModelT = TypeVar("ModelT", bound=BaseModel)

_SMALL_BYTES = 2**16
_FILE = {"type": "string", "format": "binary"}
_TEXT = {"type": "string"}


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


async def read_frame(request: Request) -> bytes:
    if not _is_form(request):
        return await request.body()
    fields = await _read_form(request)
    if set(fields) != {"image"} or not isinstance(fields["image"], bytes):
        raise ProtocolError(ErrorCode.BAD_REQUEST, "a frame's form has one file, named 'image'")
    return fields["image"]


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def _read_form(request: Request) -> dict[str, object]:
    limit = request.app.state.service.settings.max_message_bytes
    try:
        async with request.form(max_files=8, max_fields=16, max_part_size=limit) as form:
            return {name: await _form_value(name, form.getlist(name)) for name in form}
    except ProtocolError:
        raise
    except ValueError as error:
        raise ProtocolError(ErrorCode.BAD_REQUEST, f"the form is malformed: {error}") from None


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
    return from_json(texts[0]) if name in ("params", "targets") else texts[0]


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    schema.pop("$defs", None)
    return _body({"application/json": {"schema": schema}})


def new_session_body() -> dict[str, Any]:
    body = json_body(CreateSession)
    fields = {"box": _TEXT | {"examples": ["60,80,40,48"]}, "tracker": _TEXT, "image": _FILE}
    form = {"type": "object", "properties": fields, "required": ["box"]}
    body["requestBody"]["content"]["multipart/form-data"] = {"schema": form}
    return body


def binary_body(*media_types: str) -> dict[str, Any]:
    return _body({name: {"schema": _FILE} for name in (*media_types, "application/octet-stream")})


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}
