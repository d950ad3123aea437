"""The type and range of an image's values, and the black and white that follow from them."""

from typing import NamedTuple

FULL_SCALE = {"uint8": 255.0, "uint16": 65535.0}
# For other types: the usual whites, each with the largest value that still suggests it
_USUAL_WHITES = ((1.0, 4), (255.0, 512), (65535.0, 65535))

Span = tuple[float, float]


class ValueRange(NamedTuple):
    channels: int
    dtype: str  # that the image came in
    low: float  # of the pixels in use; above `high` if there are none. uint8 is 0 to 255
    high: float
    bulk: Span | None = None  # the same without a few stray pixels, if there are such
    bands: tuple[Span, ...] | None = None  # roughly each one's, if one origin cannot serve all

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    @property
    def has_full_scale(self) -> bool:
        return self.dtype in FULL_SCALE

    @property
    def usual(self) -> Span:
        return self.bulk or (self.low, self.high)

    @property
    def nearest_to_zero(self) -> float:
        """An origin that costs no precision, even beside a far outlier."""
        return min(max(0.0, self.low), self.high)

    @property
    def white(self) -> float:
        """A type's full scale, or the usual one that the values suggest."""
        if self.has_full_scale:
            return FULL_SCALE[self.dtype]
        high = self.usual[1]
        return next((white for white, top in _USUAL_WHITES if high <= top), high)

    @property
    def white_of_8_bits(self) -> float | None:
        """What 255 has become, if both ends are those of an 8-bit image in another type."""
        for white in (255.0, 1.0, 65535.0)[self.high <= 1 and self.dtype.startswith("float") :]:
            levels = [255 * end / white for end in (self.low, self.high)]
            if all(0 <= level <= 255 and abs(level - round(level)) < 1e-4 for level in levels):
                return white
        return None

    @property
    def shown(self) -> Span:
        """The values to show as black and white: an image of little range is stretched."""
        (low, high), white = self.usual, self.white
        if self.dtype == "uint8" or not high > low:
            return 0.0, white
        # Stretching would change the hues of a photo.
        keeps_black = self.channels == 3 or self.white_of_8_bits
        if low >= -white / 2 and high - (0 if keeps_black else low) >= white / 4 and self._fits:
            return 0.0, white
        return 0.0 if 0 <= low <= high / 2 else low, high

    @property
    def of_a_photo(self) -> Span:
        """Black and white for Lab: a photo's, where the values can be those of one."""
        if white := self.white_of_8_bits:
            return 0.0, white
        return (0.0, self.white) if self.usual[0] >= -self.white / 2 and self._fits else self.shown

    @property
    def of_a_camera(self) -> Span:
        """The same where brightness itself counts. 16 bits may hold a sensor's 10, 12 or 14."""
        (low, high), white = self.usual, self.white
        if white == FULL_SCALE["uint16"]:
            white = next((top for top in (1023.0, 4095.0, 16383.0) if high <= top), white)
        return (0.0, white) if -white / 2 <= low < white or low == high else self.shown

    @property
    def _fits(self) -> bool:
        """Noise and highlights may pass white, but not the whole image."""
        return self.usual[0] < self.white

    def __str__(self) -> str:
        return f"{self.dtype} from {self.low:g} to {self.high:g}"
