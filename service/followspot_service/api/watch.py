"""One watcher's WebSocket, on any replica."""

import asyncio
from contextlib import suppress

from starlette.requests import HTTPConnection
from starlette.types import Receive, Send

from followspot_protocol import ErrorCode, GetState, ProtocolError, SessionState, SkippedReply
from followspot_protocol.watching import is_watch_id
from followspot_service.api.context import ready_service, stream_url
from followspot_service.api.stream import close_socket
from followspot_service.budget import Loan, Priority
from followspot_service.ownership.calls import Call
from followspot_service.refusals import close_code_for, refuse
from followspot_service.watching.audiences import Audience
from followspot_service.watching.events import Event, Kind

SOCKET_BYTES = 2**17
"""What a watcher's socket may hold besides one picture."""

_LATE_S, _LATE_EVENTS = 1.0, 30
"""A watcher that is behind by both skips ahead."""


async def watched_session(connection: HTTPConnection) -> str:
    """The path may have a session's id or its watch id."""
    name: str = connection.path_params["session_id"]
    store = (await ready_service(connection)).replica.store
    return await store.watched_session(name) if is_watch_id(name) else name


async def watched_state(connection: HTTPConnection, session_id: str) -> SessionState:
    """Without anything that gives control of the session."""
    url, command = stream_url(connection, session_id), GetState().model_dump_json().encode()
    replica = (await ready_service(connection)).replica
    body, code = await replica.perform(Call("command", session_id, url, command))
    if code:
        raise ProtocolError(code, "the session's replica cannot give its state")
    state = SessionState.model_validate_json(bytes(body))
    return state.model_copy(update={"id": state.watch_id, "stream_url": ""})


class Watcher:
    """Gets all that joins the audience's feed after it is made."""

    def __init__(
        self,
        connection: HTTPConnection,
        session_id: str,
        audience: Audience,
        loan: Loan,
        send: Send,
    ) -> None:
        self._connection, self._session_id = connection, session_id
        self._audience, self._feed, self._loan, self._send = audience, audience.feed, loan, send
        self._position, self._lead_in = audience.feed.end, audience.feed.lead_in()
        self._frame, self._video_frame = -1, -2

    async def run(self, state: SessionState, receive: Receive, stall_timeout_s: float) -> None:
        self._frame = state.next_frame - 1
        following = self._audience.following
        telling = asyncio.create_task(self._tell_all(state))
        listening = asyncio.create_task(self._listen(receive))
        try:
            await asyncio.wait([telling, listening, following], return_when=asyncio.FIRST_COMPLETED)
            if listening.done():
                return
            with suppress(TimeoutError):  # the last results come before the end
                await asyncio.wait_for(telling, stall_timeout_s)
            code = await asyncio.shield(following)
        except OSError:
            return
        except Exception as error:
            code = close_code_for(error)
        finally:
            telling.cancel()
            listening.cancel()
            await asyncio.gather(telling, listening, return_exceptions=True)
        await close_socket(self._send, code)

    async def _listen(self, receive: Receive) -> None:
        while (await receive())["type"] == "websocket.receive":
            refusal = ProtocolError(ErrorCode.FORBIDDEN, "a watcher's socket takes no messages")
            await self._send_text(refuse(refusal).text)

    async def _tell_all(self, state: SessionState) -> None:
        feed = self._feed
        await self._send_text(state.model_dump_json())
        while self._lead_in:
            await self._show(self._lead_in.pop(0))
        while True:
            await feed.wait(self._position)
            if self._position == feed.end:
                return
            events = []
            if self._is_late():
                self._position = self._newest_result()
                events.append(feed.break_before(self._position))
            events.append(feed.at(self._position))
            self._position += 1
            for event in events:
                await self._tell(event)

    def _is_late(self) -> bool:
        feed, position = self._feed, self._position
        return position < feed.start(self._audience.pictures) or (
            feed.end - position > _LATE_EVENTS and feed.age_s(position) > _LATE_S
        )

    def _newest_result(self) -> int:
        feed = self._feed
        recent = range(max(feed.start(self._audience.pictures), feed.end - _LATE_EVENTS), feed.end)
        results = (at for at in recent if feed.at(at).text and feed.at(at).kind < Kind.CHANGE)
        return max(results, default=feed.end - 1)

    async def _tell(self, event: Event) -> None:
        if event.kind is Kind.CHANGE:
            return await self._send_text(event.text)
        if event.kind is Kind.BREAK:
            if event.frame > self._frame:
                self._frame = event.frame
                skipped = SkippedReply(frame=event.frame)
                await self._send_text(skipped.model_dump_json(exclude_none=True))
            with suppress(ProtocolError):  # if the session has gone, the feed ends too
                state = await watched_state(self._connection, self._session_id)
                await self._send_text(state.model_dump_json())
            return None
        # After a failover the sender repeats frames that this watcher has had.
        is_new = event.frame > self._frame or not event.numbered
        if is_new or event.kind is not Kind.FRAME:
            await self._show(event)
        if is_new and event.text:
            await self._send_text(event.text)
        self._frame = max(self._frame, event.frame)
        return None

    async def _show(self, event: Event) -> None:
        """Of a video, only what a decoder can use: after a gap, nothing until a key frame."""
        if event.kind is Kind.DELTA and event.frame != self._video_frame + 1:
            return
        if event.kind is Kind.KEY and event.numbered and event.frame <= self._video_frame:
            return
        if event.picture and self._loan.try_set(SOCKET_BYTES + len(event.picture), Priority.NEW):
            self._video_frame = event.frame
            await self._send({"type": "websocket.send", "bytes": event.picture})

    async def _send_text(self, text: str) -> None:
        await self._send({"type": "websocket.send", "text": text})
