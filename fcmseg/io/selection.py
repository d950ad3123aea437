"""The pixels that the options `mask` and `roi` choose. A flat mask or box serves every frame."""

import functools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image

from fcmseg.errors import InputError, OptionError
from fcmseg.io import annotations, soft_edges
from fcmseg.io.geometry import Geometry
from fcmseg.io.raster import Array, Box, Raster, size_text
from fcmseg.options import Options


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__") and hasattr(array, "numblocks")


@dataclass(frozen=True, eq=False)
class Mask:
    """The option `mask`, once it is read."""

    chosen: Any  # a NumPy or Dask array of bool
    geometry: Geometry
    notes: tuple[str, ...] = ()
    may_be_empty: bool = False  # as one of a folder's is, in a frame without its thing

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.chosen, dtype)


@dataclass(frozen=True, eq=False)
class Selection:
    mask: Any  # of bool, for the last axes of the image; or None
    roi: Box | None  # of the last axes too
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, options: Options, shape: tuple[int, ...], geometry: Geometry, name: str
    ) -> "Selection":
        roi = None if options.roi is None else _box(options.roi, shape, name)
        if options.mask is None:
            return cls(None, roi)
        read = read_mask(options.mask, options.max_pixels)
        mask = annotations.aligned(read.chosen, read.geometry, geometry)
        if mask.shape != shape[-mask.ndim :] and mask.ndim > 2 and mask.shape[-1] <= 4:
            mask = _of_picture(annotations.of_array(np.asarray(mask), has_bands=True))
        if mask.shape != shape[-mask.ndim :]:
            raise InputError(
                f"mask is {size_text(mask.shape)}, but {name} is {size_text(shape)}; "
                "pass a mask of the image's size"
            )
        if (
            not (is_dask(mask) or read.may_be_empty)
            and not mask[(..., *(roi or ())[-mask.ndim :])].any()
        ):
            where = " inside roi" if roi else ""
            raise InputError(f"mask is empty{where}: it must be true or white at the pixels to use")
        if mask is read.chosen and geometry.lies_apart_from(read.geometry, shape):
            note = f"mask says that it lies elsewhere than {name}; it is laid on pixel by pixel"
            return cls(mask, roi, (note,))
        return cls(mask, roi, read.notes)

    def within(self, box: Box) -> Array | None:
        """The chosen pixels of a box, as an array that broadcasts to it; None for all."""
        chosen = None if self.mask is None else np.asarray(self.mask[box[-self.mask.ndim :]])
        if self.roi is None:
            return chosen
        sides = box[-len(self.roi) :]
        inside = np.zeros([side.stop - side.start for side in sides], bool)
        overlap = [
            slice(max(0, wanted.start - side.start), max(0, wanted.stop - side.start))
            for wanted, side in zip(self.roi, sides, strict=True)
        ]
        inside[tuple(overlap)] = True
        return inside if chosen is None else chosen & inside


def _box(roi: Any, shape: tuple[int, ...], name: str) -> Box:
    half = len(roi) // 2
    box = tuple(slice(int(a), int(b)) for a, b in zip(roi[:half], roi[half:], strict=True))
    if half > len(shape) or not all(
        side.start < side.stop <= n for side, n in zip(box, shape[-half:], strict=True)
    ):
        raise InputError(
            f"roi {tuple(map(int, roi))} is empty or outside {name}, which is {size_text(shape)}; "
            "pass (top, left, bottom, right)"
        )
    return box


def read_mask(mask: Any, max_pixels: int) -> Mask:
    if isinstance(mask, Mask):
        return mask
    if isinstance(mask, (str, os.PathLike, PIL.Image.Image)):
        raster = annotations.read(mask, max_pixels)
        chosen = _of_picture(annotations.in_colors_if_on_black(raster))
        if chosen.all() and np.ptp(raster.values, axis=(0, 1)).any():
            note = f"mask {raster.name} is nowhere black, so it leaves out no pixel"
            return Mask(chosen, raster.geometry, (note,))
        return Mask(chosen, raster.geometry)
    array = mask if is_dask(mask) else np.asarray(np.ma.filled(mask, 0))
    if array.dtype.kind not in "buif" or array.ndim < 2:
        raise OptionError(f"mask must be an array of the image's size, or a file, not {mask!r:.60}")
    if array.dtype == np.uint8 and not is_dask(array) and array.shape[-1] > 4:
        return Mask(_of_picture(Raster(array[..., None])), Geometry())
    return Mask(array if array.dtype == bool else array > 0, Geometry())


def _of_picture(raster: Raster) -> Array:
    level = functools.reduce(np.maximum, np.moveaxis(raster.values, -1, 0))
    is_grey = level.dtype == np.uint8 and raster.palette is None
    is_soft = raster.lossy or (is_grey and soft_edges.is_soft_black_and_white(level, False))
    chosen = level > (level.max() // 2 if is_soft else 0)
    chosen = chosen if raster.keep is None else chosen & raster.keep
    if raster.alpha is not None and not raster.alpha.all() and not chosen.any():
        return raster.alpha > 0  # painted in black on a transparent layer
    return np.asarray(chosen)
