"""Read one image's marks, in every form that people make them. Numbers are taken as they are."""

import functools
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from fcmseg.errors import InputError
from fcmseg.io import annotations, soft_edges
from fcmseg.io.image import Pixels
from fcmseg.io.raster import Raster, size_text
from fcmseg.kernels.views import Array
from fcmseg.teaching import soft_paint

Color = tuple[int, int, int]
Key = int | Color

MOST_NUMBERS = 256
PHOTO_GREYS = 32  # marks with more numbers than this must have them in solid areas


@dataclass(frozen=True, eq=False)
class Marks:
    name: str
    keys: list[Any]  # the numbers, or the colours, that occur
    places: Array  # of each pixel's in `keys`; one past the end where the file marks nothing
    palette: dict[int, Color] | None = None  # the colours in which a file shows its numbers
    tolerance: int = 0  # within which another image's colour is the same paint
    sizes: Array | None = None  # the pixels that each of `places` stands for, if not one

    @property
    def is_painted(self) -> bool:
        return any(isinstance(key, tuple) for key in self.keys)


def read(marks: Any, image: Pixels, max_pixels: int, noun: str = "the marks") -> Marks:
    name = str(marks) if isinstance(marks, (str, os.PathLike)) else noun
    raster = _raster(marks, image, max_pixels)
    if raster.values.shape[:-1] != image.shape:
        raise InputError(
            f"the size of {name} is {size_text(raster.values.shape[:-1])}, but that of "
            f"{image.name} is {size_text(image.shape)}; pass marks of the image's size"
            + ", or channel_axis=-1 if its last axis is bands"
            * (raster.values.shape[:-1] == image.shape[:-1])
        )
    if raster.palette is not None and not _is_smooth(raster.values[..., 0]):
        return _numbers(raster, name)
    raster = annotations.in_colors(raster)
    values, alpha = raster.values, raster.alpha
    if values.shape[-1] not in (1, 3):
        raise InputError(f"{name} has {values.shape[-1]} bands; pass numbers or colours")
    if alpha is not None and alpha.min() <= alpha.max() / 2:
        return _painted(raster, _as_bytes(alpha), name)
    tint = np.ptp(_as_bytes(values), axis=-1).max() if values.shape[-1] == 3 else 0
    if tint > raster.lossy * soft_paint.SAME_IF_LOSSY // 2:
        return _painted(raster, None if raster.keep is None else 255 * raster.keep, name)
    return _numbers(raster, name)


def _raster(marks: Any, image: Pixels, max_pixels: int) -> Raster:
    if isinstance(marks, (str, os.PathLike, Image.Image)):
        raster = annotations.in_colors_if_on_black(
            annotations.read(marks, max_pixels), only_white=True
        )
        align = functools.partial(annotations.aligned, own=raster.geometry, image=image.geometry)
        keep = None if raster.keep is None else align(raster.keep)
        return replace(raster, values=align(raster.values), keep=keep)
    given = getattr(marks, "labels", marks)
    array = np.asarray(given)
    if array.dtype.kind not in "buif" or array.ndim < 2:
        raise InputError(
            f"marks must be an array of the image's size, or a file, not {marks!r:.60}"
        )
    has_bands = array.shape != image.shape and array.ndim > 2 and array.shape[-1] <= 4
    raster = annotations.of_array(array, has_bands)
    if not np.ma.is_masked(given):
        return raster
    return replace(
        raster, keep=~np.ma.getmaskarray(given).reshape(*raster.values.shape[:-1], -1)[..., 0]
    )


def _as_bytes(values: Array) -> Array:
    if values.dtype.kind in "bf" and np.nanmax(values) <= 1:
        return np.rint(np.nan_to_num(values * 255.0)).astype(np.uint8)
    return (values >> 8 if values.dtype == np.uint16 and values.max() > 255 else values).astype(
        np.uint8
    )


def _is_smooth(numbers: Array) -> bool:
    """Whether many of them lie only at edges, or nowhere in areas: as in a photo, or soft paint."""
    used = np.unique(numbers)
    return (
        len(used) > PHOTO_GREYS
        and len(np.unique(numbers[soft_edges.inside(numbers)])) < len(used) / 2
    )


def _painted(raster: Raster, alpha: Array | None, name: str) -> Marks:
    rgb = np.broadcast_to(_as_bytes(raster.values), (*raster.values.shape[:-1], 3))
    numbers, paints, tolerance = soft_paint.paints_in(rgb, alpha, raster.lossy, name)
    keys = list(map(tuple, paints.tolist()))
    return Marks(name, keys, np.minimum(numbers, len(keys)), tolerance=tolerance)


def _numbers(raster: Raster, name: str) -> Marks:
    grey = raster.values[..., 0]
    marked = np.isfinite(grey) if raster.keep is None else np.isfinite(grey) & raster.keep
    used = _used(grey, marked)
    is_grey = raster.palette is None and len(used) > 2 and used[0] >= 0 and used[-1] < 1 << 16
    if is_grey and soft_edges.is_soft_black_and_white(_as_grey(grey, used[-1]), raster.lossy):
        grey = (_as_grey(grey, used[-1]) > 127) * np.uint8(255)
        used = _used(grey, marked)
    elif len(used) > MOST_NUMBERS or (len(used) > 2 and raster.lossy) or is_photo(grey, used):
        raise InputError(
            f"{name} has {len(used)} shades of grey, so its classes are unclear; "
            "save a black and white mask, or class numbers, as PNG"
        )
    if (used % 1).any():
        raise InputError(
            f"{name} must hold whole class numbers, not fractions such as {used[used % 1 > 0][0]:g}"
        )
    places = np.where(marked, np.searchsorted(used, grey), len(used))
    keys, palette = [int(number) for number in used], None
    if raster.palette is not None:
        palette = {key: tuple(raster.palette[key].tolist()) for key in keys}
    return Marks(name, keys, places.astype(np.min_scalar_type(len(keys))), palette)


def _used(grey: Array, marked: Array) -> Array:
    """The distinct numbers. Marks come in long runs, so only the first of each is sorted."""
    own = grey[marked]
    return np.union1d(own[:1], own[1:][own[1:] != own[:-1]])


def _as_grey(values: Array, largest: float) -> Array:
    white = 1 if largest <= 1 else 255 if largest <= 255 else 65535
    return np.rint(np.nan_to_num(values) * (255 / white)).clip(0, 255).astype(np.uint8)


def is_photo(grey: Array, used: Array) -> bool:
    return len(used) > PHOTO_GREYS and soft_edges.inside(grey).mean() < 0.5
