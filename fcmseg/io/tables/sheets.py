"""Find the table in a CSV or a workbook, as people save them, and write it back."""

import collections
import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import chardet

from fcmseg.errors import FileError
from fcmseg.io import writing
from fcmseg.io.raster import decoding
from fcmseg.io.tables import numbers
from fcmseg.io.text import for_a_cell, printable

LARGEST_FILE = 1 << 30
WORKBOOK_MARKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_NOT_ASCII_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][@-\xff]*")
_SEPARATORS = ("\t", ";", ",", "|", " ")
_TOTALS = re.compile(
    r"\W*(grand |sub)?(totals?|sum|summe|gesamt|mean|average|合计|总计|итого)\W*", re.IGNORECASE
)
Line = tuple[int, list[Any]]  # its number in the file, and its cells


@dataclass
class Table:
    name: str
    header: list[str]
    lines: list[Line]
    separator: str | None  # None for a workbook
    notes: list[str] = field(default_factory=list)


def read(
    path: Path, sheet: str | None = None, encoding: str | None = None, header: bool | None = None
) -> Table:
    """`header` says whether the first row of the table names its columns; None to find out."""
    with decoding(path):
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is over the limit of {LARGEST_FILE >> 20} MB for a table")
        data, notes = path.read_bytes(), list[str]()
        if data.startswith(WORKBOOK_MARKS):
            lines, separator = _workbook(data, sheet, notes), None
        else:
            lines, separator = _delimited(_decoded(data, encoding, notes))
    names, body = _header_and_body(
        [line for line in lines if any(cell != "" for cell in line[1])], header, str(path), notes
    )
    return Table(str(path), names, body, separator, notes)


def _decoded(data: bytes, encoding: str | None, notes: list[str]) -> str:
    if encoding is None:
        # Among many numbers, chardet takes a few accents for Chinese. UTF-16, with its zero
        # bytes, cannot be cut into words.
        words = data if b"\0" in data else b" ".join(_NOT_ASCII_WORD.findall(data))
        encoding = chardet.detect(
            words,
            encoding_era=chardet.EncodingEra.MODERN_WEB,
            max_bytes=len(words) or 1,
            prefer_superset=True,
        )["encoding"]
        if encoding is None:
            raise ValueError("it is not text; name its encoding with --encoding")
        if not data.isascii() and not encoding.lower().startswith("utf"):
            notes.append(f"Read as {encoding}; if names look wrong, pass --encoding.")
    return data.decode(encoding).lstrip("\ufeff").rstrip("\x1a")


def _workbook(data: bytes, sheet: str | None, notes: list[str]) -> list[Line]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"it has no sheet {sheet!r}, only {', '.join(book.sheet_names)}")
    shown = [meta.name for meta in book.sheets_metadata if "Hidden" not in str(meta.visible)]
    sheets = {
        name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for name in ([sheet] if sheet else shown)
    }
    tables = [
        name
        for name, rows in sheets.items()
        if sum(any(map(numbers.is_number, row)) for row in rows) > 1
    ]
    if len(tables) > 1:
        raise ValueError(
            f"several sheets hold numbers ({', '.join(tables)}); choose one with --sheet"
        )
    rows = sheets[tables[0]] if tables else []
    return [
        (i, [cell.strip() if isinstance(cell, str) else cell for cell in row])
        for i, row in enumerate(rows, 1)
    ]


def _split(text: str, separator: str, most: int | None = None) -> list[Line]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=separator != "\t",
        strict=most is None,
    )
    lines = []
    for cells in reader:
        lines.append(
            (reader.line_num, [cell.strip() for cell in cells if cell or separator != " "])
        )
        if len(lines) == most:
            break
    return lines


def _delimited(text: str) -> tuple[list[Line], str]:
    if stated := re.match(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])', text):
        return _split(text[stated.end() :], stated[1]), stated[1]

    def merit(separator: str) -> tuple[bool, float]:
        """Whether nearly all lines have one width above 1, and how many cells are then numbers."""
        rows = [cells for _, cells in _split(text[: 1 << 16], separator, 200) if any(cells)]
        data = [cells for cells in rows if any(map(numbers.is_number, cells))]
        width, count = collections.Counter(map(len, data)).most_common(1)[0] if data else (0, 0)
        headed = rows and rows[0] not in data
        # A header that this separator leaves whole: the commas below it are decimal.
        lone = (
            bool(headed)
            and all(len(cells) == 1 for cells in rows if cells not in data)
            and all(numbers.is_number(separator.join(cells)) for cells in data)
        )
        return width > 1 and not lone and 2 * len(data) >= len(rows) - 8, count

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = (
        max(count for fits, count in merits.values() if fits)
        if any(fits for fits, _ in merits.values())
        else 0
    )
    # Commas and spaces also stand within cells, so they come last.
    separator = next((s for s, (fits, count) in merits.items() if fits and count >= best / 2), ";")
    return _split(text, separator), separator


def _filled(cells: Sequence[Any]) -> int:
    return sum(cell != "" for cell in cells)


