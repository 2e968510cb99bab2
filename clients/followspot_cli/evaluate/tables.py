"""The figures as text, for the terminal and the report."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from followspot.evaluation import Scores
from followspot_cli.evaluate.plan import Plan
from followspot_cli.evaluate.summary import Summary


class Column(NamedTuple):
    """`full_bar` is the most that the figure can be, as it is printed."""

    title: str
    figure: str
    spec: str
    less_is_better: bool = False
    full_bar: float | None = None

    def value(self, scores: Scores) -> float | None:
        return getattr(scores, self.figure)

    def text(self, scores: Scores) -> str:
        value = self.value(scores)
        return "-" if value is None else format(value, self.spec)


AUC = Column("AUC", "auc", ".3f", full_bar=1)
PRECISION = Column("Precision", "precision", ".3f", full_bar=1)
CENTER_ERROR = Column("Centre error, px", "center_error_px", ".1f", less_is_better=True)
_STATUS = (
    Column("Confidently wrong", "confidently_wrong", ".1%", less_is_better=True, full_bar=100),
    Column("False alarms", "false_alarms", ".1%", less_is_better=True, full_bar=100),
)
_SPEED = Column("Speed, fps", "fps", ".0f")
_DROPPED = Column("Dropped", "dropped", ".1%", less_is_better=True, full_bar=100)


def columns(plan: Plan) -> list[Column]:
    return [AUC, PRECISION, CENTER_ERROR, *_STATUS, _SPEED, *[_DROPPED] * plan.real_time]


def caption(summary: Summary, plan: Plan) -> str:
    """What a mean was taken over, with everything that keeps it from being the usual figure."""
    count = len(summary.scored)
    parts = [f"{count} clip{'s' * (count != 1)}"]
    if plan.trackers and plan.seeds[1:]:
        parts.append(f"{len(plan.seeds)} seeds")
    if plan.max_frames:
        parts.append(f"the first {plan.max_frames} frames of each")
    if plan.real_time:
        parts.append(f"in real time at {plan.fps:g} fps" if plan.fps else "in real time")
    if summary.faults:
        parts.append("INCOMPLETE")
    return ", ".join(parts)


def print_tables(summary: Summary, plan: Plan) -> None:
    shown = columns(plan)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a file or a pipe gets each row on one line
    for label in summary.labels:
        table = _table(label, "Clip", shown)
        for outcome in summary.outcomes:
            name = outcome.clip.name + " (incomplete)" * bool(outcome.faults)
            scores = summary.of_clip(outcome, label) if outcome.runs else None
            table.add_row(name, *(column.text(scores) if scores else "-" for column in shown))
        console.print(table)
    means = _table(f"Mean of {caption(summary, plan)}", "Tracker", shown)
    for label in summary.labels:
        scores = summary.overall(label)
        means.add_row(label, *(column.text(scores) for column in shown), style="bold")
    console.print(means)


def _table(title: str, first_heading: str, shown: list[Column]) -> Table:
    table = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        padding=(0, 0, 0, 1),
    )
    table.add_column(first_heading, overflow="fold")
    for column in shown:
        longest_word = max(map(len, column.title.split()))
        table.add_column(column.title, justify="right", width=max(longest_word, 6))
    return table
