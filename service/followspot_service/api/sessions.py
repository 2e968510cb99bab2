"""The routes under /sessions."""

import asyncio
import secrets
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.requests import ClientDisconnect

from followspot_protocol import (
    AckReply,
    AddTarget,
    Change,
    Command,
    CorrectTarget,
    CreateSession,
    Detections,
    ErrorCode,
    FrameStamp,
    GetState,
    InsightReply,
    InspectTarget,
    Labelling,
    LabelTarget,
    MatchDetections,
    MatchesReply,
    NewTarget,
    Placement,
    ProtocolError,
    RemoveTarget,
    ResultReply,
    SessionList,
    SessionState,
)
from followspot_service.api import bodies
from followspot_service.api.context import ready_service, stream_url
from followspot_service.api.responses import respond
from followspot_service.api.watch import watched_session, watched_state
from followspot_service.budget import Priority
from followspot_service.ownership.calls import Call, Outcome
from followspot_service.service import Service

router = APIRouter(prefix="/sessions", tags=["sessions"])

_OCTETS = "application/octet-stream"


@router.post(
    "", status_code=201, response_model=SessionState, openapi_extra=bodies.new_session_body()
)
async def create_session(request: Request) -> Response:
    """Start on the object in `box`. Then send frames to `stream_url`, or to `frames` below."""
    return await _create(request, await bodies.read_new_session(request))


@router.post(
    "/import", status_code=201, response_model=SessionState, openapi_extra=bodies.binary_body()
)
async def import_session(request: Request) -> Response:
    """Continue an exported session, under a new id."""
    return await _create(request, await request.body())


@router.get("")
async def list_sessions(request: Request) -> SessionList:
    """Every session's id. An id grants access, so only a key holder may ask."""
    service: Service = request.app.state.service
    if not service.settings.api_keys:
        message = "only a key holder may list sessions, and this server has no keys"
        raise ProtocolError(ErrorCode.FORBIDDEN, message)
    return SessionList(sessions=await service.replica.store.session_ids())


@router.get("/{session_id}", response_model=SessionState)
async def get_session(request: Request, session_id: str) -> Response:
    """The session's targets, and the number of its next frame."""
    return await _command(request, session_id, GetState())


@router.get("/{session_id}/watch", response_model=SessionState)
async def get_watched_session(request: Request, session_id: str) -> Response:
    """The state as a watcher gets it, by the session's id or its watch id.

    A WebSocket at this address gets each result and each change.
    """
    state = await watched_state(request, await watched_session(request))
    return respond(request.scope, Outcome(state.model_dump_json().encode()))


@router.delete("/{session_id}", status_code=204)
async def delete_session(request: Request, session_id: str) -> Response:
    """End the session, and close its stream."""
    # It undoes nothing by coming late, so it is made for a caller who has left too.
    outcome = await (await ready_service(request)).replica.perform(Call("delete", session_id))
    return respond(request.scope, outcome, status=204)


@router.get(
    "/{session_id}/export", response_class=Response, responses={200: {"content": {_OCTETS: {}}}}
)
async def export_session(request: Request, session_id: str) -> Response:
    """The session as bytes that `import` takes, on this server or another."""
    response = await _perform(request, Call("export", session_id), media_type=_OCTETS)
    # Held for as long as the caller takes to read it.
    await request.app.state.service.budget.admit(
        request.state.loan, len(response.body), Priority.RESUMING
    )
    return response


@router.post(
    "/{session_id}/frames",
    response_model=ResultReply,
    openapi_extra=bodies.frame_body(),
)
async def track_frame(
    request: Request, session_id: str, stamp: Annotated[FrameStamp, Query()]
) -> Response:
    """Track one frame: an image file, or the frame header and a payload."""
    message = await bodies.read_frame(request, stamp)
    return await _perform(request, Call("frame", session_id, body=message))


@router.post(
    "/{session_id}/detections",
    response_model=MatchesReply,
    openapi_extra=bodies.json_body(Detections),
)
async def match_detections(request: Request, session_id: str) -> Response:
    """Begin, correct and end targets by what a detector found on a recent frame."""
    fields = dict(await bodies.read_json(request, Detections))
    return await _change(request, session_id, MatchDetections(**fields))


@router.post(
    "/{session_id}/targets",
    status_code=201,
    response_model=AckReply,
    openapi_extra=bodies.json_body(NewTarget),
)
async def add_target(request: Request, session_id: str) -> Response:
    """Follow one more object, from the next frame or from a recent one."""
    fields = dict(await bodies.read_json(request, NewTarget))
    return await _change(request, session_id, AddTarget(**fields), status=201)


@router.put(
    "/{session_id}/targets/{target}/box",
    response_model=AckReply,
    openapi_extra=bodies.json_body(Placement),
)
async def correct_target(request: Request, session_id: str, target: int) -> Response:
    """Start the target afresh from a box on a recent frame, and catch up."""
    fields = dict(await bodies.read_json(request, Placement))
    return await _change(request, session_id, CorrectTarget(target=target, **fields))


@router.put(
    "/{session_id}/targets/{target}/label",
    response_model=AckReply,
    openapi_extra=bodies.json_body(Labelling),
)
async def label_target(request: Request, session_id: str, target: int) -> Response:
    """Set the text that results carry for the target; null takes it off."""
    fields = dict(await bodies.read_json(request, Labelling))
    return await _change(request, session_id, LabelTarget(target=target, **fields))


@router.delete("/{session_id}/targets/{target}", response_model=AckReply)
async def remove_target(request: Request, session_id: str, target: int) -> Response:
    """Stop following the target. Its id is not used again."""
    return await _change(request, session_id, RemoveTarget(target=target))


@router.get("/{session_id}/targets/{target}/insight", response_model=InsightReply)
async def inspect_target(request: Request, session_id: str, target: int) -> Response:
    """What the tracker remembers of the target, and which parts of it are trusted."""
    return await _command(request, session_id, InspectTarget(target=target))


async def _create(request: Request, source: CreateSession | bytes) -> Response:
    session_id = await (await ready_service(request)).replica.create(source)
    response = await _command(request, session_id, GetState(), status=201)
    response.headers["Location"] = f"/sessions/{session_id}"
    return response


async def _change(request: Request, session_id: str, change: Change, status: int = 200) -> Response:
    """With an id, a change is made once even if its owner dies and it is passed on again."""
    change = change.model_copy(update={"request_id": change.request_id or secrets.token_hex(8)})
    return await _command(request, session_id, change, status)


async def _command(
    request: Request, session_id: str, command: Command, status: int = 200
) -> Response:
    body = command.model_dump_json().encode()
    call = Call("command", session_id, stream_url(request, session_id), body)
    return await _perform(request, call, status=status)


async def _perform(request: Request, call: Call, **success: Any) -> Response:
    leaving = asyncio.create_task(_until_caller_leaves(request))

    def check_caller() -> None:
        if leaving.done():
            raise ClientDisconnect

    try:
        outcome = await (await ready_service(request)).replica.perform(call, check_caller)
    finally:
        leaving.cancel()
    return respond(request.scope, outcome, **success)


async def _until_caller_leaves(request: Request) -> None:
    with suppress(ProtocolError):  # from a body that the call has no use for
        while (await request.receive())["type"] != "http.disconnect":
            pass
