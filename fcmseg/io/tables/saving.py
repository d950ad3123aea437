"""Save a table with its classes, over no file but an earlier such table."""

import codecs
import contextlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fcmseg.errors import InputError, OptionError
from fcmseg.io import writing
from fcmseg.io.tables import delimited, workbooks
from fcmseg.io.tables.table import Table

LONGEST_HEADER = 1 << 24
_ADDED = re.compile(r"class(_\d+)?(\tmembership_\d+(_\d+)?)+$")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def check_free(path: Path, table: Table) -> None:
    if path.suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise OptionError(f"cannot write {path}: a table is saved as .csv or .xlsx")
    if is_workbook(path) and table.n_rows >= workbooks.MOST_ROWS:
        raise InputError(
            f"{table.name} has {table.n_rows:,} rows, too many for a workbook; write a .csv"
        )
    if not path.exists():
        return
    titles = _header_if_as_written(path)
    # "group" is a usual title, so the others must be this table's.
    has_groups = titles[:-1] == table.header and titles[-1].startswith("group")
    if not (has_groups or _ADDED.search("\t".join(titles))):
        raise OptionError(
            f"{path} was not written by fcmseg, so it is left alone; choose another name"
        )


def _header_if_as_written(path: Path) -> list[str]:
    """Empty for a file that has been saved in any other way."""
    with contextlib.suppress(Exception):  # whatever cannot be read is not ours
        if path.is_file() and is_workbook(path):
            return workbooks.header_if_as_written(path)
        if path.is_file():
            with path.open("rb") as file:
                line = file.readline(LONGEST_HEADER)
            if line.startswith(codecs.BOM_UTF8):
                return re.split(r"[\t;,|]", line.decode("utf-8-sig").rstrip("\r\n"))
    return []


def write(path: Path, rows: Iterable[Sequence[Any]], separator: str, decimal: str) -> None:
    with writing.replacing(path) as partial:
        if is_workbook(path):
            workbooks.write(partial, rows)
            return
        with partial.open("w", encoding="utf-8-sig", newline="") as text:
            delimited.write(text, rows, separator, decimal, "\r\n")
