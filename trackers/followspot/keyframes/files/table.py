"""Keyframes in rows, under the column names of our own CSV."""

import csv
import io
import re
from collections.abc import Iterator

from followspot.exports.lines import inert
from followspot.keyframes.files.content import KeyframeFile, is_whole
from followspot.keyframes.points import Origin
from followspot.result import Status

_COLUMNS = ("frame", "target", "x", "y", "w", "h")
_READ_COLUMNS = (*_COLUMNS, "status", "origin", "label")
_SEPARATORS = ",;\t"
_MAX_LINES_BEFORE_HEADER = 20
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_NO_NUMBER = ("", "nan", "absent")
_GUESSES = "rows that are occluded, lost or interpolated (clear a row's status to keep it)"

_Row = dict[str, str]


def read_table(data: bytes, content: KeyframeFile) -> None:
    try:
        lines = io.StringIO(data.decode("utf-8-sig"), newline="").readlines()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text: save it as CSV UTF-8") from None
    separator, columns, start = _layout(lines)
    decimal_mark = _decimal_mark(_rows(lines, separator, columns, start), separator)
    for number, row in _rows(lines, separator, columns, start):
        try:
            _take(row, decimal_mark, content)
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None


def _layout(lines: list[str]) -> tuple[str, list[str], int]:
    """The separator, the columns' names, and how many lines precede the rows."""
    for index, line in enumerate(lines[:_MAX_LINES_BEFORE_HEADER]):
        for separator in _SEPARATORS:
            cells = [cell.strip().strip('"').lower() for cell in line.split(separator)]
            if set(_COLUMNS) <= set(cells):
                if twice := [name for name in _READ_COLUMNS if cells.count(name) > 1]:
                    raise ValueError(f"line {index + 1}: two columns are named {twice[0]}")
                return separator, cells, index + 1
            if index == 0 and len(cells) == len(_COLUMNS) and all(map(_NUMBER.fullmatch, cells)):
                return separator, list(_COLUMNS), 0
    raise ValueError(
        f"it has no header with the columns {','.join(_COLUMNS)}, "
        "separated by commas, semicolons or tabs"
    )


def _rows(
    lines: list[str], separator: str, columns: list[str], start: int
) -> Iterator[tuple[int, _Row]]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells[len(columns) :]):
                raise csv.Error("it has more cells than the header: is a decimal comma unquoted?")
            if any(cells) and [cell.lower() for cell in cells] != columns:
                row = dict.fromkeys(_READ_COLUMNS, "") | dict(zip(columns, cells, strict=False))
                if not set(_COLUMNS) <= set(columns[: len(cells)]) and "absent" not in cells:
                    raise csv.Error("it has too few cells: for an absent target, leave them empty")
                yield start + reader.line_num, row
    except csv.Error as error:
        raise ValueError(f"line {start + reader.line_num}: {error}") from None


def _decimal_mark(rows: Iterator[tuple[int, _Row]], separator: str) -> str:
    """The first number that cannot be read as thousands tells; failing that, the separator."""
    for _, row in rows:
        for cell in (row[name] for name in "xywh"):
            if (mark := re.search("[.,]", cell)) and _is_plain_number(cell):
                return mark[0]
    return "," if separator == ";" else "."


def _is_plain_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and not _MAYBE_THOUSANDS.fullmatch(cell)


def _take(row: _Row, decimal_mark: str, content: KeyframeFile) -> None:
    frame, target = _whole(row, "frame"), _whole(row, "target")
    status, origin, label = row["status"].lower(), row["origin"].lower(), row["label"]
    content.name(target, label[1:] if inert(label[1:]) == label else label)
    if status not in ("", Origin.ABSENT, *Status):
        raise ValueError(f"the status {status[:30]!r} is none of {', '.join(Status)} or absent")
    if status == Origin.ABSENT or all(row[name].lower() in _NO_NUMBER for name in "xywh"):
        content.add(target, frame, None)
    elif status in (Status.OCCLUDED, Status.LOST) and origin not in (
        Origin.KEYFRAME,
        Origin.ABSENT,
    ):
        content.left_out[_GUESSES] += 1
    else:
        xywh = [_number(row, name, decimal_mark) for name in "xywh"]
        content.add(target, frame, xywh, drawn=not status or origin not in ("", Origin.TRACKED))


def _whole(row: _Row, name: str) -> int:
    number = float(row[name].replace(",", ".")) if _is_plain_number(row[name]) else -1.0
    if not is_whole(number):
        raise ValueError(f"the {name} is {row[name][:30]!r}: write a plain whole number, from 0")
    return int(number)


def _number(row: _Row, name: str, decimal_mark: str) -> float:
    cell = row[name].replace("−", "-")
    if not _NUMBER.fullmatch(cell) or {".": ",", ",": "."}[decimal_mark] in cell:
        raise ValueError(
            f"{name} is {cell[:30]!r}: write a number with {decimal_mark!r} as its decimal mark, "
            "and nothing between its thousands"
        )
    return float(cell.replace(",", "."))
