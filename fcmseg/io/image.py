"""An image is blocks of pixels, which of them to use, and a geometry. In memory it is one block."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fcmseg import threads
from fcmseg.blocks import Blocks, OneBlock
from fcmseg.errors import OptionError
from fcmseg.io.geometry import Geometry
from fcmseg.io.raster import Array, Box, Raster
from fcmseg.io.value_range import Span, ValueRange
from fcmseg.kernels.histograms import range_between
from fcmseg.kernels.loading import ALL

# Kernels are compiled for these types; the others are stored as one that holds them.
_STORED_AS = {
    **{name: name for name in ("uint8", "uint16", "int16", "float32", "float64")},
    **{"bool": "uint8", "int8": "int16", "float16": "float32"},
}
EVERYTHING: Span = (-np.inf, np.inf)

# By the number of axes: how many boxes along each, and how wide. That is some 40,000 pixels of a
# flat image, which give its noise within a few percent.
BOXES = {2: (6, 32), 3: (4, 16)}
SAMPLE = 1024
_GOLDEN = (5**0.5 - 1) / 2  # steps of this share never fall in step with the rows
_SHARES = np.sort(np.arange(SAMPLE) * _GOLDEN % 1 / SAMPLE + np.arange(SAMPLE) / SAMPLE)


class Image(ABC):
    shape: tuple[int, ...]  # of the labels
    value_range: ValueRange
    geometry: Geometry
    name: str
    notes: tuple[str, ...]  # warnings on how it was read
    in_memory = False

    @property
    def n_space_axes(self) -> int:
        """The last axes along which pixels are neighbours. Frames in time are not."""
        return 3 if self.geometry.is_volume and self.shape[-3] > 1 else 2

    @abstractmethod
    def blocks(self, margin: int = 0) -> "Blocks[Pixels]":
        """The pixels, each block with up to `margin` of its neighbours' around it."""

    @abstractmethod
    def parts(self, boxes: Sequence[Box]) -> "list[Pixels]":
        """Read some small boxes."""

    @abstractmethod
    def used_box(self) -> Box:
        """The smallest box that holds every pixel in use."""

    @abstractmethod
    def sample(self) -> Array:
        """The values at SAMPLE places that are spread evenly, where those are in use."""

    @abstractmethod
    def within(self, limits: Span, notes: Sequence[str]) -> "Image":
        """The same, without the pixels that have a value on or beyond the limits."""

    @abstractmethod
    def with_range(self, value_range: ValueRange) -> "Image": ...

    def loaded_if_small(self) -> "Image":
        """The same image, in the form that is quickest to pass over many times."""
        return self

    def whole(self, needed_by: str) -> "Pixels":
        raise OptionError(
            f"{needed_by} cannot work by chunks, as it looks across the whole image; compute the "
            "array, or a part, first"
        )


class Place(NamedTuple):
    """Where a block lies in its image."""

    image_shape: tuple[int, ...]
    box: Box  # of the image: the block without its margin
    core: Box  # the same pixels, of the block with its margin


