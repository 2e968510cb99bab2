"""Everything that whoever runs the server can set."""

import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from followspot import TRACKERS
from followspot.registry import MULTI
from followspot_protocol import Limits
from followspot_protocol.requests import MAX_TARGETS
from followspot_service.capacity import usable_memory_bytes

MIB = 2**20

_STORE_SCHEMES = ("redis", "rediss", "valkey", "valkeys", "unix")


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


_PRELOADS = (*TRACKERS, MULTI)

Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]


class ServerSettings(BaseSettings):
    """Arguments override `FOLLOWSPOT_*` variables. docs/service.md explains each field."""

    model_config = SettingsConfigDict(
        env_prefix="FOLLOWSPOT_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    store: str = Field("memory", repr=False)
    weights: Path | None = None
    preload: Names = list(_PRELOADS)
    workers: int | None = Field(None, ge=1, le=1024)

    # Whoever sets the clients' variable, which is spelt as the flag is, expects a guarded server.
    api_keys: Names = Field(
        default_factory=lambda: os.environ.get("FOLLOWSPOT_API_KEY", "").split(), repr=False
    )
    watch_keys: Names = Field([], repr=False)
    allow_anonymous: bool = False
    allowed_hosts: Names = []
    allowed_origins: Names = []
    trusted_proxies: Names = ["127.0.0.1"]

    max_memory_bytes: int = Field(default_factory=lambda: usable_memory_bytes() * 3 // 4, ge=1)
    max_sessions: int = Field(2000, ge=1)
    max_targets: int = Field(64, ge=1, le=MAX_TARGETS)
    max_message_bytes: int = Field(64 * MIB, ge=1024)
    max_pixels: int = Field(36_000_000, ge=1)
    max_video_bytes: int = Field(8192 * MIB, ge=0)
    max_wait_ms: float = Field(25, gt=0)
    history_bytes: int = Field(128 * MIB, ge=0)
    total_history_bytes: int = Field(512 * MIB, ge=0)
    stall_timeout_s: float = Field(10, gt=0, le=3600)
    idle_timeout_s: float = Field(300, gt=0, le=30 * 86400)

    lease_s: float = Field(3, gt=0, le=3600)
    checkpoint_interval_s: float = Field(2, gt=0)
    checkpoint_frames: int = Field(128, ge=1, le=128)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] | None = None

    @property
    def limits(self) -> Limits:
        return Limits.model_validate(self, from_attributes=True)

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, port: object) -> object:
        """Kubernetes gives a Service named followspot this variable, as tcp://ADDRESS:PORT."""
        is_link = isinstance(port, str) and port.startswith("tcp://")
        return cls.model_fields["port"].default if is_link else port

    @field_validator("store")
    @classmethod
    def _known_store(cls, url: str) -> str:
        with suppress(ValueError):  # whose text may hold the password
            parts = urlsplit(url)
            if url == "memory" or (parts.scheme in _STORE_SCHEMES and parts.port != 0):
                return url
        raise ValueError("give 'memory', or an address such as redis://HOST:PORT")

    @field_validator("preload")
    @classmethod
    def _known_trackers(cls, names: list[str]) -> list[str]:
        if not set(names) <= set(_PRELOADS):
            raise ValueError(f"choose from {', '.join(_PRELOADS)}")
        return names

    @field_validator("api_keys", "watch_keys")
    @classmethod
    def _usable_keys(cls, keys: list[str]) -> list[str]:
        if not all(key and key.isascii() and key.isprintable() and " " not in key for key in keys):
            raise ValueError("a key is printable ASCII without spaces, and not empty")
        return keys

    @model_validator(mode="after")
    def _not_exposed_by_accident(self) -> Self:
        if self.watch_keys and not self.api_keys:
            raise ValueError("watch keys guard nothing without --api-key or FOLLOWSPOT_API_KEYS")
        if not (self.api_keys or self.allow_anonymous or _is_loopback(self.host)):
            raise ValueError(
                f"serving on {self.host} would let anyone on the network in: set a key with "
                "--api-key or FOLLOWSPOT_API_KEYS, or pass --allow-anonymous "
                "(FOLLOWSPOT_ALLOW_ANONYMOUS=true)"
            )
        return self


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
