"""How much each session may keep of its recent frames."""

from collections.abc import Hashable

from followspot_service.budget import Budget


class Histories:
    def __init__(self, budget: Budget, session_bytes: int) -> None:
        self.total_bytes = 0
        self._budget, self._session_bytes = budget, session_bytes
        self._sizes: dict[Hashable, int] = {}

    def allowance(self, session: Hashable | None = None) -> int:
        """An even share, as far as the others have made room for it. None is a new session."""
        room, own = self._budget.history_bytes, self._sizes.get(session, 0)
        even_share = room // (len(self._sizes) + (session not in self._sizes))
        return min(self._session_bytes, even_share, own + max(room - self.total_bytes, 0))

    def note(self, session: Hashable, size_bytes: int | None) -> None:
        """A session that has noted a size counts as wanting a share, until it notes None."""
        self.total_bytes += (size_bytes or 0) - self._sizes.pop(session, 0)
        if size_bytes is not None:
            self._sizes[session] = size_bytes
