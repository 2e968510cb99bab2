"""The tracking service: see docs/service.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from followspot_service.server import Server, running_server, serve
    from followspot_service.settings import ServerSettings

__all__ = ["Server", "ServerSettings", "running_server", "serve"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that importing one light module does not bring in FastAPI."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "settings" if name == "ServerSettings" else "server"
    return getattr(import_module(f"{__name__}.{module}"), name)
