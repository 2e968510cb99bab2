"""A server's HTTP calls."""

import asyncio
import logging
import os
import ssl
import time
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx

from followspot_client.errors import ConnectionFailedError
from followspot_client.refusals import error_for_response
from followspot_client.sources.address import public_name
from followspot_protocol import ErrorCode

logger = logging.getLogger("followspot_client")

STARTUP_PATIENCE_S = 180.0  # a new server compiles its kernels first

_CONNECT_TIMEOUT_S = 5.0


@cache
def _trusted_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Endpoint:
    def __init__(self, url: str, api_key: str | None) -> None:
        api_key = api_key or os.environ.get("FOLLOWSPOT_API_KEY")
        scheme, _, rest = (url if "://" in url else f"http://{url}").partition("://")
        if scheme.lower() not in ("http", "https", "ws", "wss"):
            raise ValueError("a server's address looks like http://127.0.0.1:8000")
        if api_key and not (api_key.isascii() and api_key.strip().isprintable()):
            raise ValueError("an API key is printable ASCII")
        secure = scheme.lower() in ("https", "wss")
        self.tls = _trusted_certificates() if secure else None
        self._rest = "s" * secure + "://" + rest.rstrip("/")
        self.name = public_name(f"http{self._rest}")
        self.page_url = self.name + urlsplit(f"http{self._rest}").path + "/"
        self.headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}

    def socket_url(self, path: str) -> str:
        """From the caller's address, which also holds behind a proxy that adds a path."""
        return f"ws{self._rest}{path}"

    async def call(self, method: str, path: str, patience_s: float, **request: Any) -> bytes:
        """The answer's body. A server that is still starting is waited for."""
        deadline = time.monotonic() + patience_s
        announced = False
        while not (response := await self._request(method, path, patience_s, request)).is_success:
            error = error_for_response(response.status_code, response.headers, response.content)
            if error.code != ErrorCode.NOT_READY or time.monotonic() > deadline:
                raise error
            if not announced:
                logger.warning("waiting for %s: %s", self.name, error)
                announced = True
            await asyncio.sleep(0.25)
        return response.content

    async def _request(
        self, method: str, path: str, timeout_s: float, request: dict[str, Any]
    ) -> httpx.Response:
        timeout = httpx.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_TIMEOUT_S))
        try:
            async with httpx.AsyncClient(
                headers=self.headers, timeout=timeout, verify=_trusted_certificates()
            ) as http:
                return await http.request(method, f"http{self._rest}{path}", **request)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise ConnectionFailedError(
                f"cannot reach {self.name} ({str(error) or 'no answer in time'}): "
                "check the address, or start a server with `followspot serve`"
            ) from None
