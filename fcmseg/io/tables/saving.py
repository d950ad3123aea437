"""Save a table with its classes, over no file but one that was saved so and not changed since.

A CSV has no place to say who wrote it. So the microseconds of the file's time are set from its CRC.
"""

import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fcmseg.errors import InputError, OptionError
from fcmseg.io import writing
from fcmseg.io.tables import delimited, workbooks
from fcmseg.io.tables.table import Table

SECOND = 10**9


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def check_free(path: Path, table: Table) -> None:
    if path.suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise OptionError(f"cannot write {path}: a table is saved as .csv or .xlsx")
    if is_workbook(path) and table.n_rows >= workbooks.MOST_ROWS:
        raise InputError(
            f"{table.name} has {table.n_rows:,} rows, too many for a workbook; write a .csv"
        )
    if path.exists() and not (path.is_file() and path.stat().st_mtime_ns % SECOND == _seal(path)):
        raise OptionError(
            f"{path} was not written by fcmseg, or has been changed or copied since, so it is "
            "left alone; delete it, or choose another name"
        )


def _seal(path: Path) -> int:
    """In nanoseconds. It is never 0, as the times of unpacked files are."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return 1000 * (1 + crc % 999_999)


def write(path: Path, rows: Iterable[Sequence[Any]], separator: str, decimal: str) -> None:
    with writing.replacing(path) as partial:
        if is_workbook(path):
            workbooks.write(partial, rows)
        else:
            with partial.open("w", encoding="utf-8-sig", newline="") as text:
                delimited.write(text, rows, separator, decimal, "\r\n")
        stat = partial.stat()
        os.utime(
            partial, ns=(stat.st_atime_ns, stat.st_mtime_ns // SECOND * SECOND + _seal(partial))
        )
