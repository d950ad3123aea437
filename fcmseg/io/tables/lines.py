"""What a CSV and a workbook are both read as."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

Line = tuple[int, list[Any]]  # its number in the file, and its cells

LARGEST_FILE = 1 << 30


@dataclass
class Lines:
    """The lines that hold anything. A CSV is read anew for each pass, so as not to be held."""

    name: str
    read: Callable[[], Iterator[Line]]
    separator: str | None  # None for a workbook
    notes: list[str] = field(default_factory=list)


def n_filled(cells: Sequence[Any]) -> int:
    return len(cells) - cells.count("")


def check_length(n_bytes: int) -> None:
    if n_bytes > LARGEST_FILE:
        raise ValueError(f"it is over the limit of {LARGEST_FILE >> 20} MB for a table")
