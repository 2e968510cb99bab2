"""The report's plots, as SVG."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers; the dashes differ as well.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2))
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "followspot",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3af",
    "axes.labelcolor": "#4b5563",
    "axes.grid": True,
    "grid.color": "#e8ebef",
    "xtick.color": "#6b7280",
    "ytick.color": "#6b7280",
}


class Pen(NamedTuple):
    """How one tracker is drawn throughout the report. Dashes are in line widths."""

    colour: str
    dashes: tuple[float, ...]

    @classmethod
    def numbered(cls, index: int) -> "Pen":
        return cls(_COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)])


class Curve(NamedTuple):
    pen: Pen
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray


def plot(
    curves: Sequence[Curve],
    x_title: str,
    y_title: str,
    x_max: float = 1,
    small: bool = False,
    against_diagonal: bool = False,
) -> bytes:
    """Curves of a share from 0 to 1. The legend is left to the page, where names stay text."""
    with rc_context(_STYLE):
        width, height = (3.3, 2.4) if small else (5.2, 3.5)
        figure = Figure((width, height))
        axes = figure.add_axes((0.52 / width, 0.45 / height, 1 - 0.66 / width, 1 - 0.55 / height))
        axes.set(xlim=(0, x_max), ylim=(0, 1), xlabel=x_title, ylabel=y_title)
        if against_diagonal:
            axes.plot((0, 1), (0, 1), color="#c3c9d1", linewidth=1)
        marker = "o" if against_diagonal else ""
        for (colour, dashes), x, y in curves:
            axes.plot(x, y, c=colour, ls=(0, dashes), lw=1.8, marker=marker, ms=4, clip_on=False)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()
