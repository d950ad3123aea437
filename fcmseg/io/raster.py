"""What every reader returns, and the checks that they share."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fcmseg.errors import FileError, InputError, OptionError
from fcmseg.io.geometry import Geometry

Array = NDArray[Any]
Box = tuple[slice, ...]  # a slice for each axis of the labels

ORIENTATION = 274  # the EXIF and TIFF tag
BANDS_IN_A_PIXEL = 4  # more count as further pixels, towards the limit


@dataclass(frozen=True, eq=False)
class Raster:
    """An upright image, with channels last and no alpha."""

    values: Array  # (rows, columns, channels), after an axis of frames if there are several
    keep: Array | None = None  # False where transparent or nodata
    geometry: Geometry = field(default_factory=Geometry)
    name: str = "the image"
    alpha: Array | None = None


@dataclass(frozen=True, eq=False)
class StoredRaster:
    """A raster in a file that is read a box at a time, on any thread or machine."""

    read: Callable[[Box], Raster]
    shape: tuple[int, ...]  # of the labels
    piece_shape: tuple[int, ...]  # of the pieces in which the file is stored
    geometry: Geometry
    name: str


class ChannelLayout(NamedTuple):
    """Where an array has its channels."""

    axis: int | None
    has_alpha: bool  # as the last of them

    @classmethod
    def of(cls, array: Any, channel_axis: Any) -> "ChannelLayout":
        if array.dtype.kind not in "buif":
            raise InputError(f"an image must hold real numbers, not {array.dtype}")
        shape, guessed = array.shape, isinstance(channel_axis, str)
        if guessed:
            channel_axis = -1 if len(shape) > 2 and shape[-1] in (1, 3, 4) else None
        if channel_axis is not None and not -len(shape) <= channel_axis < len(shape):
            raise OptionError(f"channel_axis is {channel_axis}, but the image has shape {shape}")
        if len(shape) - (channel_axis is not None) not in (2, 3) or 0 in shape:
            hint = "; pass channel_axis" if len(shape) == 4 and 0 not in shape else ""
            raise InputError(
                "an image needs pixels on two or three axes, besides channels, "
                f"not shape {shape}{hint}"
            )
        if channel_axis is None:
            return cls(None, False)
        return cls(channel_axis % len(shape), guessed and shape[-1] == 4)

    def channels_last(self, array: Any) -> Any:
        if self.axis is None:
            return array[..., None]
        return array if self.axis == array.ndim - 1 else np.moveaxis(array, self.axis, -1)

    def raster(self, array: Any, masked: Any = None, name: str = "the image") -> Raster:
        """Of a NumPy or Dask array. `masked` has its shape, and is True at values to leave out."""
        values, keep = self.channels_last(array), None
        if masked is not None:
            keep = ~self.channels_last(masked).any(axis=-1)
        if self.has_alpha:
            values, shown = values[..., :-1], values[..., -1] > 0
            keep = shown if keep is None else keep & shown
        return Raster(values, keep, Geometry.of_volume(values.ndim - 1), name)


@contextlib.contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Decoders raise errors of every type for a damaged file; make them one, which names it."""
    try:
        yield
    except (FileError, OptionError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise FileError(f"cannot read {path}: {cause}") from error


def size_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def check_size(name: object, shape: tuple[int, ...], bands: int, max_pixels: int) -> None:
    needed = math.prod(shape) * max(bands, BANDS_IN_A_PIXEL) // BANDS_IN_A_PIXEL
    if needed > max_pixels:
        size = size_text(shape) + (f" with {bands} bands" * (bands > BANDS_IN_A_PIXEL))
        raise FileError(
            f"{name} is {size}, over the limit of {max_pixels:,} pixels; "
            f"if it is really that large, raise max_pixels (--max-pixels) to {needed}"
        )


def upright(values: Array, orientation: Any) -> Array:
    """Obey an orientation tag, on the axes (..., rows, columns, channels)."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(-2, -3)
    flipped = {2: (-2,), 3: (-2, -3), 4: (-3,), 6: (-2,), 7: (-2, -3), 8: (-3,)}
    return np.flip(values, flipped.get(orientation, ()))
