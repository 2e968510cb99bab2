"""A server for one command's own use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from followspot_cli.console import load_trackers


@contextmanager
def local_server(tracker: str, weights: Path | None, port: int = 0) -> Iterator[str]:
    """Gives its address."""
    from followspot_service import ServerSettings, running_server

    load_trackers(tracker, weights=weights)
    # A deployment's variables must not make it public, or tie it to their store.
    settings = ServerSettings(
        host="127.0.0.1",
        port=port,
        store="memory",
        api_keys=[],
        watch_keys=[],
        allowed_hosts=[],
        weights=weights,
        preload=[tracker],
        workers=1,
        log_level="warning",
    )
    with running_server(settings) as server:
        yield server.url
