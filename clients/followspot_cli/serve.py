"""`followspot serve`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from followspot_cli.console import CommandError


def _option(meaning: str, *names: str, metavar: str | None = None) -> Any:
    """Defaults live in `ServerSettings`, so a flag that is left out lets its variable through."""
    return typer.Option(*names, help=meaning, metavar=metavar, show_default=False)


def serve(
    host: Annotated[str | None, _option("Address to listen on; 127.0.0.1 by default.")] = None,
    port: Annotated[int | None, _option("8000 by default; 0 picks a free one.")] = None,
    store: Annotated[
        str | None, _option("Where sessions live: memory (the default), or redis://HOST:PORT.")
    ] = None,
    weights: Annotated[Path | None, _option("Folder with NanoTrack's model, for fused.")] = None,
    workers: Annotated[int | None, _option("Tracking processes; one a core by default.")] = None,
    log_level: Annotated[str | None, _option("debug, info, warning or error.")] = None,
    log_format: Annotated[str | None, _option("json, or text (the default on a terminal).")] = None,
    api_keys: Annotated[
        list[str] | None, _option("Require this key; repeatable.", "--api-key", metavar="KEY")
    ] = None,
    watch_keys: Annotated[
        list[str] | None, _option("A key that only watches.", "--watch-key", metavar="KEY")
    ] = None,
    allow_anonymous: Annotated[
        bool | None, _option("Serve beyond loopback without a key.", "--allow-anonymous")
    ] = None,
    allowed_hosts: Annotated[
        list[str] | None,
        _option("A host name that this server answers to.", "--allow-host", metavar="NAME"),
    ] = None,
    allowed_origins: Annotated[
        list[str] | None,
        _option("Another origin whose pages may call it.", "--allow-origin", metavar="URL"),
    ] = None,
    trusted_proxies: Annotated[
        str | None, _option("Addresses whose X-Forwarded-Proto is believed.")
    ] = None,
    max_memory_bytes: Annotated[
        int | None, _option("For all its processes; three quarters of the machine's by default.")
    ] = None,
    max_sessions: Annotated[int | None, _option("Sessions at once.")] = None,
    max_targets: Annotated[int | None, _option("Targets in a session.")] = None,
    max_message_bytes: Annotated[int | None, _option("Size of a message or request.")] = None,
    max_pixels: Annotated[int | None, _option("Pixels in a frame.")] = None,
    idle_timeout_s: Annotated[
        float | None, _option("Seconds until an idle session expires.")
    ] = None,
) -> None:
    """Run the tracking service. Each option is also a variable, such as FOLLOWSPOT_API_KEYS."""
    given = {name: value for name, value in locals().items() if value is not None}
    # Before numpy loads: BLAS would start a thread for each core, which the service never uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from pydantic import ValidationError

    import followspot_service
    from followspot_protocol.requests import describe_fault

    try:
        settings = followspot_service.ServerSettings(**given)
    except ValidationError as error:
        raise CommandError(describe_fault(error.errors()[0])) from None
    followspot_service.serve(settings)
