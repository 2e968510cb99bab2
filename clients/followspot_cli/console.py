"""What the commands say to a person. It all goes to standard error, so pipes stay clean."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console

# Names and labels are shown as they are, never read as markup.
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

_PATIENCE_S = 2.0


class CommandError(Exception):
    """A mistake that ends the command with one line, which should say what to do."""


def warn(message: str) -> None:
    stderr.print(f"warning: {message}", style="yellow")


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def progress(shown: bool = True) -> bars.Progress:
    """A bar that shows on a terminal only, and leaves nothing behind."""
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
        console=stderr,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (shown and stderr.is_terminal),
    )


@contextmanager
def explained_if_slow(message: str) -> Iterator[None]:
    timer = threading.Timer(_PATIENCE_S, stderr.print, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def load_trackers(*names: str, weights: Path | None = None) -> None:
    """Load the named trackers' kernels, or all, and tell whoever waits for the compiler."""
    # ASCII only: the VOT toolkit reads our messages too, and other bytes end its connection.
    with explained_if_slow("Preparing the tracking kernels. Only the first run compiles them..."):
        import followspot

        followspot.warm_up(*names, weights=weights)


def open_browser(url: str) -> bool:
    """Whether there is a browser to show `url` in. A text browser would not do."""
    has_display = sys.platform in ("darwin", "win32") or any(
        os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    )
    if has_display:
        # From another process, as some browsers block, and some print into our pipe.
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-m", "webbrowser", "-t", url]
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return has_display
