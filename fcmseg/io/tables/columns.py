"""Choose a table's columns of measurements, and read their numbers without guessing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcmseg.errors import FileError, OptionError
from fcmseg.io.raster import Array
from fcmseg.io.tables import numbers
from fcmseg.io.tables.sheets import Table

_NAMES_A_ROW = re.compile(
    r"|#|id|.*[ _-]id|index|no\.?|nr\.?|row|date|timestamp|unnamed.*|序号|编号"
    r"|class|label|target|group|cluster|(class|group|membership)_\d+",
    re.IGNORECASE,
)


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
    readings = {}
    for column in (column for column in chosen if column not in excluded):
        cells = [cells[column] for _, cells in table.lines]
        both = {
            mark: np.array([numbers.parse(cell, mark) for cell in cells], float)
            for mark in decimal or ".,"
        }
        found = np.isfinite(list(both.values())).any(axis=0).sum()
        present = (
            len(cells)
            if found == len(cells)
            else sum(not numbers.is_missing(cell) for cell in cells)
        )
        if wanted or (found and 2 * found >= present):
            readings[column] = both
        elif any(map(numbers.is_number, cells)) and decimal:
            raise FileError(
                f"{table.name}: column {table.header[column]!r} does not suit --decimal {decimal}"
            )
    if not wanted:
        data = {
            i: both for i, both in readings.items() if not _identifies(table.header[i], i, both)
        }
        readings = data or readings
    if not readings:
        raise FileError(f"{table.name} has no column of numbers")
    mark = decimal or _decimal_mark(table, readings)
    values = np.stack([both[mark] for both in readings.values()], axis=1)
    for row, place in np.argwhere(np.isnan(values)):
        (number, cells), column = table.lines[row], list(readings)[place]
        missing = numbers.is_missing(cells[column])
        if not (missing and allow_missing):
            what = "is empty" if cells[column] == "" else f"is {str(cells[column])!r}, not a number"
            fix = (
                "pass --skip-missing"
                if missing
                else f"choose --columns (the decimal mark is {mark!r})"
            )
            raise FileError(
                f"{table.name}, line {number}, column {table.header[column]!r} {what}; mend it, "
                f"or {fix}"
            )
    return Measurements(list(readings), values, mark)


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


def _identifies(title: str, column: int, both: dict[str, Array]) -> bool:
    values = next(iter(both.values()))
    counts_rows = (
        column == 0 and len(values) > 4 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    )
    whole = not (values % 1 > 0).any() or title.startswith("membership_")
    return bool(counts_rows or (whole and _NAMES_A_ROW.fullmatch(title)))


def _decimal_mark(table: Table, readings: dict[int, dict[str, Array]]) -> str:
    point, comma = (np.stack([both[mark] for both in readings.values()], axis=1) for mark in ".,")
    only_point, only_comma = (
        (np.isnan(comma) & ~np.isnan(point)).sum(),
        (np.isnan(point) & ~np.isnan(comma)).sum(),
    )
    if only_point or only_comma:
        return "." if only_point >= only_comma else ","
    for row, place in np.argwhere(np.abs(point - comma) > 0):
        (number, cells), column = table.lines[row], list(readings)[place]
        if "," in cells[column] or table.separator == ";":
            raise FileError(
                f"{table.name}, line {number}, column {table.header[column]!r}: {cells[column]!r} "
                f"could be "
                f"{point[row, place]:g} or {comma[row, place]:g}; say which with --decimal . or "
                f"--decimal ,"
            )
    return "," if table.separator == ";" else "."
