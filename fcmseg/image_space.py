"""The space in which an image's pixels are clustered, and which other images fit into it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fcmseg.engine.normalizing import Moments
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.engine.summaries import Bounds, power_of_two
from fcmseg.errors import InputError, OptionError
from fcmseg.io.image import Pixels
from fcmseg.io.value_range import ValueRange
from fcmseg.kernels import color
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array

FOURTEEN_BITS = 16383
LAB_WHITE = 100
NORMALIZED = (
    32  # coordinates in a normalised unit; so a z-scored band spans about as many as 8 bits
)


@dataclass(frozen=True, eq=False)
class ImageSpace:
    """Values become coordinates as color_space((value - offset) * scale)."""

    color_space: str
    value_range: ValueRange  # of the images that it was made for
    offset: Any  # one number, or an array with one for each band
    scale: Any  # the same; an array only with `normalize`
    normalize: str | None = None
    moments: Moments | None = None  # that it was normalised by, until it is saved

    @classmethod
    def of(cls, values: ValueRange, color_space: str, name: str = "the image") -> "ImageSpace":
        if values.is_empty:
            raise InputError(
                f"{name} has no pixel to use: all are transparent, NaN, nodata or masked"
            )
        if color_space != "rgb" and values.channels not in (1, 3):
            raise InputError(
                f'color_space="{color_space}" needs grey or RGB, '
                f"but {name} has {values.channels} bands"
            )
        if color_space == "lab":
            black, white = values.of_a_photo
            return cls(color_space, values, black, 1 / (white - black))
        if values.dtype == "uint8":
            return cls(color_space, values, 0.0, 1.0)
        offset: Any = values.nearest_to_zero
        low, high = values.usual
        largest = max(high - offset, offset - low) or abs(offset) or 1.0
        if values.bands and color_space == "rgb":
            offset, largest = np.array(values.bands)[:, 0], np.ptp(values.bands, axis=1).max()
        # The square of a stray's coordinate must not overflow.
        largest = max(largest, 1e-12 * (values.high - values.low))
        return cls(color_space, values, offset, 256 / power_of_two(max(largest, 1e-30)))

    @classmethod
    def perceptual(cls, values: ValueRange, color_space: str, name: str) -> "ImageSpace":
        """Lab over the range that the image is shown in; other bands on a like scale."""
        plain = cls.of(values, color_space, name)
        if np.ndim(plain.offset):
            return replace(plain, scale=plain.scale * LAB_WHITE / 256)
        black, white = values.of_a_photo if values.white_of_8_bits else values.shown
        if color_space == "gray" or values.channels not in (1, 3):
            return replace(plain, offset=black, scale=LAB_WHITE / (white - black))
        return cls("lab", values, black, 1 / (white - black))

    def normalized(self, kind: str, moments: Moments) -> "ImageSpace":
        origin, size = moments.normalization(kind)
        return ImageSpace("rgb", self.value_range, origin, NORMALIZED / size, kind, moments)

    @property
    def channels(self) -> int:
        return self.value_range.channels

    @property
    def is_lab(self) -> bool:
        return self.color_space == "lab"

    @property
    def dims(self) -> int:
        return 3 if self.is_lab else 1 if self.color_space == "gray" else self.channels

    @property
    def unit(self) -> float:
        """The length of a coordinate in the units that objectives are reported in."""
        return 1.0 if self.is_lab else 1 / (NORMALIZED if self.normalize else self.scale)

    @property
    def black_to_white(self) -> float:
        """The distance between the two, along one coordinate."""
        if np.ndim(self.offset):
            return 256.0
        black, white = self.value_range.shown
        return LAB_WHITE if self.is_lab else (white - black) * self.scale

    def coordinates(self, channels: int | None = None, gain: float = 1.0) -> Coordinates:
        """For pixels of `channels`, whose values times `gain` are in this space's units."""
        is_grey = (channels or self.channels) == 1
        convert = {
            "rgb": (),
            "lab": (color.grey_to_rgb, color.to_lab) if is_grey else (color.to_lab,),
            "gray": () if is_grey else (color.to_gray,),
        }[self.color_space]
        return Coordinates(self.offset / gain, self.scale * gain, self.dims, np.float32, convert)

    def from_values(self, values: Array) -> Array:
        if self.color_space == "rgb":
            return (values - self.offset) * self.scale
        rows = np.array(values, float, order="C")
        return np.array(Samples(rows, ALL, self.coordinates(rows.shape[1])).packed().values, float)

    def to_values(self, points: Array) -> Array:
        if self.is_lab:
            rgb = _lab_to_rgb(points)
            points = rgb if self.channels == 3 else rgb.mean(axis=1, keepdims=True)
        values = np.empty((len(points), self.channels))
        values[:] = points / self.scale + self.offset
        # A mean in Lab can lie a little outside the colours that there are.
        low, high = self.value_range.low, self.value_range.high
        return (
            values.clip(min(0, low), max(high, self.value_range.white)) if self.is_lab else values
        )

    def start_at(self, centers: Array) -> Array:
        """Bring the centres of the option `init` to coordinates."""
        if centers.shape[1] != self.channels and not centers.shape[1] == self.dims == 1:
            raise OptionError(
                f"init has shape {centers.shape}, but needs ({len(centers)}, {self.channels})"
            )
        return self.from_values(centers)

    def gain_for(self, theirs: ValueRange, name: str) -> float:
        """Return the factor from an image's units to this space's; refuse if that is in doubt."""
        ours = self.value_range
        if theirs.channels != ours.channels and {theirs.channels, ours.channels} != {1, 3}:
            raise InputError(
                f"{name} has {theirs.channels} bands, but the classes are of {ours.channels}"
            )
        if theirs == ours or theirs.is_empty or theirs.low == theirs.high == 0:
            return 1.0
        if not ours.has_full_scale and not theirs.has_full_scale:
            smaller, larger = sorted((ours, theirs), key=lambda side: side.usual[1])
            # These are measurements, unless only one side lies in 0..1 and the other far beyond.
            if not (_in_unit_range(smaller) and larger.usual[1] > 32) or is_quiet(theirs, ours):
                return 1.0
        elif ours.white == theirs.white:
            return 1.0
        elif _white_is_sure(ours) and _white_is_sure(theirs):
            return ours.white / theirs.white
        raise InputError(
            f"{name} is {theirs}, but the classes are of {ours}; "
            "scale it to that range, or give it classes of its own"
        )

    def admit(self, pixels: Pixels) -> tuple[Pixels, Coordinates]:
        """Return pixels in a form that this space takes, and how to bring them here."""
        gain, values = self.gain_for(pixels.value_range, pixels.name), pixels.values
        if pixels.channels != self.channels and self.color_space != "gray":
            if self.channels == 3:
                values = np.stack([values[:, 0]] * 3, axis=1)
            elif all(np.array_equal(values[:, 0], values[:, i], equal_nan=True) for i in (1, 2)):
                values = values[:, :1].copy()
            else:
                raise InputError(
                    f"{pixels.name} is in colour, but the classes are of grey images; "
                    'fit them with color_space="gray" to take both'
                )
            pixels = pixels.with_values(values)
        return pixels, self.coordinates(pixels.channels, gain)


