"""Checks that come before any route: Host, Origin and the key."""

import re
import secrets
from base64 import urlsafe_b64encode
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from followspot_protocol import ErrorCode, ProtocolError
from followspot_service.api.responses import respond
from followspot_service.ownership.calls import Outcome
from followspot_service.refusals import refuse
from followspot_service.settings import ServerSettings

_PROBES = ("/healthz", "/readyz", "/vacancy")
_PUBLIC = ("/", "/docs", "/openapi.json", "/favicon.ico")
_WATCHING = re.compile("/sessions/[^/]+/watch|/exports")


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._origins = allowed_origins(settings)
        self._credentials = _credentials(settings.api_keys)
        self._watch_credentials = _credentials(settings.api_keys + settings.watch_keys)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        try:
            self._check(scope)
        except ProtocolError as error:
            return await respond(scope, Outcome.of(refuse(error)))(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not self._serves(host):
            message = "this server does not answer to that host name: see --allow-host"
            raise ProtocolError(ErrorCode.FORBIDDEN, message)
        same_origin = origin in (f"http://{host}", f"https://{host}")
        if origin and not (same_origin or self._origins & {origin, "*"}):
            message = "pages from that origin may not use this server: see --allow-origin"
            raise ProtocolError(ErrorCode.FORBIDDEN, message)
        public = scope["path"] in _PUBLIC or scope["path"].startswith("/static/")
        if self._credentials and not public and not self._has_key(scope, headers):
            message = "this server needs a valid key, as 'Authorization: Bearer KEY'"
            raise ProtocolError(ErrorCode.UNAUTHORIZED, message)

    def _serves(self, host: str) -> bool:
        """A foreign page can point its own name at this server, but not an address or localhost."""
        if "*" in self._hosts or (self._credentials and not self._hosts):
            return True
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name == "localhost" or name in self._hosts or bool(ip_address(name))
        except ValueError:
            return False

    def _has_key(self, scope: Scope, headers: Headers) -> bool:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        offered = [bearer.strip()] * (scheme.lower() == "bearer") + scope.get("subprotocols", [])
        is_watching = _WATCHING.fullmatch(scope["path"])
        return any(
            secrets.compare_digest(offer.encode(errors="replace"), credential)
            for offer in offered
            for credential in (self._watch_credentials if is_watching else self._credentials)
        )


def _credentials(keys: list[str]) -> list[bytes]:
    """Each key as a header has it, and as a subprotocol does."""
    plain = [key.encode() for key in keys]
    return plain + [b"key." + urlsafe_b64encode(key).rstrip(b"=") for key in plain]


def allowed_origins(settings: ServerSettings) -> set[str]:
    return {origin.lower().rstrip("/") for origin in settings.allowed_origins}
