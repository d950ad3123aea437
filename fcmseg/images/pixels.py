"""Bring any image to one form: rows of channels, and which of them to use."""

import math
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fcmseg.engine.options import Options
from fcmseg.engine.summaries import ALL, flat
from fcmseg.engine.threads import CHUNK, Crew
from fcmseg.errors import FileError, OptionError
from fcmseg.files import reading
from fcmseg.files.raster import Raster, check_size
from fcmseg.files.video import Frame
from fcmseg.kernels.histograms import finite_range
from fcmseg.kernels.jit import Array

_STORED_AS = {"bool": np.uint8, "int8": np.int16, "float16": np.float32}
_NATIVE = ("uint8", "uint16", "int16", "float32", "float64")


@dataclass(frozen=True, eq=False)
class Pixels:
    values: Array  # (pixels, channels), contiguous
    shape: tuple[int, ...]  # of the labels
    keep: Array  # flat uint8, or empty if every pixel is used
    kind: str  # the dtype that the image came in
    low: float  # of the pixels that are used; above `high` if there are none
    high: float
    name: str = "the image"
    is_volume: bool = True  # a third axis is space, not time
    placement: dict[str, Any] = field(default_factory=dict)
    pixel_size: tuple[float, float, str] | None = None

    @property
    def channels(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    @property
    def image(self) -> Array:
        return self.values.reshape(*self.shape, self.channels)

    @property
    def axes(self) -> str:
        """The labels' axes, as a TIFF names them."""
        return ("ZYX" if self.is_volume else "TYX")[-len(self.shape) :]

    def part(self, index: tuple[Any, ...]) -> "Pixels":
        image = np.ascontiguousarray(self.image[index])
        keep = self.keep.reshape(self.shape)[index].flatten() if len(self.keep) else ALL
        return replace(
            self, values=image.reshape(-1, self.channels), shape=image.shape[:-1], keep=keep
        )


def is_chunked(image: Any) -> bool:
    array = image.values if isinstance(image, Raster) else image
    return hasattr(array, "__dask_graph__") and hasattr(array, "numblocks")


def to_pixels(image: Any, options: Options, crew: Crew, private: bool = True) -> Pixels:
    """Read or take `image`. With `private`, the result shares no memory with the caller."""
    if isinstance(image, (str, os.PathLike)):
        raster, private = _read(Path(image), options.max_pixels), False
    elif isinstance(image, Image.Image):
        check_size("the image", image.size[::-1], 1, options.max_pixels)
        raster, private = reading.from_pillow(image), False
    elif isinstance(image, (Raster, Frame)):
        raster = image.raster if isinstance(image, Frame) else image
    else:
        raster = from_array(image, options.channel_axis)
        check_size(
            "the image", raster.values.shape[:-1], raster.values.shape[-1], options.max_pixels
        )
    return from_raster(
        raster, chosen(raster.values.shape[:-1], raster.name, options), crew, private
    )


def _read(path: Path, max_pixels: int) -> Raster:
    if path.is_dir() or reading.is_video(path):
        what = "a folder" if path.is_dir() else "a video"
        raise FileError(f"{path} is {what}, not one image; use segment_folder, or fit and frames")
    return reading.read_image(path, max_pixels)


def channels_last(array: Any, channel_axis: Any) -> tuple[Any, bool]:
    """Return the array with a last axis of channels, and whether the last of them is alpha."""
    if array.dtype.kind not in "buif":
        raise ValueError(f"an image must hold real numbers, not {array.dtype}")
    shape, guessed = array.shape, isinstance(channel_axis, str)
    if guessed:
        channel_axis = -1 if array.ndim > 2 and shape[-1] in (1, 3, 4) else None
    if channel_axis is not None and not -array.ndim <= channel_axis < array.ndim:
        raise OptionError(f"channel_axis is {channel_axis}, but the image has shape {shape}")
    array = array[..., None] if channel_axis is None else np.moveaxis(array, channel_axis, -1)
    if array.ndim not in (3, 4) or not array.size:
        hint = "; pass channel_axis" if len(shape) == 4 and array.size else ""
        raise ValueError(
            f"an image needs pixels on two or three axes, besides channels, not shape {shape}{hint}"
        )
    return array, guessed and array.shape[-1] == 4


def from_array(image: Any, channel_axis: Any) -> Raster:
    values, has_alpha = channels_last(np.asarray(image), channel_axis)
    values, keep = (values[..., :-1], values[..., -1] > 0) if has_alpha else (values, None)
    if np.ma.is_masked(image):
        shown = ~channels_last(np.ma.getmaskarray(image), channel_axis)[0].any(axis=-1)
        keep = shown if keep is None else keep & shown
    return Raster(values, keep, is_volume=True)


def from_raster(raster: Raster, keep: Array | None, crew: Crew, private: bool) -> Pixels:
    source, shape = raster.values, raster.values.shape[:-1]
    kind = source.dtype.name
    if kind in _NATIVE or kind in _STORED_AS:
        dtype = np.dtype(_STORED_AS.get(kind, kind))
    else:
        small = source.dtype.kind != "f" and max(-int(source.min()), int(source.max())) < 1 << 24
        dtype = np.dtype(np.float32 if small else np.float64)
    if private or source.dtype != dtype or not (source.flags.c_contiguous and source.flags.aligned):
        source = _copy(source, dtype, crew)
    values = source.reshape(-1, source.shape[-1])
    used = ALL
    for mask in (raster.keep, keep):
        if mask is not None and not mask.all():
            mask = np.broadcast_to(mask, shape).reshape(-1)
            used = mask.astype(np.uint8) if not len(used) else used & mask
    pixels = Pixels(
        values, shape, used, kind, 0.0, 255.0,
        raster.name, raster.is_volume, raster.placement, raster.pixel_size,
    )  # fmt: skip
    if kind == "uint8":
        return pixels if not len(used) or used.any() else replace(pixels, low=np.inf)
    return _with_range(pixels, crew)


def _copy(source: Array, dtype: np.dtype, crew: Crew) -> Array:
    target = np.empty(source.shape, dtype)
    rows = max(1, 4 * CHUNK * len(source) // math.prod(source.shape[:-1]))

    def copy_rows(start: int, stop: int) -> None:
        if source.strides[-2:] == target.strides[-2:] or source.shape[-1] > 4:
            target[start:stop] = source[start:stop]
            return
        for channel in range(source.shape[-1]):  # NumPy is slow when its inner loop is this short
            target[start:stop, ..., channel] = source[start:stop, ..., channel]

    crew.over(len(source), copy_rows, rows)
    return target


def _with_range(pixels: Pixels, crew: Crew) -> Pixels:
    """Find the range of the pixels in use, and leave out NaN, infinity and the largest float."""
    values, keep = pixels.values, pixels.keep
    largest = float(np.finfo(values.dtype).max) if values.dtype.kind == "f" else np.inf
    if not len(keep):
        ends = np.array(
            crew.over(len(values), lambda a, b: (values[a:b].min(), values[a:b].max())), float
        )
        if (np.abs(ends) < largest).all():
            return replace(pixels, low=float(ends.min()), high=float(ends.max()))
        keep = np.ones(len(values), np.uint8)
    rows = flat(values).reshape(values.shape)
    lows, highs = zip(
        *crew.over(len(values), lambda a, b: finite_range(rows[a:b], keep[a:b], largest)),
        strict=True,
    )
    return replace(pixels, keep=keep, low=min(lows), high=max(highs))


def chosen(shape: tuple[int, ...], name: str, options: Options) -> Array | None:
    """The pixels that `mask` and `roi` choose. A flat mask or box serves every frame."""
    keep: Any = None
    if options.mask is not None:
        keep = read_mask(options.mask, options.max_pixels)
        if keep.shape not in (shape, shape[-2:]) and keep.ndim > 2 and keep.shape[-1] in (1, 3):
            keep = keep.any(axis=-1)
        check_mask_shape(keep.shape, shape, name)
    if options.roi is not None:
        box = box_slices(options.roi, shape, name)
        inside = np.zeros(shape[-len(box) :], bool)
        inside[box] = True
        keep = inside if keep is None else keep & inside
    if keep is not None and not keep.any():
        where = " inside roi" if options.roi is not None else ""
        raise ValueError(f"mask is empty{where}: it must be true or white at the pixels to use")
    return keep


def check_mask_shape(mask_shape: tuple[int, ...], shape: tuple[int, ...], name: str) -> None:
    if mask_shape not in (shape, shape[-2:]):
        raise ValueError(
            f"mask is {size_text(mask_shape)}, but {name} is {size_text(shape)}; "
            "pass a mask of the image's size"
        )


def box_slices(roi: Any, shape: tuple[int, ...], name: str) -> tuple[slice, ...]:
    half = len(roi) // 2
    box = tuple(slice(int(a), int(b)) for a, b in zip(roi[:half], roi[half:], strict=True))
    if half > len(shape) or not all(
        s.start < s.stop <= n for s, n in zip(box, shape[-half:], strict=True)
    ):
        raise ValueError(
            f"roi {tuple(map(int, roi))} is empty or outside {name}, which is {size_text(shape)}; "
            "pass (top, left, bottom, right)"
        )
    return box


def read_mask(mask: Any, max_pixels: int) -> Array:
    if isinstance(mask, (str, os.PathLike, Image.Image)):
        raster = (
            reading.from_pillow(mask)
            if isinstance(mask, Image.Image)
            else reading.read_image(mask, max_pixels)
        )
        level = raster.values.max(axis=-1)
        shown = True if raster.keep is None else raster.keep
        if raster.keep is not None and not raster.keep.all() and not (level * shown).any():
            return raster.keep  # painted in black on a transparent layer
        # Half way, because JPEG and soft brushes blur black and white.
        return np.asarray((level > (level * shown).max() / 2) & shown)
    array = np.asarray(mask)
    if array.dtype.kind not in "buif" or array.ndim < 2:
        raise OptionError(f"mask must be an array of the image's size, or a file, not {mask!r:.60}")
    return array if array.dtype == bool else np.asarray(array > 0)


def size_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
