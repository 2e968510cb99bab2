"""`followspot demo`."""

import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from followspot_cli.console import load_trackers, open_browser, stderr
from followspot_cli.options import TrackerName, Weights


def demo(
    tracker: TrackerName = None,
    render: Annotated[
        Path | None,
        typer.Option(metavar="FILE.mp4", help="Where the video goes; by default a new folder."),
    ] = None,
    page: Annotated[
        bool | None,
        typer.Option(
            "--page/--no-page",
            help="Go on serving the page. By default, if there is a terminal and a browser.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    weights: Weights = None,
) -> None:
    """Track a generated scene through a new server."""
    from followspot import DEFAULT_TRACKER
    from followspot_cli.demo_run import stream_scene
    from followspot_service import ServerSettings, running_server

    name = tracker or DEFAULT_TRACKER
    load_trackers(name, weights=weights)
    # A deployment's variables must not make the demo public, or tie it to their store.
    settings = ServerSettings(
        host="127.0.0.1",
        port=port,
        store="memory",
        api_keys=[],
        watch_keys=[],
        allowed_hosts=[],
        weights=weights,
        preload=[name],
        workers=1,
        log_level="warning",
    )
    with running_server(settings) as server:
        print(f"Started a server at {server.url}", flush=True)
        render = render or Path(tempfile.mkdtemp(prefix="followspot-")) / "demo.mp4"
        print(stream_scene(server.url, name, render), flush=True)
        has_person = sys.stdin.isatty() and sys.stdout.isatty()
        opened = page is not False and has_person and open_browser(server.url)
        if opened or page:
            stderr.print(f"Try your own camera or video at {server.url}. Ctrl-C ends the demo.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
        else:
            print("Next: `followspot track VIDEO`, or `followspot serve` for the API and the page.")
