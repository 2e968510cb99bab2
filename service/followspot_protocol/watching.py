"""The id under which a session can be watched, but not used."""

import re
from hashlib import sha1


def watch_id_of(session_id: str) -> str:
    """It cannot be turned back into the session's id. Valkey's scripts know no other hash."""
    return sha1(f"watch:{session_id}".encode()).hexdigest()


def is_watch_id(text: str) -> bool:
    """A session's own id is shorter."""
    return re.fullmatch("[0-9a-f]{40}", text) is not None
