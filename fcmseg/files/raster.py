"""What every reader returns, and the checks that they share."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcmseg.errors import FileError

Array = NDArray[Any]

ORIENTATION = 274  # the EXIF and TIFF tag
NODATA = 42113  # the TIFF tag of GDAL
BANDS_IN_A_PIXEL = 4  # more count as further pixels, towards the limit


@dataclass(frozen=True, eq=False)
class Raster:
    """An upright image, with channels last and no alpha."""

    values: Array  # (rows, columns, channels), after an axis of frames if there are several
    keep: Array | None = None  # False where transparent or nodata
    is_volume: bool = False  # the frames are slices in space, not moments in time
    placement: dict[str, Any] = field(default_factory=dict)  # tifffile's arguments that place it
    pixel_size: tuple[float, float, str] | None = None  # height, width, unit
    name: str = "the image"
    alpha: Array | None = None


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Decoders raise errors of every type for a damaged file; make them one, which names it."""
    try:
        yield
    except (FileError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise FileError(f"cannot read {path}: {cause}") from error


def check_size(name: object, shape: tuple[int, ...], bands: int, max_pixels: int) -> None:
    needed = math.prod(shape) * max(bands, BANDS_IN_A_PIXEL) // BANDS_IN_A_PIXEL
    if needed > max_pixels:
        size = "x".join(map(str, shape)) + (f" with {bands} bands" * (bands > BANDS_IN_A_PIXEL))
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


def without_alpha(values: Array) -> tuple[Array, Array | None]:
    """Split grey-alpha or RGBA into colour and alpha."""
    if values.shape[-1] not in (2, 4):
        return values, None
    return values[..., :-1], values[..., -1]
