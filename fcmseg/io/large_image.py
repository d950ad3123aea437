"""What the images of many blocks have in common, whether Dask or a file holds them."""

import copy
import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fcmseg.blocks import Blocks
from fcmseg.io.geometry import Geometry
from fcmseg.io.image import EVERYTHING, Image, Pixels, Place, pixels_of, whole_box
from fcmseg.io.raster import Array, Box, Raster
from fcmseg.io.value_range import Span, ValueRange

Value = TypeVar("Value")
Other = TypeVar("Other")

LOADED_BYTES = 1 << 27  # no more than the blocks that a few threads hold anyway
FAN_IN = 16  # values that are joined at a time: few enough to hold, many enough to need few joins


@dataclass(frozen=True, eq=False)
class BlockJob:
    """What to do with each block. It is small, since it may travel to another machine."""

    image_shape: tuple[int, ...]
    geometry: Geometry
    name: str
    value_range: ValueRange | None  # None while it is being found
    limits: Span
    margins: tuple[int, ...]
    jobs: tuple[Callable[[Any], Any], ...] = ()

    def with_margins(self, box: Box) -> Box:
        return tuple(
            slice(max(0, side.start - margin), min(length, side.stop + margin))
            for side, margin, length in zip(box, self.margins, self.image_shape, strict=True)
        )

    def pixels(self, raster: Raster, chosen: Array | None) -> Pixels:
        named = replace(raster, geometry=self.geometry, name=self.name)
        return pixels_of(named, chosen, known=self.value_range, limits=self.limits)

    def __call__(self, raster: Raster, chosen: Array | None, box: Box) -> Any:
        """`raster` and `chosen` cover `box` with its margins."""
        core = tuple(
            slice(side.start - outer.start, side.stop - outer.start)
            for side, outer in zip(box, self.with_margins(box), strict=True)
        )
        value = replace(self.pixels(raster, chosen), place=Place(self.image_shape, box, core))
        for job in self.jobs:
            value = job(value)
        return value


class _Extent(NamedTuple):
    """The range of the pixels in use, the corners of the box around them, and their sample."""

    low: float
    high: float
    first: Array
    end: Array
    sample: Array


class LargeImage(Image):
    def __init__(
        self, shape: tuple[int, ...], part: Raster, masked: bool, geometry: Geometry, name: str
    ) -> None:
        """`part` is any part of the image, to show its type. This reads all but plain uint8."""
        self.shape, self.geometry, self.name, self._limits = shape, geometry, name, EVERYTHING
        self.value_range = ValueRange(part.values.shape[-1], part.values.dtype.name, 0.0, 255.0)
        self._used = whole_box(shape)
        self._sample: Array | None = None
        if part.values.dtype != np.uint8 or part.keep is not None or masked:
            self._measure()

    def _measure(self) -> None:
        extent = self.lazy(self._job(None, 0)).map(_extent_of).reduce(_widest)
        self.value_range = self.value_range._replace(low=extent.low, high=extent.high)
        self._used = tuple(map(slice, extent.first.tolist(), extent.end.tolist()))
        self._sample = extent.sample

    @abstractmethod
    def lazy(self, job: BlockJob) -> "LazyBlocks[Any]": ...

    def blocks(self, margin: int = 0) -> Blocks[Pixels]:
        return self.lazy(self._job(self.value_range, margin))

    def used_box(self) -> Box:
        return self._used

    def sample(self) -> Array:
        if self._sample is None:
            self._sample = self.blocks().map(Pixels.sample).reduce(np.concatenate)
        return self._sample

    def within(self, limits: Span, notes: Sequence[str]) -> Image:
        image = copy.copy(self)
        image._limits, image.notes = limits, (*self.notes, *notes)
        image._measure()
        return image

    def with_range(self, value_range: ValueRange) -> Image:
        image = copy.copy(self)
        image.value_range = value_range
        return image

    def loaded_if_small(self) -> Image:
        """Its fit then reads it once, and gives the very bits that the array's does."""
        size = self.value_range.channels * np.dtype(self.value_range.dtype).itemsize
        if math.prod(self.shape) * size > LOADED_BYTES:
            return self
        return self.parts([whole_box(self.shape)])[0]

    def part_of(self, raster: Raster, chosen: Array | None) -> Pixels:
        return self._job(self.value_range, 0).pixels(raster, chosen)

    def _job(self, value_range: ValueRange | None, margin: int) -> BlockJob:
        margins = (0,) * (len(self.shape) - self.n_space_axes) + (margin,) * self.n_space_axes
        return BlockJob(self.shape, self.geometry, self.name, value_range, self._limits, margins)


@dataclass(frozen=True, eq=False)
class LazyBlocks(Blocks[Value]):
    job: BlockJob

    def map(self, job: Callable[[Value], Other]) -> "LazyBlocks[Other]":
        mapped: LazyBlocks[Any] = replace(self, job=replace(self.job, jobs=(*self.job.jobs, job)))
        return mapped


def _extent_of(block: Pixels) -> _Extent:
    corner = np.array([side.start for side in block.box])
    sample, (low, high) = block.sample().astype(float), block.value_range.usual
    if block.value_range.is_empty:
        return _Extent(np.inf, -np.inf, corner + np.iinfo(np.int32).max, 0 * corner, sample)
    first, end = np.array([(side.start, side.stop) for side in block.used_box()]).T
    return _Extent(low, high, corner + first, corner + end, sample)


def _widest(extents: Sequence[_Extent]) -> _Extent:
    lows, highs, firsts, ends, samples = zip(*extents, strict=True)
    first, end = functools.reduce(np.minimum, firsts), functools.reduce(np.maximum, ends)
    return _Extent(min(lows), max(highs), first, end, np.concatenate(samples))
