"""Markdown tables, ready for docs/."""

from collections.abc import Iterable, Sequence
from itertools import chain


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in chain((headings, ["---"] * len(headings)), rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
