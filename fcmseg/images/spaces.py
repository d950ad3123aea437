"""The space in which an image's pixels are clustered, and which other images fit into it."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.engine.summaries import ALL, Bounds, power_of_two
from fcmseg.engine.threads import Crew
from fcmseg.images.pixels import Pixels
from fcmseg.kernels import color, tiles
from fcmseg.kernels.jit import Array

FULL_SCALE = {"uint8": 255.0, "uint16": 65535.0}
TWELVE_BITS = 4095


class Described(Protocol):
    """The type and range of some pixels."""

    @property
    def channels(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def white_of(image: Described) -> float:
    """The value of white: a type's full scale, or the usual one that the values suggest."""
    if image.kind in FULL_SCALE:
        return FULL_SCALE[image.kind]
    return next(
        (w for w, top in ((1.0, 4), (255.0, 512), (65535.0, 65535)) if image.high <= top),
        image.high,
    )


def shown_range(image: Described) -> tuple[float, float]:
    """The values to show as black and white."""
    white = white_of(image)
    natural = image.kind == "uint8" or (image.low >= -white / 2 and image.high >= white / 4)
    black = 0.0 if 0 <= image.low <= image.high / 2 else image.low
    return (0.0, white) if natural or not image.high > image.low else (black, image.high)


@dataclass(frozen=True)
class Space:
    """Values become coordinates as color_space((value - offset) * scale)."""

    color_space: str
    channels: int
    kind: str
    low: float
    high: float
    offset: float
    scale: float

    @classmethod
    def of(cls, image: Described, color_space: str, name: str = "the image") -> "Space":
        if image.low > image.high:
            raise ValueError(
                f"{name} has no pixel to use: all are transparent, NaN, nodata or masked"
            )
        if color_space != "rgb" and image.channels not in (1, 3):
            raise ValueError(
                f'color_space="{color_space}" needs grey or RGB, but {name} has {image.channels} '
                f"bands"
            )
        offset, scale = 0.0, 1.0
        if color_space == "lab":
            scale = 1 / white_of(image)
        elif image.kind != "uint8":
            # The point nearest 0 costs no precision, even beside a far outlier.
            offset = min(max(0.0, image.low), image.high)
            reach = max(image.high - offset, offset - image.low) or abs(offset) or 1.0
            scale = 256 / power_of_two(max(reach, 1e-30))
        return cls(color_space, image.channels, image.kind, image.low, image.high, offset, scale)

    @classmethod
    def for_cells(cls, image: Described, color_space: str, name: str) -> "Space":
        """Lab over the range that the image is shown in; other bands on a like scale."""
        plain = cls.of(image, color_space, name)
        black, white = shown_range(image)
        if color_space == "gray" or image.channels not in (1, 3):
            return replace(plain, offset=black, scale=100 / (white - black))
        return replace(plain, color_space="lab", offset=black, scale=1 / (white - black))

    @property
    def dims(self) -> int:
        return {"rgb": self.channels, "lab": 3, "gray": 1}[self.color_space]

    @property
    def unit(self) -> float:
        """The length of a coordinate in the units that objectives are reported in."""
        return 1.0 if self.color_space == "lab" else 1 / self.scale

    def coordinates(self, channels: int | None = None, gain: float = 1.0) -> Coordinates:
        """For pixels of `channels`, whose values times `gain` are in this space's units."""
        colored = (channels or self.channels) == 3
        convert = {
            "rgb": tiles.unchanged,
            "lab": color.to_lab if colored else color.grey_to_lab,
            "gray": color.to_gray if colored else tiles.unchanged,
        }[self.color_space]
        return Coordinates(self.offset / gain, self.scale * gain, self.dims, np.float32, convert)

    def from_values(self, values: Array) -> Array:
        if self.color_space == "rgb":
            return (values - self.offset) * self.scale
        samples = Samples(
            np.array(values, float, order="C"), ALL, self.coordinates(values.shape[1]), Crew()
        )
        return np.array(samples.packed().values, float)

    def to_values(self, points: Array) -> Array:
        if self.color_space == "lab":
            rgb = _lab_to_rgb(points)
            points = rgb if self.channels == 3 else rgb.mean(axis=1, keepdims=True)
        return np.broadcast_to(
            points / self.scale + self.offset, (len(points), self.channels)
        ).copy()

    def gain_for(self, image: Described, name: str) -> float:
        """Return the factor from an image's units to this space's; refuse if that is in doubt."""
        if image.channels != self.channels and {image.channels, self.channels} != {1, 3}:
            raise ValueError(
                f"{name} has {image.channels} bands, but the classes are of {self.channels}"
            )
        if image.low > image.high or image.low == image.high == 0:
            return 1.0
        ours, theirs = white_of(self), white_of(image)
        sides = (self, image)
        typed = [side for side in sides if side.kind in FULL_SCALE]
        if not typed:  # measurements, unless only one side lies in 0..1
            small, large = sorted(sides, key=lambda side: side.high)
            if not (_in_unit_range(small) and large.high > 32):
                return 1.0
        elif ours == theirs:
            return 1.0
        elif all(
            _in_unit_range(s) or s.kind == "uint8" or (s.kind == "uint16" and s.high > TWELVE_BITS)
            for s in sides
        ):
            return ours / theirs
        raise ValueError(
            f"{name} is {_range_text(image)}, but the classes are of {_range_text(self)}; "
            "scale it to that range, or give it classes of its own"
        )

    def admit(self, pixels: Pixels) -> tuple[Pixels, Coordinates]:
        """Return an image in a form that this space takes, and how to bring it here."""
        gain, values = self.gain_for(pixels, pixels.name), pixels.values
        if pixels.channels != self.channels and self.color_space != "gray":
            if self.channels == 3:
                values = np.stack([values[:, 0]] * 3, axis=1)
            elif all(np.array_equal(values[:, 0], values[:, i], equal_nan=True) for i in (1, 2)):
                values = values[:, :1].copy()
            else:
                raise ValueError(
                    f"{pixels.name} is in colour, but the classes are of grey images; "
                    'fit them with color_space="gray" to take both'
                )
            pixels = replace(pixels, values=values)
        return pixels, self.coordinates(pixels.channels, gain)


