"""Find the table among a file's lines: its header, and its rows without titles, notes and totals.

Where a line may be either, that is an error which names it.
"""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.errors import FileError
from fcmseg.io.raster import decoding
from fcmseg.io.tables import delimited, numbers, workbooks
from fcmseg.io.tables.lines import LARGEST_FILE, Line, Lines, check_length, n_filled
from fcmseg.io.text import in_words

HEAD = 1000  # lines among which the header is looked for
TAIL = 50  # and totals and notes
SAMPLE = 2000  # rows at least, of a long table, by which its columns are judged

_TOTAL = (
    r"(grand |sub-?|zwischen)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt|mean|average|avg"
    r"|mittelwert|durchschnitt|moyenne|promedio|median|variance|st(an)?d(ard)?[ ._]*dev(iation)?"
    r"|stdev|std|合计|总计|小计|平均|合計|итого|всего)"
)
_TOTALS = re.compile(rf"\W*{_TOTAL}\W*", re.IGNORECASE)
_PART_TOTALS = re.compile(
    r".*\s(total|ergebnis)|(sub)?total\W.*", re.IGNORECASE
)  # as "North Total"
_SUMS = re.compile(r".*(total|totaal|sum|somme|gesamt|计|計|итого|всего).*", re.IGNORECASE)
_TITLES = re.compile(r"name|sample|id|label|item|wavelength|nm|date|time", re.IGNORECASE)
_KEEP = "delete it, or pass --no-totals if it is a row"
# These are names of people and places too, so they count only beside a total.
_STATISTICS = re.compile(
    r"\W*(min|max|minimum|maximum|count|n|sd|se|sem|var|range)\W*", re.IGNORECASE
)


@dataclass
class Table:
    lines: Lines
    header: list[str]
    n_rows: int
    sample: list[Line]  # all rows, or some that are spread evenly
    _body: "_Body"
    _columns: list[int] | None  # those that are not wholly empty, if any is
    _width: int

    @property
    def name(self) -> str:
        return self.lines.name

    def rows(self) -> Iterator[Line]:
        count = 0
        for count, line in enumerate(self._body.rows(self.lines), 1):  # noqa: B007
            yield _fitted(line, self._width, self._columns)
        if count != self.n_rows:
            raise FileError(f"{self.name} has changed while it was read")


def read(
    path: Path,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    totals: bool = True,
) -> Table:
    """`header` says whether a first row of numbers names the columns; None to find out.

    Without `totals`, no line is taken for one.
    """
    with decoding(path), path.open("rb") as file:
        check_length(path.stat().st_size)
        data = file.read() if path.is_file() else file.read(LARGEST_FILE + 1)
        check_length(len(data))
        is_workbook = data.startswith(workbooks.MARKS)
        lines = (
            workbooks.read(path, data, sheet)
            if is_workbook
            else delimited.read(path, data, encoding)
        )
    del data
    head = list(itertools.islice(lines.read(), HEAD))
    shape = _Shape.of(head, lines.name)
    top, first = _header_and_first(head, shape, header, lines.name)
    tail = list(collections.deque(lines.read(), TAIL))
    last = _last_row(
        [line for line in tail if line[0] >= head[first][0]], shape, totals, lines.name
    )
    return _table(lines, _Body(top, head[first][0], last, shape, totals))


