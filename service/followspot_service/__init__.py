"""The tracking service: see docs/service.md."""

from followspot_service.server import Server, running_server, serve
from followspot_service.settings import ServerSettings

__all__ = ["Server", "ServerSettings", "running_server", "serve"]
