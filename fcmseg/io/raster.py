"""What every reader returns, and the checks that they share."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fcmseg.errors import FileError, InputError, OptionError
from fcmseg.io.axes import AxisLayout
from fcmseg.io.geometry import Geometry

Array = NDArray[Any]
Box = tuple[slice, ...]  # a slice for each axis of the labels

ORIENTATION = 274  # the EXIF and TIFF tag
BANDS_IN_A_PIXEL = 4  # more count as further pixels, towards the limit


class Request(NamedTuple):
    """How a file is to be read."""

    max_pixels: int
    channel_axis: Any = "auto"
    indices: bool = False  # of a palette, in place of its colours


@dataclass(frozen=True, eq=False)
class Raster:
    """An upright image with its bands last, as its source gives it.

    `bands.Choice` settles the fields that depend on which bands are used.
    """

    values: Array  # on the geometry's axes, then bands
    keep: Array | None = None  # False at pixels that are left out, whatever the bands
    geometry: Geometry = field(default_factory=Geometry)
    name: str = "the image"
    alpha: Array | None = None  # that the file declares, and that is no longer among the values
    may_end_in_alpha: bool = False  # only the last band's values can tell
    premultiplied: bool = False  # by that alpha
    nodata: tuple[float, ...] = ()
    masked: Array | None = None  # of the values' shape; True where one is missing
    palette: Array | None = None  # 8-bit RGB, if the values are its indices
    lossy: bool = False

    @classmethod
    def of(
        cls, array: Any, layout: AxisLayout, masked: Any = None, name: str = "the image"
    ) -> "Raster":
        """Of a NumPy or Dask array. `masked` has its shape."""
        if array.dtype.kind not in "buif":
            raise InputError(f"an image must hold real numbers, not {array.dtype}")
        values = layout.arranged(array)
        return cls(
            values,
            geometry=_bare(layout.axes),
            name=name,
            may_end_in_alpha=layout.guessed and values.shape[-1] == 4,
            masked=None if masked is None else layout.arranged(masked),
        )


_bare = functools.cache(Geometry)


@dataclass(frozen=True, eq=False)
class StoredRaster:
    """A raster in a file that is read a box at a time, on any thread or machine."""

    read: Callable[[Box], Raster]
    shape: tuple[int, ...]  # of the labels
    piece_shape: tuple[int, ...]  # of the pieces in which the file is stored
    n_bands: int
    geometry: Geometry
    name: str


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


def counted_pixels(shape: Sequence[int], bands: int) -> int:
    return math.prod(shape) * max(bands, BANDS_IN_A_PIXEL) // BANDS_IN_A_PIXEL


def check_size(name: object, shape: tuple[int, ...], bands: int, max_pixels: int) -> None:
    needed = counted_pixels(shape, bands)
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
