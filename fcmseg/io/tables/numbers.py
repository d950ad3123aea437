"""Numbers as people type them, under either decimal mark."""

import contextlib
import functools
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MISSING = {
    *("", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"),
    *("-", "--", "–", "—", "?", "."),
}
_DRESS = re.compile(r"^'|[$€£¥₹%\u200b\u200e\u200f\ufeff]|\b(?:USD|EUR|GBP|CHF)\b")
_WIDE = re.compile("[\uff01-\uff5e]")
_PLAIN = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_SPACES = " \u00a0\u202f\u2009'’"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    whole = rf"\d+|{thousands}|{lakhs}"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_ALL_PLAIN = {mark: re.compile(f"[-+0-9eE|{mark}]*") for mark in ".,"}
_BARE = {".": str.maketrans("", "", "," + _SPACES), ",": str.maketrans(",", ".", "." + _SPACES)}


def parse(cell: Any, decimal: str) -> float | None:
    """Return a cell's value if `decimal` is the decimal mark, or None if it is then no number."""
    if isinstance(cell, str):
        return _parse_text(cell, decimal)
    return float(cell) if isinstance(cell, (int, float)) and not isinstance(cell, bool) else None


def parse_all(cells: Sequence[Any], decimal: str) -> NDArray[np.float64]:
    """NaN where `parse` gives None. Plain numbers, as most are, go many times quicker."""
    with contextlib.suppress(TypeError, ValueError):
        if _ALL_PLAIN[decimal].fullmatch(text := "|".join(cells)):
            values = np.array(text.replace(",", ".").split("|") if decimal == "," else cells, float)
            if len(values) == len(cells) and np.isfinite(values).all():
                return values
    return np.array([parse(cell, decimal) for cell in cells], float)


@functools.lru_cache(1 << 12)
def _parse_text(text: str, decimal: str) -> float | None:
    if not _PATTERNS[decimal].fullmatch(text):
        text = unicodedata.normalize("NFKC", text) if _WIDE.search(text) else text
        percent = "%" in text
        text = (
            _DRESS.sub("", text.removeprefix('="').removesuffix('"'))
            .strip()
            .replace("−", "-")
            .replace("–", "-")
        )
        if text[:1] + text[-1:] == "()" or text.endswith("-"):  # as accountants write
            text = "-" + text.strip("()- ")
        if not _PATTERNS[decimal].fullmatch(text):
            return None
        value = float(text.translate(_BARE[decimal])) / (100 if percent else 1)
    else:
        value = float(text.translate(_BARE[decimal]))
    return value if math.isfinite(value) else None


def is_number(cell: Any) -> bool:
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def is_plain(text: str) -> bool:
    """Whether a spreadsheet takes this for a number and nothing else."""
    return bool(_PLAIN.fullmatch(text))


def is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lower() in _MISSING
