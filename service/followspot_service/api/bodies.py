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
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await read_json(request, CreateSession)
    try:
        limit = request.app.state.service.settings.max_message_bytes
        async with request.form(max_files=8, max_fields=16, max_part_size=limit) as form:
            fields = {name: await _form_value(name, value) for name, value in form.items()}
        return CreateSession.model_validate(fields)
    except ValidationError as error:
        raise refusal_of(error.errors()) from None
    except ProtocolError:
        raise
    except ValueError as error:
        raise ProtocolError(ErrorCode.BAD_REQUEST, f"the form is malformed: {error}") from None


async def _form_value(name: str, value: UploadFile | str) -> object:
    if name == "image" and isinstance(value, UploadFile):
        return await value.read()
    text = (await value.read()).decode() if isinstance(value, UploadFile) else value
    if name == "box":
        return text.strip("[]() ").replace(",", " ").split()
    return from_json(text) if name in ("params", "targets") else text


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
