"""Worker processes, which hold the sessions, and the front process's side of them."""

from followspot_service.capacity import usable_cores

__all__ = ["usable_cores"]
