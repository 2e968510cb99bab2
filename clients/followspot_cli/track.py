"""`followspot track` and `followspot stream`."""

from functools import partial
from typing import Annotated, Any, Literal

import typer

from followspot_cli.job import Job, takes_job
from followspot_cli.options import Weights


@takes_job
def track(job: Job, weights: Weights = None) -> None:
    """Track in this process."""
    from followspot_cli.engines import track_here
    from followspot_cli.pipeline import run_job

    run_job(job, partial(track_here, weights=weights))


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
        typer.Option(help="auto sends images as they are, videos raw, and cameras as JPEG."),
    ] = "auto",
    jpeg_quality: Annotated[int, typer.Option(min=1, max=100, metavar="N")] = 90,
    windows: Annotated[
        bool, typer.Option("--windows", help="Send only the region that the trackers ask for.")
    ] = False,
) -> None:
    """Track through a server."""
    from followspot_cli.engines import track_remotely
    from followspot_cli.pipeline import run_job

    sending: dict[str, Any] = {
        "encoding": encoding,
        "jpeg_quality": jpeg_quality,
        "windows": windows,
    }
    run_job(job, partial(track_remotely, url=url, api_key=api_key, mode=mode, **sending))
