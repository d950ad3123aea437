"""The pixels that the options `mask` and `roi` choose. A flat mask or box serves every frame."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from fcmseg.errors import InputError, OptionError
from fcmseg.io import formats
from fcmseg.io.formats.photos import from_pillow
from fcmseg.io.raster import Array, Box, size_text
from fcmseg.options import Options


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__") and hasattr(array, "numblocks")


@dataclass(frozen=True, eq=False)
class Selection:
    mask: Any  # of bool, for the last axes of the image; or None
    roi: Box | None  # of the last axes too

    @classmethod
    def of(cls, options: Options, shape: tuple[int, ...], name: str) -> "Selection":
        roi = None if options.roi is None else _box(options.roi, shape, name)
        if options.mask is None:
            return cls(None, roi)
        mask = read_mask(options.mask, options.max_pixels)
        if mask.shape not in (shape, shape[-2:]) and mask.ndim > 2 and mask.shape[-1] in (1, 3):
            mask = mask.any(axis=-1)
        if mask.shape not in (shape, shape[-2:]):
            raise InputError(
                f"mask is {size_text(mask.shape)}, but {name} is {size_text(shape)}; "
                "pass a mask of the image's size"
            )
        if not is_dask(mask) and not mask[(..., *(roi or ())[-mask.ndim :])].any():
            where = " inside roi" if roi else ""
            raise InputError(f"mask is empty{where}: it must be true or white at the pixels to use")
        return cls(mask, roi)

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


def read_mask(mask: Any, max_pixels: int) -> Any:
    """Return a NumPy or Dask array of bool."""
    if isinstance(mask, PIL.Image.Image):
        raster = from_pillow(mask)
    elif isinstance(mask, (str, os.PathLike)):
        raster = formats.read(Path(mask), max_pixels)
    else:
        array = mask if is_dask(mask) else np.asarray(mask)
        if array.dtype.kind not in "buif" or array.ndim < 2:
            raise OptionError(
                f"mask must be an array of the image's size, or a file, not {mask!r:.60}"
            )
        return array if array.dtype == bool else array > 0
    level = raster.values.max(axis=-1)
    shown = True if raster.keep is None else raster.keep
    if raster.keep is not None and not raster.keep.all() and not (level * shown).any():
        return raster.keep  # painted in black on a transparent layer
    # Half way, because JPEG and soft brushes blur black and white.
    return (level > (level * shown).max() / 2) & shown
