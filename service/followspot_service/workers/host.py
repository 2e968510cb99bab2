"""In a worker: its sessions, and what each order does to them."""

import inspect
import json
import os
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import cv2
from threadpoolctl import threadpool_limits

import followspot
from followspot_protocol import (
    ErrorCode,
    GetState,
    InspectTarget,
    ProtocolError,
    TrackerInfo,
    TrackerList,
    parse_command,
)
from followspot_service.refusals import Answer, refuse
from followspot_service.sessions import archive
from followspot_service.sessions.changes import apply_change, find_target, open_session
from followspot_service.sessions.reports import Summary, Tally
from followspot_service.sessions.session import Session, Surroundings
from followspot_service.sessions.steps import Steps
from followspot_service.workers import messages

if TYPE_CHECKING:
    from followspot_service.recordings.workspace import Workspace


class Host:
    def __init__(self, around: Surroundings, preload: list[str]) -> None:
        self._around, self._preload = around, preload
        self._sessions: dict[int, Session] = {}
        self._changed: dict[int, Session] = {}
        self._workspaces: dict[int, Workspace] = {}

    def perform(self, key: int, order: messages.Order) -> Steps[Any]:
        sessions, around = self._sessions, self._around
        match order:
            case messages.TakeFrames():
                return (yield from _take_frames(sessions[key], order))
            case messages.RunCommand():
                return (yield from self._run_command(key, order))
            case messages.Settle(keep_change):
                changed = self._changed.pop(key)
                sessions[key] = changed if keep_change else sessions[key]
            case messages.Save(stored):
                return (yield from archive.save(self._changed.get(key, sessions[key]), stored))
            case messages.Export():
                return (yield from archive.export(sessions[key]))
            case messages.Extract():
                session = sessions[key]
                saved, _ = yield from archive.save(session, {})
                return messages.Load(saved, history=session.history)
            case messages.Open(request, image, history_bytes):
                sessions[key] = yield from open_session(request, image, history_bytes, around)
            case messages.Import(export):
                sessions[key] = yield from archive.load_export(export, around)
            case messages.Load(saved, numbered_until, orphaned, history):
                sessions[key] = session = yield from archive.load(saved, around)
                session.resume(numbered_until, orphaned=orphaned)
                session.history = history or session.history
                revisions = archive.revisions_of(session)
                return {name: revisions[name] for name in saved.parts if name in revisions}
            case messages.Trim(history_bytes):
                sessions[key].history.limit(history_bytes)
            case messages.OpenWorkspace(file_bytes, kept_frames_bytes):
                # Most workers never need it, nor the memory that its imports take.
                from followspot_service.recordings import workspace

                self._workspaces[key] = workspace.Workspace(around, file_bytes, kept_frames_bytes)
            case messages.UseWorkspace(message, is_text):
                return (yield from self._workspaces[key].answer(message, is_text))
            case messages.Drop():
                if key in self._workspaces:
                    self._workspaces.pop(key).close()
                sessions.pop(key, None)
                self._changed.pop(key, None)
            case messages.WarmUp():
                return self._warm_up()
            case messages.ListTrackers():
                return self._list_trackers()
        return None

    def summary(self, key: int) -> Summary:
        if key in self._workspaces:
            return Summary(size_bytes=self._workspaces[key].size_bytes)
        session = self._changed.get(key) or self._sessions.get(key)
        return session.summary() if session else Summary()

    def take_tally(self) -> Tally:
        tally, self._around.tally = self._around.tally, Tally.empty()
        return tally

    def _run_command(
        self, key: int, order: messages.RunCommand
    ) -> Steps[tuple[Answer, str | None, bool]]:
        session, text, request_id = self._sessions[key], bytes(order.text), None
        session.stored_frame = order.stored_frame
        try:
            command = parse_command(text)
            request_id = command.request_id
            if order.fatal:
                raise ProtocolError(ErrorCode.BAD_REQUEST, "this command crashes the server")
            if isinstance(command, GetState | InspectTarget):
                reply = (
                    session.state(order.session_id, order.stream_url, order.connected)
                    if isinstance(command, GetState)
                    else session.insight(find_target(session, command.target))
                )
                answer = reply.model_copy(update={"request_id": request_id}).model_dump_json()
            elif request_id in session.acks:
                answer = session.acks[request_id]
            else:
                self._changed[key], answer = yield from apply_change(session, command)
        except Exception as error:
            return refuse(error, request_id=request_id or _request_id_in(text)), None, False
        return Answer(answer), request_id, key in self._changed

    def _warm_up(self) -> int | Exception:
        weights = self._around.weights
        names = [followspot.DEFAULT_TRACKER] * bool(weights) + self._preload
        try:
            for name in dict.fromkeys(names):
                followspot.warm_up(name, weights=weights)
            import_module("followspot_service.decoding.huffman")
        except (OSError, ValueError) as error:
            return error
        # Sessions are the unit of parallel work: threads inside a library would only compete.
        cv2.setNumThreads(0)
        threadpool_limits(1)
        return os.getpid()

    def _list_trackers(self) -> TrackerList:
        weights = self._around.weights
        trackers = [followspot.create(name, weights=weights) for name in followspot.TRACKERS]
        return TrackerList(
            default=followspot.DEFAULT_TRACKER,
            trackers=[
                TrackerInfo(
                    name=tracker.name,
                    description=(inspect.getdoc(tracker) or "").partition("\n")[0],
                    settings_schema=tracker.settings_type.model_json_schema(),
                    weights_sha256=tracker.weights_sha256,
                )
                for tracker in trackers
            ],
            limits=self._around.limits,
        )


def _take_frames(session: Session, order: messages.TakeFrames) -> Steps[list[tuple[Any, ...]]]:
    session.stored_frame = order.stored_frame
    session.history.limit(order.history_bytes)
    # Read only now, so that the newest frame is chosen after any wait for the worker.
    arrivals, answers = list(order.arrivals), []
    for position, arrival in enumerate(arrivals, 1):
        if arrival:
            stale = position < len(arrivals)
            message, arrived_at, dropped, fatal = arrival
            steps = session.take_frame(
                message, arrived_at, stale=stale, dropped=dropped, fatal=fatal
            )
            answers.append(tuple((yield from steps)))
    return answers


def _request_id_in(text: bytes) -> str | None:
    """The id of a command that may be malformed otherwise."""
    with suppress(ValueError, AttributeError, RecursionError):
        request_id = json.loads(text).get("request_id") if len(text) < 2**20 else None
        return request_id[:64].encode().decode() if isinstance(request_id, str) else None
    return None
