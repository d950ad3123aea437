"""Read a workbook's sheet of numbers, and write one."""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fcmseg.errors import InputError
from fcmseg.io.tables import numbers
from fcmseg.io.tables.lines import Line, Lines, check_length, n_filled
from fcmseg.io.text import printable

ZIP_MARK = b"PK\3\4"
MARKS = (ZIP_MARK, b"\xd0\xcf\x11\xe0")
SHEET = "clusters"
MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1 << 20, 1 << 14, 32_767  # Excel's
# The reader makes room for every cell up to the last, at 40 bytes each.
MOST_EMPTY_CELLS, EMPTY_FOR_A_FILLED = 4_000_000, 10
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>(?!</)""")


def read(path: Path, data: bytes, sheet: str | None) -> Lines:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if data.startswith(ZIP_MARK):
        _check_extent(zipfile.ZipFile(io.BytesIO(data)))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"it has no sheet {sheet!r}, only {', '.join(book.sheet_names)}")
    shown = [meta.name for meta in book.sheets_metadata if meta.visible == SheetVisibleEnum.Visible]
    sheets = {
        name: _lines_of(book.get_sheet_by_name(name)) for name in ([sheet] if sheet else shown)
    }
    tables = [
        name
        for name, lines in sheets.items()
        if sum(any(map(numbers.is_number, cells)) for _, cells in lines) > 1
    ]
    if len(tables) > 1:
        raise ValueError(
            f"several sheets hold numbers ({', '.join(tables)}); choose one with --sheet"
        )
    lines = sheets[tables[0]] if tables else []
    return Lines(str(path), lambda: iter(lines), None)


def _lines_of(sheet: Any) -> list[Line]:
    rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
    stripped = (
        (i, [c.strip() if isinstance(c, str) else c for c in row])
        for i, row in rows
        if n_filled(row)
    )
    return [line for line in stripped if n_filled(line[1])]


def _check_extent(archive: zipfile.ZipFile) -> None:
    check_length(sum(part.file_size for part in archive.infolist()))
    for name in archive.namelist():
        if "worksheets/" not in name or not name.endswith(".xml"):
            continue
        count, lowest, widest = 0, (0, b"A"), (1, b"A", 0)
        for found in _FILLED_CELL.finditer(archive.read(name)):
            column, row = found[1], int(found[2])
            count, lowest = count + 1, max(lowest, (row, column))
            widest = max(widest, (len(column), column, row))
        n_columns = sum((letter - 64) * 26**i for i, letter in enumerate(widest[1][::-1]))
        if lowest[0] * n_columns > MOST_EMPTY_CELLS + EMPTY_FOR_A_FILLED * count:
            far = {f"{lowest[1].decode()}{lowest[0]}", f"{widest[1].decode()}{widest[2]}"}
            raise ValueError(
                f"a sheet has only {count:,} cells, but reaches to {' and '.join(sorted(far))}; "
                "delete what lies outside the table"
            )


def write(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet(SHEET)

    def cell(value: Any, row: int) -> Any:
        if not isinstance(value, str) or not value:
            return value
        # XML cannot hold most control characters.
        text = re.sub(r"[^\t\n]+", lambda found: printable(found[0]), value.replace("\r\n", "\n"))
        if len(text.encode("utf-16-le")) > 2 * LONGEST_CELL:
            raise InputError(
                f"row {row} has a cell of {len(text):,} characters, and a workbook holds "
                f"{LONGEST_CELL:,}; write a .csv"
            )
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # never a formula
        return written

    try:
        for number, row in enumerate(rows, 1):
            if len(row) > MOST_COLUMNS:
                raise InputError(f"{len(row):,} columns are too many for a workbook; write a .csv")
            sheet.append([cell(value, number) for value in row])
    finally:
        book.save(path)  # which also removes openpyxl's own temporary file
