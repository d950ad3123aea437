"""Read and write CSV, as spreadsheets save it."""

import collections
import csv
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import chardet

from fcmseg.io.raster import decoding
from fcmseg.io.tables import numbers
from fcmseg.io.tables.lines import LARGEST_FILE, Line, Lines
from fcmseg.io.text import for_a_cell

_NOT_ASCII_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][@-\xff]*")
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?[^\S\r\n]*(?=[\r\n])')
_SEPARATORS = ("\t", ";", ",", "|", " ")
WORDS = 20_000  # by which the encoding is told
HEAD = 1 << 16  # characters by which the separator is
HEAD_LINES = 200


def read(path: Path, data: bytes, encoding: str | None) -> Lines:
    """`data` is the file's content. It is kept only if the file cannot be read again, as a pipe."""
    notes = []
    if encoding is None:
        encoding = _encoding_of(data)
        if not data.isascii() and not encoding.lower().startswith("utf"):
            notes.append(f"Read as {encoding}; if names look wrong, pass --encoding.")
    with io.TextIOWrapper(io.BytesIO(data), encoding, newline="") as text:
        head = text.read(HEAD).lstrip("\ufeff")
    csv.field_size_limit(LARGEST_FILE)
    stated = _STATED_SEPARATOR.match(head)
    separator = stated[1] if stated else _separator_of(head)
    opener: Any = functools.partial(path.open, "rb") if path.is_file() else lambda: io.BytesIO(data)
    lines = functools.partial(_lines, path, opener, encoding, separator, bool(stated))
    return Lines(str(path), lines, separator, notes)


def _encoding_of(data: bytes) -> str:
    # Among many numbers, chardet takes a few accents for Chinese or Thai, so it gets the words.
    # UTF-16, with its zero bytes, cannot be cut into those.
    words = data[: 10 * WORDS]
    if b"\0" not in words and not data.isascii():
        words = b" ".join(m[0] for m in itertools.islice(_NOT_ASCII_WORD.finditer(data), WORDS))
    era, length = chardet.EncodingEra.MODERN_WEB, len(words) or 1
    found = chardet.detect(words, encoding_era=era, max_bytes=length, prefer_superset=True)
    if found["encoding"] is None:
        raise ValueError("it is not text; name its encoding with --encoding")
    return found["encoding"]


def _lines(
    path: Path, opener: Callable[[], IO[bytes]], encoding: str, separator: str, stated: bool
) -> Iterator[Line]:
    with decoding(path), io.TextIOWrapper(opener(), encoding, newline="") as text:
        first = text.readline().lstrip("\ufeff")
        # Old Windows programs end a file with Ctrl-Z.
        rest = (line.rstrip("\x1a") for line in text)
        yield from _split(itertools.chain(["" if stated else first], rest), separator, strict=True)


def _split(text: Iterable[str], separator: str, strict: bool) -> Iterator[Line]:
    padded = separator != "\t"
    reader = csv.reader(text, delimiter=separator, skipinitialspace=padded, strict=strict)
    for raw in reader:
        cells = list(map(str.strip, filter(None, raw) if separator == " " else raw))
        if any(cells):
            yield reader.line_num, cells


def _separator_of(head: str) -> str:
    counts = {separator: _rows_of_numbers(head, separator) for separator in _SEPARATORS}
    # Commas and spaces also stand within cells, so they come last.
    return next((s for s, count in counts.items() if 2 * count >= max(1, *counts.values())), ";")


def _rows_of_numbers(head: str, separator: str) -> int:
    """How many of them have the usual width, or 0 if this separator does not make a table."""
    lines = _split(io.StringIO(head, newline=""), separator, strict=False)
    rows = [cells for _, cells in itertools.islice(lines, HEAD_LINES)]
    data = [cells for cells in rows if any(map(numbers.is_number, cells))]
    if not data or 2 * len(data) < len(rows) - 8:
        return 0
    # A header that this separator leaves whole: the commas below it are decimal.
    is_one_column = (
        rows[0] not in data
        and all(len(cells) == 1 for cells in rows if cells not in data)
        and all(numbers.is_number(separator.join(cells)) for cells in data)
    )
    width, count = collections.Counter(map(len, data)).most_common(1)[0]
    return count if width > 1 and not is_one_column else 0


def write(
    text: IO[str], rows: Iterable[Sequence[Any]], separator: str, decimal: str, end: str
) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return value if value[:1].isalnum() or numbers.is_plain(value) else for_a_cell(value)
        if isinstance(value, float):
            return repr(value).removesuffix(".0").replace(".", decimal)
        return value

    csv.writer(text, delimiter=separator, lineterminator=end).writerows(
        map(cell, row) for row in rows
    )
