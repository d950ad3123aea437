"""Read the marks that teach classes, in every form that people make them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fcmseg.errors import InputError
from fcmseg.image_space import brightness
from fcmseg.io import formats
from fcmseg.io.formats.photos import from_pillow
from fcmseg.io.formats.png import read_indices
from fcmseg.io.raster import size_text
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.palettes import hex_of

SAME_PAINT = 48  # colours this close, in 8-bit RGB, are one paint
MOST_PAINTS = 32
SOLID = 0.1  # of a paint's pixels lie within its strokes; blends at an edge have none there


@dataclass(frozen=True, eq=False)
class Marks:
    """Class numbers, or indices into `paints`; 255 where unmarked."""

    numbers: Array
    paints: Array | None = None
    two_tone: bool = False  # only 0 and 255: black and white, unless other images have classes


def read(marks: Any, shape: tuple[int, ...], image_name: str, max_pixels: int) -> Marks:
    name = str(marks) if isinstance(marks, (str, os.PathLike)) else "the marks"
    values, alpha = _layers(marks, shape, max_pixels)
    if values.shape[:-1] != shape:
        raise InputError(
            f"the size of {name} is {size_text(values.shape[:-1])}, but that of {image_name} is "
            f"{size_text(shape)}; pass marks of the image's size"
        )
    if alpha is not None and alpha.min() <= alpha.max() / 2:
        rgb = np.broadcast_to(_as_bytes(values), (*shape, 3))
        return _painted(rgb, alpha > alpha.max() / 2, name)
    if values.shape[-1] == 3 and np.ptp(_as_bytes(values), axis=-1).max() > SAME_PAINT // 2:
        return _painted(_as_bytes(values), np.ones(shape, bool), name)
    return _numbers(values[..., 0], name)


def _layers(marks: Any, shape: tuple[int, ...], max_pixels: int) -> tuple[Array, Array | None]:
    """Return the marks with channels last, and their alpha if they have any."""
    if isinstance(marks, (str, os.PathLike)):
        indices = read_indices(Path(marks), max_pixels)
        if indices is not None:
            return indices[..., None], None
        raster = formats.read(Path(marks), max_pixels)
        return raster.values, raster.keep if raster.alpha is None else raster.alpha
    if isinstance(marks, Image.Image):
        raster = from_pillow(marks)
        return raster.values, raster.alpha
    array = np.asarray(getattr(marks, "labels", marks))
    if array.dtype.kind not in "buif" or array.ndim < 2:
        raise InputError(
            f"marks must be an array of the image's size, or a file, not {marks!r:.60}"
        )
    if array.shape == shape or array.ndim == 2 or array.shape[-1] > 4:
        return array[..., None], None
    return (array[..., :-1], array[..., -1]) if array.shape[-1] in (2, 4) else (array, None)


def _as_bytes(values: Array) -> Array:
    unit = values.dtype.kind in "bf" and values.max() <= 1
    return (
        values * 255.0 if unit else values >> 8 if values.dtype == np.uint16 else values
    ).astype(np.uint8)


def _numbers(grey: Array, name: str) -> Marks:
    """Tell class numbers from black and white, whose edges may be soft."""
    if grey.dtype == bool:
        return Marks(grey.astype(np.uint8))
    if grey.dtype.kind == "f" and grey.min() >= 0 and grey.max() <= 1:
        grey = grey * 255
    elif grey.dtype == np.uint16 and grey.max() > 255:
        grey = grey >> 8
    if not (grey.min() >= 0 and grey.max() <= 255):
        raise InputError(
            f"{name} must hold classes from 0 to 254, and 255 where unmarked, not values from "
            f"{grey.min()} to {grey.max()}"
        )
    levels = np.rint(grey).astype(np.uint8) if grey.dtype.kind == "f" else grey.astype(np.uint8)
    counts = np.bincount(levels.ravel(), minlength=256)
    used = np.flatnonzero(counts)
    between = used[(used > 0) & (used < LEFT_OUT)]
    if not len(between):
        return Marks(levels, two_tone=True)
    if len(used) < 8 and used[0] == 0 and used[-1] == 255 and np.ptp(np.diff(used)) <= 2:
        raise InputError(
            f"{name} has the greys {', '.join(map(str, used))}, so white may be a class or "
            "unmarked; number the classes 0, 1, 2, or paint them in colours"
        )
    solid = np.bincount(levels[_inside(levels)], minlength=256)
    greys = between[(between > 48) & (between < 208)]
    blurred = (len(between) > 12 and between[-1] > 128) or (
        len(greys) > 0 and not solid[between].any()
    )
    if not blurred and grey.dtype.kind == "f" and not np.array_equal(levels, grey):
        raise InputError(f"{name} must hold whole class numbers, not fractions")
    if not blurred:
        return Marks(levels)
    if (
        solid[greys].sum() > 0.25 * counts[greys].sum() + 0.002 * levels.size
        or counts[greys].sum() > levels.size / 3
    ):
        raise InputError(
            f"{name} has {len(used)} shades of grey, so its classes are unclear; "
            "save a black and white mask, or class numbers, as PNG"
        )
    return Marks((levels > 127) * np.uint8(255), two_tone=True)


def _inside(values: Array) -> Array:
    """The pixels that equal those to their right and below, and so are no blend at an edge."""
    inside = np.zeros(values.shape, bool)
    corner = values[..., :-1, :-1]
    inside[..., :-1, :-1] = (
        (corner == values[..., 1:, :-1])
        & (corner == values[..., :-1, 1:])
        & (corner == values[..., 1:, 1:])
    )
    return inside


def _painted(rgb: Array, marked: Array, name: str) -> Marks:
    codes = np.where(marked, rgb @ np.array([1 << 16, 1 << 8, 1], np.int32), -1)
    found, which, counts = np.unique(codes[marked], return_inverse=True, return_counts=True)
    colors = np.stack([found >> 16, found >> 8 & 255, found & 255], axis=1)
    solid = np.bincount(which[_inside(codes)[marked]], minlength=len(found))
    paint_of, paints = np.full(len(found), LEFT_OUT, np.uint8), list[Array]()
    waiting = np.ones(len(found), bool)
    while waiting.any() and len(paints) <= MOST_PAINTS:
        top = np.argmax(counts * waiting)
        # One-pixel lines have no inside, but unlike blends they are a good part of the marks.
        if solid[top] >= max(4, SOLID * counts[top]) or counts[top] >= 0.02 * counts.sum():
            alike = waiting & (np.abs(colors - colors[top]).max(axis=1) <= SAME_PAINT)
            paint_of[alike], waiting[alike] = len(paints), False
            paints.append(colors[top])
        else:
            waiting &= (solid >= np.maximum(4, SOLID * counts)) & (counts < counts[top])
    if len(paints) > MOST_PAINTS or counts[paint_of != LEFT_OUT].sum() < 0.7 * counts.sum():
        raise InputError(
            f"{name} has {len(found)} colours, so its classes are unclear; paint each class in "
            "one plain colour on a transparent layer, and save that layer alone as PNG"
        )
    numbers = np.full(marked.shape, LEFT_OUT, np.uint8)
    numbers[marked] = paint_of[which]
    return Marks(numbers, np.array(paints, int).reshape(-1, 3))


def unified(all_marks: Sequence[Marks]) -> tuple[list[Array], list[str]]:
    """Number the paints of all images together, darkest first; also return them as #rrggbb."""
    painted = [marks.paints for marks in all_marks if marks.paints is not None]
    if not painted:
        # Beside marks that leave pixels unmarked, or have more classes, white means unmarked too.
        numbered = any(not marks.two_tone and marks.numbers.max() > 1 for marks in all_marks)
        return [
            marks.numbers >> 7 if marks.two_tone and not numbered else marks.numbers
            for marks in all_marks
        ], []
    if len(painted) < len(all_marks):
        raise InputError("some marks are painted in colours and some are not; give all in one form")
    paints: list[Array] = []
    for paint in np.concatenate(painted):
        if all(np.abs(paint - other).max() > SAME_PAINT for other in paints):
            paints.append(paint)
    ordered = np.array(paints).reshape(-1, 3)
    ordered = ordered[np.argsort(brightness(ordered))]
    numbers = []
    for marks, own in zip(all_marks, painted, strict=True):
        table = np.full(256, LEFT_OUT, np.uint8)
        table[: len(own)] = [np.abs(ordered - paint).max(axis=1).argmin() for paint in own]
        numbers.append(table[marks.numbers])
    return numbers, [hex_of(paint) for paint in ordered]
