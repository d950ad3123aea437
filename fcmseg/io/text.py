"""Users' text: sort it, list it, and keep it as text in a spreadsheet and in a terminal."""

import re
from collections.abc import Sequence

MOST_LISTED = 5
_CONTROLS = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def for_a_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return (
        "'" + text
        if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
        else text
    )


def printable(text: object) -> str:
    """Spell out control characters, and the bytes of a name that is not Unicode."""
    return _CONTROLS.sub(lambda found: ascii(found.group())[1:-1], str(text))


def natural_key(name: str) -> tuple[list[list[str | int]], str]:
    """Sorts 2 before 10, whatever the case."""
    parts = [re.split(r"([0-9]+)", part.casefold()) for part in name.split("/")]
    return [
        [int(piece) if i % 2 else piece for i, piece in enumerate(part)] for part in parts
    ], name


def in_words(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = f", and {len(names) - MOST_LISTED} more" * (len(names) > MOST_LISTED)
    return ", ".join(names[:MOST_LISTED]) + more


def cause_of(error: BaseException) -> str:
    """One line on what went wrong."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or (
        "not enough memory" if isinstance(error, MemoryError) else type(error).__name__
    )
