"""One WebSocket with a workspace of its own at a worker, which lasts as long as the socket."""

import asyncio
from contextlib import ExitStack, closing, suppress

from starlette.types import Receive, Send

from followspot_protocol import CloseCode, ErrorCode, ProtocolError
from followspot_protocol.recordings import OpenRecording, ReceivedReply, parse_recording_request
from followspot_service.api.stream import close_socket
from followspot_service.refusals import refuse
from followspot_service.service import Service
from followspot_service.workers.messages import OpenWorkspace, UseWorkspace
from followspot_service.workers.process import WorkerLost
from followspot_service.workers.remote import RemoteSession

_WORKER_DIED = 1011
_MAX_OPENING_BYTES = 1024
_KEPT_FRAMES_SHARE, _MAX_KEPT_FRAMES_BYTES = 1 / 16, 512 * 2**20
"""Of the budget, for one video's decoded frames."""


class RecordingSocket:
    """Without `takes_video`, it only writes exports."""

    def __init__(self, service: Service, takes_video: bool, receive: Receive, send: Send) -> None:
        self._service, self._takes_video = service, takes_video
        self._receive, self._send = receive, send
        self._remote: RemoteSession | None = None
        self._awaited_bytes = 0
        self._held = ExitStack()

    async def run(self) -> None:
        answering = asyncio.create_task(self._answer_each())
        stopping = asyncio.create_task(self._service.stopping.wait())
        with self._held:
            try:
                await asyncio.wait([answering, stopping], return_when=asyncio.FIRST_COMPLETED)
                code = answering.result() if answering.done() else CloseCode.RECONNECT
            finally:
                answering.cancel()
                stopping.cancel()
                await asyncio.wait([answering])
        await close_socket(self._send, code)

    async def _answer_each(self) -> int:
        """Gives the code to close with."""
        settings = self._service.settings
        with suppress(TimeoutError):
            while True:
                # A file that never comes must not keep its room. Pings find a caller who has gone.
                has_video = self._takes_video and self._remote and not self._awaited_bytes
                async with asyncio.timeout(None if has_video else settings.idle_timeout_s):
                    event = await self._receive()
                if event["type"] != "websocket.receive":
                    break
                try:
                    reply = await self._answer(event.get("text", event.get("bytes")))
                except WorkerLost:
                    return _WORKER_DIED
                except Exception as error:
                    reply, code = refuse(error)
                    self._service.metrics.errors[code or ErrorCode.INTERNAL] += 1
                await self._reply(reply)
        return CloseCode.RECONNECT

    async def _answer(self, message: bytes | str) -> str | memoryview:
        if not self._remote and self._takes_video:
            size_bytes = _announced_size(message)
            self._remote, self._awaited_bytes = await self._open(size_bytes), size_bytes
            return ReceivedReply(size_bytes=0).model_dump_json()
        self._remote = self._remote or await self._open(None)
        data = message.encode() if isinstance(message, str) else message
        reply = await self._remote.call(UseWorkspace(memoryview(data), isinstance(message, str)))
        self._awaited_bytes -= 0 if isinstance(message, str) else len(data)
        return reply

    async def _open(self, file_bytes: int | None) -> RemoteSession:
        service = self._service
        kept_bytes = min(_KEPT_FRAMES_SHARE * service.budget.limit_bytes, _MAX_KEPT_FRAMES_BYTES)
        with ExitStack() as held:
            held.enter_context(service.disk.reserved(file_bytes or 0))
            remote = held.enter_context(closing(await service.pool.new_session()))
            await remote.call(OpenWorkspace(file_bytes, int(kept_bytes)))
            self._held.push(held.pop_all())
        return remote

    async def _reply(self, reply: str | memoryview) -> None:
        """The reply counts against the budget for as long as the caller takes to read it."""
        content = {"text": reply} if isinstance(reply, str) else {"bytes": reply}
        with self._service.budget.loan() as loan:
            loan.set(2 * len(reply))
            await self._send({"type": "websocket.send", **content})


def _announced_size(message: bytes | str) -> int:
    is_short_text = isinstance(message, str) and len(message) <= _MAX_OPENING_BYTES
    if is_short_text and isinstance(request := parse_recording_request(message), OpenRecording):
        return request.size_bytes
    raise ProtocolError(ErrorCode.BAD_REQUEST, "the first message is 'open', with 'size_bytes'")