@dataclass(frozen=True)
class _Shape:
    """What the rows of numbers are like."""

    n_filled: int
    numeric: list[int]  # the columns that mostly hold numbers

    @classmethod
    def of(cls, head: list[Line], name: str) -> "_Shape":
        rows = [cells for _, cells in head if any(map(numbers.is_number, cells))]
        if not rows:
            raise FileError(f"{name} holds no rows of numbers")
        counts = collections.Counter(
            i for cells in rows for i, cell in enumerate(cells) if numbers.is_number(cell)
        )
        numeric = sorted(i for i, count in counts.items() if 2 * count >= len(rows))
        return cls(collections.Counter(map(n_filled, rows)).most_common(1)[0][0], numeric)

    def n_numbers(self, cells: list[Any]) -> int:
        return sum(numbers.is_number(cells[i]) for i in self.numeric if i < len(cells))

    def is_whole(self, cells: list[Any]) -> bool:
        return self.n_numbers(cells) == len(self.numeric)

    def is_heading(self, cells: list[Any]) -> bool:
        count = n_filled(cells)
        is_wide = 2 * count >= self.n_filled and (count > 1 or len(cells) == self.n_filled)
        return is_wide and 2 * self.n_numbers(cells) < len(self.numeric)

    def is_units(self, cells: list[Any]) -> bool:
        """Text under the titles of numbers, which no name of a row stands beside."""
        given = {i: str(cell) for i, cell in enumerate(cells) if not numbers.is_missing(cell)}
        units = [text for i, text in given.items() if i in self.numeric]
        labels = [text for i, text in given.items() if i not in self.numeric]
        is_named = any(
            not re.fullmatch(r"units?|einheit|[(\[].*", t, re.IGNORECASE) for t in labels
        )
        return bool(units) and not is_named and not any(re.match(r"\W*\d", text) for text in units)

    def is_comment(self, cells: list[Any]) -> bool:
        is_marked = isinstance(cells[0], str) and cells[0].startswith("#")
        return (
            is_marked and len(cells) - cells.count("") < self.n_filled and not self._is_row(cells)
        )

    def _is_row(self, cells: list[Any]) -> bool:
        """As "#2", the name of a row."""
        return bool(self.n_numbers(cells)) or bool(
            re.fullmatch(r"#\S+", cells[0]) and len(cells) > 1
        )


def _in_doubt(name: str, line: Line, doubt: str, remedy: str) -> FileError:
    cells = ", ".join(str(cell) for cell in line[1] if cell != "")
    return FileError(f"{name}, line {line[0]} ({cells:.60}), {doubt}; {remedy}")


def _header_and_first(
    head: list[Line], shape: _Shape, header: bool | None, name: str
) -> tuple[Line | None, int]:
    """Return the header, if there is one, and the place in `head` of the first row."""
    rows = [cells for _, cells in head]
    is_full = [shape.is_whole(cells) and n_filled(cells) >= shape.n_filled for cells in rows]
    start = is_full.index(True) if any(is_full) else 0
    headings = [i for i in range(start) if shape.is_heading(rows[i])]
    if headings:  # above a lone column, a title is as wide as the header
        at = max(headings[:: -1 if shape.n_filled == 1 else 1], key=lambda i: n_filled(rows[i]))
        return head[at], at + 1 + shape.is_units(rows[at + 1])
    # Above the first full row, one with a slip or a gap must not pass for a title.
    first = next(
        i
        for i, cells in enumerate(rows)
        if i == start
        or (2 * shape.n_numbers(cells) >= len(shape.numeric) and len(cells) >= shape.n_filled)
    )
    if header is None and _may_be_header(rows[first], rows[first + 1 :], shape):
        header = _are_years_or_places(rows[first], shape)
        if not header:
            doubt = "may be a row, or the names of the columns"
            raise _in_doubt(name, head[first], doubt, "pass --header or --no-header")
    if header and first + 1 == len(head):
        raise FileError(f"{name} holds no rows of numbers")
    return (head[first], first + 1) if header else (None, first)


def _values(rows: Sequence[list[Any]], shape: _Shape) -> np.ndarray[Any, Any]:
    """Those of the numeric columns, under whichever decimal mark reads more of them."""
    cells = [[row[i] if i < len(row) else "" for i in shape.numeric] for row in rows]
    both = [
        np.array([[numbers.parse(c, mark) for c in row] for row in cells], float) for mark in ".,"
    ]
    return max(both, key=lambda values: np.isfinite(values).sum()).reshape(len(rows), -1)