def is_lab(coordinates: Coordinates) -> bool:
    return coordinates.convert in (color.to_lab, color.grey_to_lab)


def bounds_of(image: Described) -> Bounds:
    return Bounds(image.low, image.high, not image.kind.startswith("float"))


def samples_of(pixels: Pixels, coordinates: Coordinates, crew: Crew) -> Samples:
    return Samples(pixels.values, pixels.keep, coordinates, crew, bounds_of(pixels))


def brightness(centers: Array) -> Array:
    return centers @ color.LUMINANCE if centers.shape[1] == 3 else centers.mean(axis=1)


def _in_unit_range(image: Described) -> bool:
    return image.kind.startswith(("float", "bool")) and image.low >= -0.01 and image.high <= 1.01


def _range_text(image: Described) -> str:
    return f"{image.kind} from {image.low:g} to {image.high:g}"


_FROM_XYZ = np.linalg.inv(color.TO_XYZ.astype(float))
_LAB_TO_ROOTS = np.array([[1 / 116, 1 / 116, 1 / 116], [1 / 500, 0, 0], [0, 0, -1 / 200]])


def _lab_to_rgb(lab: Array) -> Array:
    """As skimage's lab2rgb, whose import alone would take a hundred times a small call."""
    roots = lab @ _LAB_TO_ROOTS + 16 / 116
    linear = np.clip(
        np.where(roots > 0.2068966, roots**3, (roots - 16 / 116) / 7.787) @ _FROM_XYZ.T, 0, 1
    )
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