def _header_and_body(
    lines: list[Line], header: bool | None, name: str, notes: list[str]
) -> tuple[list[str], list[Line]]:
    """Tell the header and the data from titles, notes and totals."""
    sample = [cells for _, cells in lines[:1000] if any(map(numbers.is_number, cells))]
    if not sample:
        raise FileError(f"{name} holds no rows of numbers")
    usual = collections.Counter(map(_filled, sample)).most_common(1)[0][0]
    counts = collections.Counter(
        i for cells in sample for i, cell in enumerate(cells) if numbers.is_number(cell)
    )
    numeric = [i for i, count in counts.items() if 2 * count >= len(sample)]

    def count_numbers(cells: list[Any]) -> int:
        return sum(numbers.is_number(cells[i]) for i in numeric if i < len(cells))

    def is_heading(cells: list[Any]) -> bool:
        wide = 2 * _filled(cells) >= usual and (_filled(cells) > 1 or len(cells) == usual)
        return wide and 2 * count_numbers(cells) < len(numeric)

    whole = [
        i for i, (_, cells) in enumerate(lines[:1000]) if count_numbers(cells) == len(numeric)
    ] or [0]
    # A title can hold a number too; then a full header follows it.
    late = [
        i
        for i, (_, cells) in enumerate(lines[: whole[0] + 4])
        if is_heading(cells) and _filled(cells) >= usual and not any(map(numbers.is_number, cells))
    ]
    start = next((i for i in whole if not late or i > late[0]), whole[0])
    headings = [i for i in range(start) if is_heading(lines[i][1])]
    at = max(headings[:: -1 if usual == 1 else 1], key=lambda i: _filled(lines[i][1]), default=-1)
    top = lines[at] if headings else None

    def is_data(cells: list[Any]) -> bool:
        """Above the first whole row, one with a slip or a gap must not pass for a title."""
        if not top:
            return 2 * count_numbers(cells) >= len(numeric) and len(cells) >= usual
        texts = [
            str(cells[i]) for i in numeric if i < len(cells) and not numbers.is_missing(cells[i])
        ]
        return not texts or any(re.match(r"\W*\d", text) for text in texts)  # or else, units

    first = next(i for i in range(at + 1, start + 1) if i == start or is_data(lines[i][1]))
    if top is None and (
        header or (header is None and _names_years(lines[first][1], lines[first + 1 :]))
    ):
        top, first = lines[first], first + 1
    last = len(lines)
    while last > first + 1 and _is_footer(lines[last - 1], lines[last - 2][0], usual):
        last -= 1
    body = [
        line
        for line in lines[first:last]
        if not (top and line[1] == top[1])
        and not (len(line[1]) and str(line[1][0]).startswith("#") and _filled(line[1]) < usual)
    ]
    used = {number for number, _ in body} | {top and top[0]}
    if skipped := [str(number) for number, _ in lines if number not in used]:
        notes.append(f"Passed over titles, notes or totals on line {', '.join(skipped[:12])}.")
    return _columns(top and top[1], body, name)


def _is_footer(line: Line, previous: int, usual: int) -> bool:
    """A total, or a note. A name beside empty cells is a row whose numbers are missing."""
    number, cells = line
    text = str(next(cell for cell in cells if cell != ""))
    if _TOTALS.fullmatch(text):
        return True
    lone = not any(map(numbers.is_number, cells)) and 2 * _filled(cells) <= max(2, usual)
    prose = bool(re.search(r"^[#*(]|:|(\s\S+){3}", text))
    return lone and (prose or number > previous + 1 or len(cells) < usual)


def _names_years(cells: list[Any], below: list[Line]) -> bool:
    """Whether a first row of numbers is a header: years, or 0, 1, 2 as pandas writes."""

    def counts_up(row: list[Any]) -> bool:
        values = [str(cell).removesuffix(".0") for cell in row if numbers.is_number(cell)]
        if len(values) < 2 or not all(value.isdecimal() for value in values):
            return False
        whole = [int(value) for value in values]
        return whole == list(range(len(whole))) or (
            whole == sorted(set(whole)) and 1800 < whole[0] < whole[-1] < 2200
        )

    decimals = any(
        not str(cell).removesuffix(".0").isdecimal()
        for _, row in below[:20]
        for cell in row
        if numbers.is_number(cell)
    )
    years = counts_up(cells) and str(cells[-1])[:4].isdecimal() and len(str(cells[-1])) >= 4
    return (
        counts_up(cells)
        and (decimals or years)
        and not any(counts_up(row) for _, row in below[:20])
    )


def _columns(header: list[Any] | None, body: list[Line], name: str) -> tuple[list[str], list[Line]]:
    """Give every row the same cells, less the columns that are wholly empty."""
    widths = collections.Counter(len(cells) for _, cells in body)
    usual = widths.most_common(1)[0][0]
    if (
        header
        and len(header) == usual - 1
        and len(widths) == 1
        and all(cells[-1] != "" for _, cells in body)
    ):
        header = ["", *header]  # as R writes row names
    width = max(usual, len(header or ()))
    for number, cells in body:
        if _filled(cells[width:]):
            raise FileError(
                f"{name}, line {number}, has {len(cells)} cells where the others have {usual}; "
                f"quote any cell that holds the separator"
            )
        cells[:] = cells[:width] + [""] * (width - len(cells))
    titles = [
        str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
        for cell in header or ()
    ]
    titles += [""] * (width - len(titles))
    kept = [i for i in range(width) if any(cells[i] != "" for _, cells in body) or titles[i]]
    names = [titles[i] if header else f"column {i + 1}" for i in kept]
    return names, body if len(kept) == width else [
        (number, [cells[i] for i in kept]) for number, cells in body
    ]


def as_csv(rows: Iterable[Sequence[Any]], separator: str = ",", decimal: str = ".") -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", decimal)
        return (
            for_a_cell(value) if isinstance(value, str) and not numbers.is_plain(value) else value
        )

    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([cell(value) for value in row] for row in rows)
    return text.getvalue()


def write(path: Path, rows: Iterable[Sequence[Any]], separator: str, decimal: str) -> None:
    if path.suffix.lower() != ".xlsx":
        writing.write_bytes(path, as_csv(rows, separator, decimal).encode("utf-8-sig"))
        return
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("clusters")

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, "\n".join(map(printable, value.splitlines())))
        text.data_type = "s"  # never a formula
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    with writing.replacing(path) as partial:
        book.save(partial)
