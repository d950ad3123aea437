"""Read masks, marks and labels: pictures whose values are numbers, and not colours."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from fcmseg.io import bands, formats
from fcmseg.io.formats.photos import from_pillow
from fcmseg.io.geometry import Geometry
from fcmseg.io.raster import Array, Raster, Request


def read(source: str | os.PathLike[str] | PIL.Image.Image, max_pixels: int) -> Raster:
    """A palette's indices are kept, and a second or fourth band is alpha."""
    request = Request(max_pixels, indices=True)
    if isinstance(source, PIL.Image.Image):
        return from_pillow(source, request)
    raster = formats.read(Path(source), request)
    return bands.Choice(None, raster.may_end_in_alpha).applied(raster)


def of_array(array: Array, has_bands: bool) -> Raster:
    """The same of an array, so that it gives what its file does."""
    values = array if has_bands else array[..., None]
    return bands.Choice(None, values.shape[-1] in (2, 4)).applied(Raster(values))


def in_colors(raster: Raster) -> Raster:
    if raster.palette is None:
        return raster
    return replace(raster, values=raster.palette[raster.values[..., 0]], palette=None)


def in_colors_if_on_black(raster: Raster, only_white: bool = False) -> Raster:
    """Programs put black and one other colour in a palette in either order."""
    if raster.palette is None or raster.keep is not None:
        return raster
    used = raster.palette[np.flatnonzero(np.bincount(raster.values.ravel()))]
    others = used[used.any(axis=1)]
    is_plain = len(others) <= 1 and len(used) - len(others) <= 1
    may_be_any = not only_white and len(used) == 2
    return in_colors(raster) if is_plain and (may_be_any or (others == 255).all()) else raster


def aligned(values: Any, own: Geometry, image: Geometry) -> Any:
    """Bring a volume to the order of a scan's axes, if it covers the same voxels in another."""
    if not (own.scan and image.scan and own.axes == "ZYX" and image.is_volume):
        return values
    # From the scan's indices to those of `values`
    matrix = np.linalg.lstsq(np.array(own.scan.affine), np.array(image.scan.affine))[0][:3]
    axes = np.abs(matrix[:, :3]).argmax(axis=0).tolist()
    flipped = [axis for column, axis in enumerate(axes) if matrix[axis, column] < 0]
    expected = np.zeros((3, 4))
    expected[axes, range(3)] = 1
    expected[flipped] *= -1
    expected[flipped, 3] = [values.shape[axis] - 1 for axis in flipped]
    if not np.allclose(matrix, expected, rtol=0, atol=0.05):
        return values
    return np.flip(values, tuple(flipped)).transpose(*axes, *range(3, values.ndim))
