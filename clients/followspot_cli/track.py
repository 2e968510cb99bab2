"""`followspot track` and `followspot stream`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from followspot_cli.job import Job, takes_job
from followspot_cli.options import Weights


@takes_job
def track(
    job: Job,
    keyframes: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Boxes on any frames, tracked both ways: CSV of frame,target,x,y,w,h or CVAT XML.",
        ),
    ] = None,
    weights: Weights = None,
) -> None:
    """Track in this process."""
    from followspot_cli.engines import track_here
    from followspot_cli.local_server import local_server
    from followspot_cli.pipeline import run_job, run_keyframes
    from followspot_cli.remote import Remote

    @contextmanager
    def own_server() -> Iterator[Remote]:
        from followspot import DEFAULT_TRACKER

        with local_server(job.tracker or DEFAULT_TRACKER, weights) as url:
            yield Remote(url)

    if keyframes:
        run_keyframes(job, keyframes, weights)
    else:
        run_job(job, partial(track_here, weights=weights), own_server)


@takes_job
def stream(
    job: Job,
    url: Annotated[
        str, typer.Option("--url", envvar="FOLLOWSPOT_URL", metavar="URL", help="The server.")
    ] = "http://127.0.0.1:8000",
    api_key: Annotated[
        str | None,
        typer.Option(envvar="FOLLOWSPOT_API_KEY", metavar="KEY", help="If the server has keys."),
    ] = None,
    mode: Annotated[
        Literal["lossless", "live"] | None,
        typer.Option(help="By default live for cameras, which skips frames to keep up."),
    ] = None,
    encoding: Annotated[
        Literal["auto", "raw", "png", "jpeg"],
        typer.Option(help="auto sends images, H.264 and H.265 as they are where it can."),
    ] = "auto",
    jpeg_quality: Annotated[int, typer.Option(min=1, max=100, metavar="N")] = 90,
    windows: Annotated[
        bool, typer.Option("--windows", help="Send only the region that the trackers ask for.")
    ] = False,
    reconnect_timeout_s: Annotated[
        float, typer.Option(min=0, metavar="S", help="How long to wait for a lost server, or inf.")
    ] = 60,
    page_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The server in links, if not as in --url.")
    ] = None,
) -> None:
    """Track through a server, and print a link to the session's page."""
    from followspot_cli.engines import track_remotely
    from followspot_cli.pipeline import run_job
    from followspot_cli.remote import Remote

    options = {
        "encoding": encoding,
        "jpeg_quality": jpeg_quality,
        "windows": windows,
        "reconnect_timeout_s": reconnect_timeout_s,
    }
    remote = Remote(url, api_key, page_url, mode, options)
    run_job(job, partial(track_remotely, remote=remote), lambda: nullcontext(remote))
