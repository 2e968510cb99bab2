"""Which faults of a socket are worth another connection, and for how long."""

import asyncio
import logging
import random
import time

from websockets import ConnectionClosed, InvalidMessage, InvalidStatus

from followspot_client import errors
from followspot_client.refusals import error_for, error_for_response
from followspot_protocol import CloseCode, ErrorCode

logger = logging.getLogger("followspot_client")

SOCKET_FAULTS = (ConnectionClosed, InvalidStatus, InvalidMessage, OSError)

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.02, 0.5


class Retries:
    def __init__(self, server_name: str, timeout_s: float) -> None:
        self._server_name, self._timeout_s = server_name, timeout_s
        self._failing_since: float | None = None

    def succeed(self) -> None:
        self._failing_since = None

    async def pause_after(self, fault: Exception) -> None:
        """Raises if there is to be no further attempt."""
        if final := _final_error(fault):
            raise final from None
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
            logger.warning("lost the connection to %s; reconnecting", self._server_name)
        failing_s = now - self._failing_since
        if failing_s >= self._timeout_s:
            raise errors.ConnectionFailedError(
                f"{self._server_name} did not come back within {self._timeout_s:g} s "
                f"({str(fault) or 'no answer'})"
            ) from None
        pause_s = min(_FIRST_PAUSE_S + failing_s / 4, _LONGEST_PAUSE_S)
        await asyncio.sleep(pause_s * random.uniform(0.5, 1))


def close_code(fault: Exception) -> int | None:
    return fault.rcvd.code if isinstance(fault, ConnectionClosed) and fault.rcvd else None


def _final_error(fault: Exception) -> errors.FollowspotError | None:
    """None if another attempt may succeed."""
    if isinstance(fault, InvalidStatus):
        response = fault.response
        error = error_for_response(response.status_code, {}, bytes(response.body))
        return None if isinstance(error, errors.BusyError) else error
    code = close_code(fault)
    if code == CloseCode.SESSION_ENDED:
        return error_for(ErrorCode.SESSION_NOT_FOUND, "the session was deleted")
    if code == CloseCode.TOO_LARGE:
        return error_for(ErrorCode.TOO_LARGE, "a message was too large: send JPEG or PNG")
    if code == CloseCode.TAKEN_OVER:
        return errors.TakenOverError("a newer connection took the session over")
    return None
