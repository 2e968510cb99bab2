"""The `followspot` command. Each command imports its heavy parts only when it runs."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from followspot_cli.console import CommandError, WarningHandler, stderr
from followspot_cli.demo import demo
from followspot_cli.evaluate.command import evaluate
from followspot_cli.serve import serve
from followspot_cli.track import stream, track
from followspot_cli.trax import trax

_INTERRUPTED = 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, track, stream, serve):
    app.command()(command)
app.command("eval")(evaluate)
app.command()(trax)


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Mark an object in one frame, and get its box in all the rest. Try `followspot demo`."""
    if version:
        from importlib.metadata import version as version_of

        print(f"followspot {version_of('followspot')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: Sequence[str]) -> int:
    """Runs one command and gives its exit code. A mistake is one line on standard error."""
    handler = WarningHandler()
    logging.getLogger("followspot_client").addHandler(handler)
    try:
        return app(list(arguments), prog_name="followspot", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except Exception as error:
        return _report(error)
    finally:
        logging.getLogger("followspot_client").removeHandler(handler)


def _report(error: Exception) -> int:
    if hasattr(error, "format_message"):  # typer's usage errors, whose base class is not public
        context = getattr(error, "ctx", None)
        command_path = context.command_path if context else "followspot"
        message, code = f"{error.format_message()} See `{command_path} --help`.", 2
    else:
        from followspot_client import FollowspotError

        if not isinstance(error, CommandError | FollowspotError | ValueError | OSError):
            raise error
        message, code = str(error), 1
    stderr.print(f"error: {' '.join(message.splitlines())}", style="red")
    return code


def main() -> None:
    # Small crops gain nothing from these thread pools, whose spinning would starve the decoder.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # Pillow warns of a huge picture, which is then refused in our own words.
    warnings.filterwarnings("ignore", "Image size", module="PIL")
    sys.exit(run(sys.argv[1:]))