@dataclass(frozen=True, eq=False)
class Pixels(Image):
    """An image in memory, or one block of a larger one."""

    values: Array  # (pixels, channels), contiguous
    shape: tuple[int, ...]
    keep: Array  # flat uint8 of 0 and 1, or empty if every pixel is used
    value_range: ValueRange  # for a block, that of the whole image
    geometry: Geometry
    name: str
    place: Place | None = None  # if it is a block
    notes: tuple[str, ...] = ()
    in_memory = True

    @property
    def channels(self) -> int:
        return int(self.values.shape[1])

    @property
    def array(self) -> Array:
        return self.values.reshape(*self.shape, self.channels)

    @property
    def kept(self) -> Array | None:
        """`keep` in the labels' shape, if any pixel is left out."""
        return self.keep.reshape(self.shape) if len(self.keep) else None

    @property
    def origin(self) -> Any:
        """What to subtract from the values before they are worked on as float32.

        It is one number, or an array with one for each band.
        """
        if (bands := self.value_range.bands) and len(bands) == self.channels:
            return np.array(bands)[:, 0]
        wide = self.values.dtype == np.float64 and not self.value_range.is_empty
        return self.value_range.nearest_to_zero if wide else 0.0

    @property
    def n_space_axes(self) -> int:
        shape = self.place.image_shape if self.place else self.shape
        return 3 if self.geometry.is_volume and len(shape) > 2 and shape[-3] > 1 else 2

    @property
    def box(self) -> Box:
        return self.place.box if self.place else whole_box(self.shape)

    @property
    def core(self) -> Box:
        return self.place.core if self.place else whole_box(self.shape)

    def blocks(self, margin: int = 0) -> "Blocks[Pixels]":
        return OneBlock(self)

    def parts(self, boxes: Sequence[Box]) -> "list[Pixels]":
        return [self.part(box) for box in boxes]

    def used_box(self) -> Box:
        if (kept := self.kept) is None:
            return whole_box(self.shape)
        axes = range(kept.ndim)
        used = [np.flatnonzero(kept.any(axis=tuple(set(axes) - {axis}))) for axis in axes]
        return tuple(slice(int(places[0]), int(places[-1]) + 1) for places in used)

    def whole(self, needed_by: str) -> "Pixels":
        return self

    def within(self, limits: Span, notes: Sequence[str]) -> "Pixels":
        keep, low, high = range_within(self.values, self.keep.copy(), limits)
        value_range = self.value_range._replace(low=low, high=high)
        return replace(self, keep=keep, value_range=value_range, notes=(*self.notes, *notes))

    def with_range(self, value_range: ValueRange) -> "Pixels":
        return replace(self, value_range=value_range)

    def with_values(self, values: Array) -> "Pixels":
        return replace(self, values=values)

    def part(self, index: tuple[Any, ...]) -> "Pixels":
        array, kept = np.ascontiguousarray(self.array[index]), self.kept
        values, keep = (
            array.reshape(-1, self.channels),
            ALL if kept is None else kept[index].flatten(),
        )
        return Pixels(values, array.shape[:-1], keep, self.value_range, self.geometry, self.name)

    def widened(self, border: int) -> tuple["Pixels", Box]:
        """A block whose core takes in some of its margin; and the old core within the new."""
        assert self.place
        box, core, old = list(self.box), list(self.core), [slice(None)] * len(self.shape)
        for axis in (-2, -1):
            start, stop = core[axis].start, core[axis].stop
            before, after = min(border, start), min(border, self.shape[axis] - stop)
            core[axis], old[axis] = (
                slice(start - before, stop + after),
                slice(before, before + stop - start),
            )
            box[axis] = slice(box[axis].start - before, box[axis].stop + after)
        return replace(self, place=self.place._replace(box=tuple(box), core=tuple(core))), tuple(
            old
        )

    def without_margin(self) -> "Pixels":
        if self.place is None or self.place.core == whole_box(self.shape):
            return self
        inner = self.part(self.place.core)
        return replace(inner, place=self.place._replace(core=whole_box(inner.shape)))

    def sample(self) -> Array:
        """Of a block, its part of the image's sample."""
        if self.place is None:
            places = (_SHARES * len(self.values)).astype(np.intp)
        else:
            shape, box, core = self.place
            at = np.array(np.unravel_index((_SHARES * math.prod(shape)).astype(np.intp), shape)).T
            first, end = [side.start for side in box], [side.stop for side in box]
            at = at[((at >= first) & (at < end)).all(axis=1)] - first
            places = np.ravel_multi_index(tuple((at + [side.start for side in core]).T), self.shape)
        return self.values.take(places[self.keep[places] > 0] if len(self.keep) else places, axis=0)


def whole_box(shape: tuple[int, ...]) -> Box:
    return tuple(slice(0, length) for length in shape)


