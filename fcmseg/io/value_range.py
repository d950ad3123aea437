"""The type and range of an image's values, and the black and white that follow from them."""

from typing import NamedTuple

FULL_SCALE = {"uint8": 255.0, "uint16": 65535.0}
# For other types: the usual whites, each with the largest value that still suggests it
_USUAL_WHITES = ((1.0, 4), (255.0, 512), (65535.0, 65535))


class ValueRange(NamedTuple):
    channels: int
    dtype: str  # that the image came in
    low: float  # of the pixels in use; above `high` if there are none. uint8 is 0 to 255
    high: float

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    @property
    def has_full_scale(self) -> bool:
        return self.dtype in FULL_SCALE

    @property
    def nearest_to_zero(self) -> float:
        """An origin that costs no precision, even beside a far outlier."""
        return min(max(0.0, self.low), self.high)

    @property
    def white(self) -> float:
        """A type's full scale, or the usual one that the values suggest."""
        if self.has_full_scale:
            return FULL_SCALE[self.dtype]
        return next((white for white, top in _USUAL_WHITES if self.high <= top), self.high)

    @property
    def shown(self) -> tuple[float, float]:
        """The values to show as black and white: a dim image is stretched."""
        low, high, white = self.low, self.high, self.white
        if self.dtype == "uint8" or (low >= -white / 2 and high >= white / 4) or not high > low:
            return 0.0, white
        return 0.0 if 0 <= low <= high / 2 else low, high

    def __str__(self) -> str:
        return f"{self.dtype} from {self.low:g} to {self.high:g}"
