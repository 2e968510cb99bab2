"""Messages that were at a worker when it died. Clients resend them, so a fatal one would return."""

import zlib
from collections import Counter
from collections.abc import Iterable

_STRIKES = 3
"""A bystander's message is seldom in flight at that many deaths."""
_MAX_SESSIONS = 1024


class Suspects:
    def __init__(self) -> None:
        self._strikes: dict[str, Counter[int]] = {}

    def blame(self, session_id: str, messages: Iterable[bytes | memoryview]) -> None:
        """Only a message that was there at each of the session's latest deaths keeps its count."""
        before = self._strikes.pop(session_id, Counter())
        checksums = map(zlib.crc32, messages)
        self._strikes[session_id] = Counter({one: before[one] + 1 for one in checksums})
        if len(self._strikes) > _MAX_SESSIONS:
            del self._strikes[next(iter(self._strikes))]

    def is_fatal(self, session_id: str, message: bytes | memoryview) -> bool:
        strikes = self._strikes.get(session_id)
        if not strikes or max(strikes.values()) < _STRIKES:
            return False
        return strikes[zlib.crc32(message)] >= _STRIKES