def boxes_in(box: Box, n_axes: int) -> list[Box]:
    """Evenly spread boxes of one size, from which to judge the whole image."""
    count, side = BOXES[n_axes]
    cuts = []
    for axis, span in enumerate(box, -len(box)):
        length = span.stop - span.start
        width, most = (min(side, length), count) if axis >= -n_axes else (1, 2)
        number = min(most, -(-length // width))
        starts = [
            span.start + (length - width) * (2 * i + 1) // (2 * number) for i in range(number)
        ]
        cuts.append([slice(start, start + width) for start in starts])
    return list(itertools.product(*cuts))


def pixels_of(
    raster: Raster,
    chosen: Array | None,
    copy: bool = False,
    known: ValueRange | None = None,
    limits: Span = EVERYTHING,
) -> Pixels:
    """Bring a raster to the kernels' form. `known` is the range of the image that it is part of."""
    source, shape = raster.values, raster.values.shape[:-1]
    dtype = _stored_dtype(source, known)
    if copy or source.dtype != dtype or not (source.flags.c_contiguous and source.flags.aligned):
        source = _copy(source, dtype)
    values, keep = source.reshape(-1, source.shape[-1]), ALL
    for mask in (raster.keep, chosen):
        if mask is not None and not mask.all():
            mask = np.broadcast_to(mask, shape).reshape(-1)
            keep = keep & mask if len(keep) else mask.astype(np.uint8)
    name = "uint8" if raster.values.dtype == np.uint8 else raster.values.dtype.name  # which is slow
    low, high = 0.0, 255.0
    if name == "uint8":
        low = low if not len(keep) or keep.any() else np.inf
    elif known is None or name.startswith("float") or limits != EVERYTHING:
        keep, low, high = range_within(values, keep, limits)
    value_range = known or ValueRange(values.shape[1], name, low, high)
    return Pixels(values, shape, keep, value_range, raster.geometry, raster.name)


def _stored_dtype(source: Array, known: ValueRange | None) -> Any:
    if source.dtype == np.uint8:
        return source.dtype
    if source.dtype.name in _STORED_AS:
        return np.dtype(_STORED_AS[source.dtype.name])
    if source.dtype.kind == "f":
        return np.dtype(np.float64)
    low, high = (known.low, known.high) if known else (int(source.min()), int(source.max()))
    return np.dtype(np.float32 if max(-low, high) < 1 << 24 else np.float64)


def _copy(source: Array, dtype: np.dtype) -> Array:
    target = np.empty(source.shape, dtype)
    rows = max(1, 4 * threads.SPAN * len(source) // math.prod(source.shape[:-1]))

    def copy_rows(start: int, stop: int) -> None:
        if source.strides[-2:] == target.strides[-2:] or source.shape[-1] > 4:
            target[start:stop] = source[start:stop]
            return
        for channel in range(source.shape[-1]):  # NumPy is slow when its inner loop is this short
            target[start:stop, ..., channel] = source[start:stop, ..., channel]

    threads.over(len(source), copy_rows, rows)
    return target


def range_within(values: Array, keep: Array, limits: Span) -> tuple[Array, float, float]:
    """Leave out what is not between the limits; return `keep`, and the range of the rest.

    NaN, infinity and the largest float never are.
    """
    largest = float(np.finfo(values.dtype).max) if values.dtype.kind == "f" else np.inf
    below, above = max(limits[0], -largest), min(limits[1], largest)
    if not len(keep):
        ranges = threads.over(len(values), lambda a, b: (values[a:b].min(), values[a:b].max()))
        ends = np.array(ranges, float)
        if ((ends > below) & (ends < above)).all():
            return keep, float(ends.min()), float(ends.max())
        keep = np.ones(len(values), np.uint8)
    ranges = threads.over(
        len(values), lambda a, b: range_between(values[a:b], keep[a:b], below, above)
    )
    return keep, min(low for low, _ in ranges), max(high for _, high in ranges)
