"""Keep users' text as text, in a spreadsheet and in a terminal."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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


def cause_of(error: BaseException) -> str:
    """One line on what went wrong."""
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or (
        "not enough memory" if isinstance(error, MemoryError) else type(error).__name__
    )