def bounds_of(values: ValueRange) -> Bounds:
    return Bounds(values.low, values.high, not values.dtype.startswith("float"))


def samples_of(pixels: Pixels, coordinates: Coordinates) -> Samples:
    return Samples(pixels.values, pixels.keep, coordinates, bounds_of(pixels.value_range))


def brightness(centers: Array) -> Array:
    return centers @ color.LUMINANCE if centers.shape[1] == 3 else centers.mean(axis=1)


def _in_unit_range(values: ValueRange) -> bool:
    low, high = values.usual
    return values.dtype.startswith(("float", "bool")) and low >= -0.01 and high <= 1.01


def is_quiet(frame: ValueRange, series: ValueRange) -> bool:
    """Whether values in 0..1 are a quiet frame of a series, and not a photo on another scale."""
    are_photos = frame.channels == 3 and frame.high > 0.25 and series.high <= 255
    were_8_bits = frame.white_of_8_bits and series.white_of_8_bits
    covered = series.dtype.startswith("float") and series.low <= frame.high <= series.high
    return covered and _in_unit_range(frame) and not (are_photos or were_8_bits)


def _white_is_sure(values: ValueRange) -> bool:
    """uint16 that never passes 16383 may hold 10 to 14 bits, or be dark."""
    widened = values.white_of_8_bits == values.white and values.high > 4095
    deep = values.dtype == "uint16" and (values.high > FOURTEEN_BITS or widened)
    return deep or values.dtype == "uint8" or _in_unit_range(values)


_FROM_XYZ = np.linalg.inv(color.TO_XYZ.astype(float))
_LAB_TO_ROOTS = np.array([[1 / 116, 1 / 116, 1 / 116], [1 / 500, 0, 0], [0, 0, -1 / 200]])


def _lab_to_rgb(lab: Array) -> Array:
    """As skimage's lab2rgb, whose import alone would take a hundred times a small call."""
    roots = lab @ _LAB_TO_ROOTS + 16 / 116
    linear = np.where(roots > 0.2068966, roots**3, (roots - 16 / 116) / 7.787) @ _FROM_XYZ.T
    return np.where(linear > 0.0031308, 1.055 * np.abs(linear) ** (1 / 2.4) - 0.055, 12.92 * linear)
