"""Work that can pause, so that sessions share a worker's time and the server's memory."""

from collections.abc import Generator
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Keep(NamedTuple):
    """The session is about to grow to this size."""

    size_bytes: int


class Borrow(NamedTuple):
    """The work needs this much until it ends, in place of what it borrowed before."""

    size_bytes: int


Need = Keep | Borrow
Steps = Generator[Need | None, None, T]
"""Yields wherever another session may have a turn. A need that is refused is raised there."""
