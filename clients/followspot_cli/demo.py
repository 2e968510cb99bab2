"""`followspot demo`."""

import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from followspot_cli.console import open_browser, stderr
from followspot_cli.local_server import local_server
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

    name = tracker or DEFAULT_TRACKER
    with local_server(name, weights, port) as url:
        print(f"Started a server at {url}", flush=True)
        render = render or Path(tempfile.mkdtemp(prefix="followspot-")) / "demo.mp4"
        print(stream_scene(url, name, render), flush=True)
        has_person = sys.stdin.isatty() and sys.stdout.isatty()
        opened = page is not False and has_person and open_browser(url)
        if opened or page:
            stderr.print(f"Try your own camera or video at {url}. Ctrl-C ends the demo.")
            with suppress(KeyboardInterrupt):
                threading.Event().wait()
        else:
            print("Next: `followspot track VIDEO`, or `followspot serve` for the API and the page.")
