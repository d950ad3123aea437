"""Lengths, their units, and the option `pixel_size`."""

import re
from typing import Any, NamedTuple

_METRES = {
    **dict.fromkeys(("um", "µm", "μm", "micron", "microns"), 1e-6),
    **{"Å": 1e-10, "nm": 1e-9, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3},
}
_LENGTH = re.compile(r"\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*([^\W\d]*)\s*")


class Length(NamedTuple):
    value: float
    unit: str

    def value_in(self, unit: str) -> float | None:
        """None if the two units cannot be compared."""
        if unit == self.unit:
            return self.value
        if unit in _METRES and self.unit in _METRES:
            return float(f"{self.value * _METRES[self.unit] / _METRES[unit]:.14g}")
        return None


def lengths_in(given: Any) -> list[Length]:
    """Read 0.5, "0.5 mm", "2,0.5,0.5mm" or a list of such; the list is empty if that fails.

    A number without a unit has that of the last.
    """
    parts = given if isinstance(given, (list, tuple)) else str(given).split(",")
    found = [match for part in parts if (match := _LENGTH.fullmatch(str(part)))]
    lengths = [Length(float(match[1]), match[2] or found[-1][2]) for match in found]
    sound = len(found) == len(parts) and all(
        1e-100 < length.value < 1e100 and length.value_in(lengths[-1].unit) for length in lengths
    )
    # "0,5mm" has a decimal comma, and fails by its 0; "1,5mm" would pass for two lengths.
    return lengths if sound and not re.fullmatch(r"\s*\d+,\d+\D*", str(given)) else []