def _may_be_header(cells: list[Any], below: list[list[Any]], shape: _Shape) -> bool:
    """Whether a first row of numbers is unlike the others, as wavelengths or years are."""
    values = _values([cells, *filter(shape.is_whole, below)], shape)
    own, others = values[0], values[1:]
    if not len(others) or not np.isfinite(values).all():
        return False
    labels = [i for i in range(len(cells)) if i not in shape.numeric]
    if any(cells[i] == "" and all(row[i : i + 1] != [""] for row in below) for i in labels):
        return True  # the empty corner of a matrix
    if any(_TITLES.fullmatch(str(cells[i])) for i in labels):
        return True
    steps, low, high = np.diff(own), others.min(axis=0), others.max(axis=0)
    is_far = np.maximum(low - own, own - high) > 2 * np.maximum(high - low, np.ptp(others) / 4)
    is_round = not (own % 1).any() and (others % 1 > 0).any(axis=1).all()
    their_steps = np.diff(others, axis=1)
    is_even = (
        len(steps) > 1
        and np.ptp(steps) < 1e-9
        and (np.ptp(their_steps, axis=1) > 1e-9).mean() > 0.9
    )
    in_order = (steps > 0).all() or (steps < 0).all()
    unlike = (
        is_far.all()
        or (len(own) > 1 and is_round)
        or (is_even and len(others) > 8 - 2 * len(steps))
    )
    return bool(
        in_order and (unlike or (len(own) > 1 and _are_years(own) and not _are_years(others[0])))
    )


def _are_years(values: Any) -> bool:
    return bool(((values > 1800) & (values < 2200) & (values % 1 == 0)).all())


def _are_years_or_places(cells: list[Any], shape: _Shape) -> bool:
    """The two headers of numbers that leave no doubt: years, and 0, 1, 2 as pandas writes."""
    (own,) = _values([cells], shape)
    return len(own) > 1 and (_are_years(own) or own.tolist() == list(range(len(own))))


def _label(cells: list[Any]) -> str:
    return str(next(cell for cell in cells if cell != ""))


def _may_be_total(label: str) -> bool:
    return bool(_TOTALS.fullmatch(label) or _PART_TOTALS.fullmatch(label))


def _last_row(tail: list[Line], shape: _Shape, totals: bool, name: str) -> int:
    """The number of the last line that is a row."""
    end, labels = len(tail), [_label(cells) for _, cells in tail]
    is_figure = [
        totals
        and labels.count(label) == 1
        and any(p.fullmatch(label) for p in (_TOTALS, _STATISTICS))
        for label in labels
    ]
    while end > 1 and (is_figure[end - 1] or _is_note(tail[end - 1], tail[end - 2][0], shape)):
        end -= 1
    figures = [i for i in range(end, len(tail)) if is_figure[i]]
    if len(figures) == 1 and _STATISTICS.fullmatch(labels[figures[0]]):
        return tail[figures[0]][0]  # as a pupil who is called Max
    # A sum begins them for certain; "Average" may be a grade, and "SE" a region.
    if figures and not _SUMS.fullmatch(labels[figures[0]]):
        first, rows = tail[figures[0]], [cells for _, cells in tail[:end]]
        values = _values([*rows, first[1]], shape)
        gaps = np.abs(values[-1] - np.nanmean(values[:-1], axis=0)) / (
            np.ptp(values, axis=0) + 1e-9
        )
        if not (
            _TOTALS.fullmatch(labels[figures[0]]) and (len(tail) == TAIL or not (gaps > 0.05).any())
        ):
            raise _in_doubt(name, first, "may be a row or a statistic", _KEEP)
    return tail[end - 1][0]


def _is_note(line: Line, previous: int, shape: _Shape) -> bool:
    """A name beside empty cells is no note, but a row whose numbers are missing."""
    number, cells = line
    is_lone = not any(map(numbers.is_number, cells)) and 2 * n_filled(cells) <= max(
        2, shape.n_filled
    )
    is_prose = bool(re.search(r"^[*(]|^# |:|(\s\S+){3}", _label(cells)))
    return is_lone and (is_prose or number > previous + 1 or len(cells) < shape.n_filled)


