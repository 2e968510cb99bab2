"""HTTP bodies on their way in and out: their size, their memory, and how long they may stall."""

import asyncio

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from followspot_protocol import ErrorCode, ProtocolError
from followspot_service.budget import Budget, Loan, message_claim
from followspot_service.settings import ServerSettings

PROGRESS_BYTES = 2**16
"""A body or a message has stalled if less than this moves in the stall time-out."""

_IMPORT_PATH = "/sessions/import"


class Intake:
    """The request's loan is in `request.state.loan`, and lasts until its answer is sent."""

    def __init__(self, app: ASGIApp, settings: ServerSettings, budget: Budget) -> None:
        self._app, self._settings, self._budget = app, settings, budget

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        with self._budget.loan() as loan:
            scope.setdefault("state", {})["loan"] = loan
            return await self._app(scope, self._metered(scope, receive, loan), self._paced(send))

    def _metered(self, scope: Scope, receive: Receive, loan: Loan) -> Receive:
        """A declared length is refused before any of it is read; a chunked body, as it comes."""
        length = Headers(scope=scope).get("content-length", "")
        declared = int(length) if length.isdecimal() else 0
        # Whatever exports must import, so there only the budget sets a limit.
        limit = None if scope["path"] == _IMPORT_PATH else self._settings.max_message_bytes
        size = next_mark = 0
        deadline, complete = 0.0, False

        async def make_room() -> None:
            if limit is not None and max(declared, size) > limit:
                raise ProtocolError(ErrorCode.TOO_LARGE, f"a request is limited to {limit:,} bytes")
            await self._budget.admit(loan, *message_claim(max(declared, size)))

        async def metered() -> Message:
            nonlocal size, next_mark, deadline, complete
            if complete:  # a response is listening for the caller to leave
                return await receive()
            await make_room()
            if size >= next_mark:
                next_mark = size + PROGRESS_BYTES
                deadline = asyncio.get_running_loop().time() + self._settings.stall_timeout_s
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise ProtocolError(ErrorCode.STALLED, "the request's body stalled") from None
            size, complete = size + len(message.get("body", b"")), not message.get("more_body")
            await make_room()
            return message

        return metered

    def _paced(self, send: Send) -> Send:
        """A large answer goes out in pieces, so that a caller who stops reading frees it."""

        async def paced(message: Message) -> None:
            body = message.get("body", b"")
            if len(body) <= 16 * PROGRESS_BYTES:
                return await send(message)
            for start in range(0, len(body), PROGRESS_BYTES):
                piece, more = (
                    body[start : start + PROGRESS_BYTES],
                    start + PROGRESS_BYTES < len(body),
                )
                try:
                    async with asyncio.timeout(self._settings.stall_timeout_s):
                        await send({**message, "body": bytes(piece), "more_body": more})
                except TimeoutError:
                    break  # the server closes a connection whose answer is unfinished
            return None

        return paced
