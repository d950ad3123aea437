"""Choose a table's columns of measurements, and read their numbers without guessing."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmseg.errors import FileError, OptionError
from fcmseg.io.raster import Array
from fcmseg.io.tables import numbers
from fcmseg.io.tables.lines import Line
from fcmseg.io.tables.table import Table

_NAMES_A_ROW = re.compile(
    r"|#|id|.*[ ._-](id|no\.?|nr\.?|code|key)|id[ ._-].*|index|no\.?|nr\.?|row|date|timestamp"
    r"|zip|zipcode|postcode|plz|phone|unnamed.*|序号|编号|学号|(?-i:.*[a-z](ID|Id|No|Nr))"
    r"|class|label|target|group|cluster|(class|group|membership)_\d+",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"([^\x00-\x7f]?)\s*[-+−]?\d[\d.,]*\s*([^\d\s.,]{0,6})")
_STATES_UNIT = re.compile(r".*([(\[]|[_ ]([kmµu]?[gm]|cm|m?s|hz|nm|usd|eur)$).*", re.IGNORECASE)
CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class Measurements:
    columns: list[int]
    values: Array  # NaN where a cell is missing
    decimal: str


def measurements(
    table: Table,
    wanted: Sequence[str] | None,
    decimal: str | None,
    allow_missing: bool,
    excluded: Sequence[int] = (),
) -> Measurements:
    """By default, take each column that is mostly numbers and does not just identify the rows."""
    chosen = [_index(table, name) for name in wanted] if wanted else range(len(table.header))
    columns = [column for column in dict.fromkeys(chosen) if column not in excluded]
    if not wanted:
        columns = _of_measurements(table, [c for c in columns if _is_numeric(table, c, decimal)])
    if not columns:
        raise FileError(f"{table.name} has no column of numbers")
    mark = decimal or _decimal_mark(table, columns)
    usual = "," if table.lines.separator == ";" else "."
    values, rows, done = np.empty((table.n_rows, len(columns))), table.rows(), 0
    while part := list(itertools.islice(rows, 1 + CELLS_AT_ONCE // len(table.header))):
        if mark is None:
            _check_unambiguous(table, part, columns)
        found = _parsed(part, columns, mark or usual)
        _check_complete(table, part, columns, found, mark or usual, allow_missing)
        values[done : done + len(part)], done = found[: len(values) - done], done + len(part)
    return Measurements(columns, values, mark or usual)


def _parsed(rows: Sequence[Line], columns: Sequence[int], mark: str) -> Array:
    by_column = [numbers.parse_all([cells[i] for _, cells in rows], mark) for i in columns]
    return np.stack(by_column, axis=1)


def _index(table: Table, name: str) -> int:
    found = [
        i for i, title in enumerate(table.header) if title.casefold() == name.strip().casefold()
    ]
    if len(found) == 1:
        return found[0]
    if not found and name.strip().isdecimal() and 1 <= int(name) <= len(table.header):
        return int(name) - 1
    raise OptionError(
        f"{table.name} has {len(found) or 'no'} columns named {name!r}; use a number from 1, or "
        f"one of: {', '.join(table.header)}"
    )


def _is_numeric(table: Table, column: int, decimal: str | None) -> bool:
    cells = [cells[column] for _, cells in table.sample if not numbers.is_missing(cells[column])]
    count = sum(map(numbers.is_number, cells))
    if not count or 2 * count < len(cells):
        _check_no_unit(table, column, cells)
        return False
    if decimal and 2 * np.isfinite(numbers.parse_all(cells, decimal)).sum() < len(cells):
        raise FileError(
            f"{table.name}: column {table.header[column]!r} does not suit --decimal {decimal}"
        )
    return True


def _check_no_unit(table: Table, column: int, cells: list[Any]) -> None:
    units = [found[1] + found[2] for cell in cells if (found := _WITH_UNIT.fullmatch(str(cell)))]
    # In the first column, such as 24h and 48h, they name the rows.
    if column and len(units) == len(cells) > 1 and len(set(units)) == 1:
        raise FileError(
            f"{table.name}: column {table.header[column]!r} has {units[0]!r} beside each number, "
            "so it may be a measurement; remove that, or choose --columns"
        )


def _of_measurements(table: Table, numeric: list[int]) -> list[int]:
    found = [column for column in numeric if not _identifies(table, column)] or numeric
    may_be_ids = len(found) > 1 and found[0] == 0 and not _STATES_UNIT.fullmatch(table.header[0])
    if may_be_ids and _are_like_ids([cells[0] for _, cells in table.sample]):
        others = ",".join(str(column + 1) for column in found[1:])
        raise FileError(
            f"{table.name}: column {table.header[0]!r} may number the rows, or be a measurement; "
            f"pass --columns {others} to leave it out, or --columns 1,{others}"
        )
    return found


def _identifies(table: Table, column: int) -> bool:
    title, cells = table.header[column], [cells[column] for _, cells in table.sample]
    values = numbers.parse_all(cells, ".")
    if title.startswith("membership_"):
        return bool(_NAMES_A_ROW.fullmatch(title))
    if (values % 1 > 0).any() or any("," in str(cell) for cell in cells):
        return False
    steps = np.diff(values)
    # The sample of a long table has even gaps.
    counts_rows = len(values) > 4 and values[0] in (0, 1) and np.ptp(steps) == 0
    counts_rows = counts_rows and column == 0 and 0 < table.n_rows - steps.sum() <= steps[0]
    return bool(counts_rows or _NAMES_A_ROW.fullmatch(title))


def _are_like_ids(cells: list[Any]) -> bool:
    """Whole numbers that all differ; and padded with zeros, or long and all of one length."""
    texts = [str(cell).removesuffix(".0") for cell in cells]
    if len(set(texts)) < max(3, len(texts)) or not all(text.isdecimal() for text in texts):
        return False
    is_padded = any(len(text) > 1 and text[0] == "0" for text in texts)
    steps = np.diff(np.array(texts, float))
    is_counted = len(texts) > 7 and steps.min() > 0 and np.median(steps) == 1
    return bool(is_padded or is_counted or {len(text) for text in texts} == {max(4, len(texts[0]))})


def _decimal_mark(table: Table, columns: list[int]) -> str | None:
    """None if the sample does not tell."""
    point, comma = (np.isfinite(_parsed(table.sample, columns, mark)) for mark in ".,")
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    return None if not (only_point or only_comma) else "." if only_point >= only_comma else ","


def _check_unambiguous(table: Table, rows: list[Line], columns: list[int]) -> None:
    point, comma = (_parsed(rows, columns, mark) for mark in ".,")
    for row, place in np.argwhere(np.abs(point - comma) > 0):
        (number, cells), column = rows[row], columns[place]
        if "," in cells[column] or table.lines.separator == ";":
            raise FileError(
                f"{table.name}, line {number}, column {table.header[column]!r}: {cells[column]!r} "
                f"could be {point[row, place]:g} or {comma[row, place]:g}; "
                "say which with --decimal . or --decimal ,"
            )


def _check_complete(
    table: Table,
    rows: list[Line],
    columns: list[int],
    values: Array,
    mark: str,
    allow_missing: bool,
) -> None:
    for row, place in np.argwhere(np.isnan(values)):
        (number, cells), column = rows[row], columns[place]
        is_missing = numbers.is_missing(cell := cells[column])
        if is_missing and allow_missing:
            continue
        what = "is empty" if cell == "" else f"is {str(cell)!r:.60}, not a number"
        remedy = (
            "pass --skip-missing"
            if is_missing
            else f"choose --columns (the decimal mark is {mark!r})"
        )
        raise FileError(
            f"{table.name}, line {number}, column {table.header[column]!r} {what}; "
            f"mend it, or {remedy}"
        )