@dataclass(frozen=True)
class _Body:
    top: Line | None  # the header
    first: int  # the numbers of the first and last lines that are rows
    last: int
    shape: _Shape
    has_totals: bool

    def is_row(self, line: Line) -> bool:
        number, cells = line
        # Files that were joined repeat their header.
        is_header = self.top and cells == self.top[1] and self.shape.is_heading(cells)
        return self.first <= number <= self.last and not (is_header or self.shape.is_comment(cells))

    def rows(self, lines: Lines) -> Iterator[Line]:
        return filter(self.is_row, lines.read())


def _table(lines: Lines, body: _Body) -> Table:
    """Check every row, and take a sample of them."""
    widths, widest, filled = collections.Counter[int](), dict[int, Line](), set[int]()
    sample, gap, count, skipped = list[Line](), 1, 0, list[str]()
    for line in lines.read():
        number, cells = line
        if not body.is_row(line):
            skipped += [str(number)] * (not body.top or number != body.top[0])
            continue
        if body.has_totals and _may_be_total(_label(cells)):
            raise _in_doubt(lines.name, line, "may be a row or a total", _KEEP)
        widths[len(cells)] += 1
        if len(filled) < len(cells) or cells[-1] != "":
            own = (
                [i for i, cell in enumerate(cells) if cell != ""]
                if len(filled) < len(cells)
                else [len(cells) - 1]
            )
            filled.update(own)
            widest.setdefault(own[-1], line)
        if count % gap == 0:
            sample.append(line)
        count += 1
        if len(sample) == 2 * SAMPLE:
            sample, gap = sample[::2], 2 * gap
    if not count:
        raise FileError(f"{lines.name} holds no rows of numbers")
    if skipped:
        lines.notes.append(f"Passed over titles, notes or totals on line {in_words(skipped)}.")
    if gap == 1 and body.has_totals:
        _check_no_unnamed_total(sample, body.shape, lines.name)
    usual, titles = widths.most_common(1)[0][0], list(map(_title, body.top[1] if body.top else ()))
    if titles and len(titles) == usual - 1 and len(widths) == 1 and usual - 1 in filled:
        titles = ["", *titles]  # as R writes row names
    width = max(usual, len(titles))
    if too_wide := [line for last, line in widest.items() if last >= width]:
        number, cells = min(too_wide)
        raise FileError(
            f"{lines.name}, line {number}, has {len(cells)} cells where the others have {usual}; "
            f"quote any cell that holds the separator"
        )
    titles += [""] * (width - len(titles))
    kept = [i for i in range(width) if i in filled or titles[i]]
    header = [titles[i] if body.top else f"column {i + 1}" for i in kept]
    columns = kept if len(kept) < width else None
    sample = [_fitted(line, width, columns) for line in sample]
    return Table(lines, header, count, sample, body, columns, width)


def _title(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _fitted(line: Line, width: int, columns: list[int] | None) -> Line:
    number, cells = line
    if len(cells) != width:
        cells = cells[:width] + [""] * (width - len(cells))
    return number, cells if columns is None else [cells[i] for i in columns]


def _check_no_unnamed_total(rows: list[Line], shape: _Shape, name: str) -> None:
    """In whatever language, one of the last rows may be the sum of those above it."""
    values = _values([cells for _, cells in rows], shape)
    for at in range(max(3, len(rows) - 4), len(rows)):
        given, sums = np.isfinite(values[at]), np.nansum(values[:at], axis=0)
        has_parts = (np.count_nonzero(np.nan_to_num(values[:at]), axis=0) > 2)[given].all()
        if (
            given.any()
            and has_parts
            and np.allclose(values[at][given], sums[given], 1e-6, 0)
            and (given.sum() > 1 or at > 8)
        ):
            doubt = "is the sum of the rows above, so it may be a total"
            raise _in_doubt(name, rows[at], doubt, _KEEP)
