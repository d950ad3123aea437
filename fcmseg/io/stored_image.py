"""An image in a file that is too large to load. Its blocks are read anew for each pass."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fcmseg import threads
from fcmseg.errors import FileError
from fcmseg.io import bands
from fcmseg.io.image import Pixels, boxes_in, whole_box
from fcmseg.io.large_image import FAN_IN, BlockJob, LargeImage, LazyBlocks
from fcmseg.io.raster import Array, Box, Raster, StoredRaster, check_size, counted_pixels
from fcmseg.io.selection import Selection
from fcmseg.options import Options

Value = TypeVar("Value")
Task = Callable[[], Any]
Runner = Callable[[Iterable[Task]], Iterator[Any]]  # gives the tasks' outcomes, in order

MOST_PIXELS = 10**11
BLOCK_PIXELS = 1 << 22  # some 20 ms of work, and a few blocks fit in any memory
BLOCK_COLUMNS = 4096  # wide and low, since a TIFF is written a band of rows at a time


def on_threads(tasks: Iterable[Task]) -> Iterator[Any]:
    waiting = iter(tasks)
    while group := list(itertools.islice(waiting, 4 * threads.count())):
        yield from threads.each(lambda task: task(), group)


class StoredImage(LargeImage):
    def __init__(self, raster: StoredRaster, options: Options, run: Runner) -> None:
        count = counted_pixels(raster.shape, raster.n_bands)
        if count > MOST_PIXELS:
            raise FileError(
                f"{raster.name} counts as {count:,} pixels, "
                f"over the limit of {MOST_PIXELS:,} by chunks"
            )
        if options.max_pixels != Options.max_pixels:  # the usual limit is one on memory
            check_size(raster.name, raster.shape, raster.n_bands, options.max_pixels)
        piece_name = f"one chunk of {raster.name}"
        check_size(piece_name, raster.piece_shape, raster.n_bands, options.max_pixels)
        first = raster.read((slice(0, 1),) * len(raster.shape))
        choice = bands.Choice.of(
            replace(first, name=raster.name), options.channels, lambda: _last_band(raster)
        )
        self.raster = replace(raster, read=functools.partial(_read_bands, raster.read, choice))
        self.selection = Selection.of(options, raster.shape, raster.geometry, raster.name)
        self.run, self.notes = run, choice.notes + self.selection.notes
        self.block_shape = _block_shape(raster.shape, raster.piece_shape, raster.n_bands)
        leaves_out = self.selection.mask is not None or self.selection.roi is not None
        part = choice.applied(first)
        super().__init__(raster.shape, part, leaves_out, raster.geometry, raster.name)

    def lazy(self, job: BlockJob) -> "_StoredBlocks[Any]":
        return _StoredBlocks(job, self)

    def parts(self, boxes: Sequence[Box]) -> list[Pixels]:
        return [self.part_of(self.raster.read(box), self.selection.within(box)) for box in boxes]

    def boxes(self, first: int = 0, end: int | None = None) -> list[Box]:
        """Those of the blocks, within a range of the first axis."""
        limits = [
            (first, min(end or self.shape[0], self.shape[0])),
            *((0, n) for n in self.shape[1:]),
        ]
        sides = [
            [slice(start, min(start + size, high)) for start in range(low, high, size)]
            for (low, high), size in zip(limits, self.block_shape, strict=True)
        ]
        return list(itertools.product(*sides))

    def outcomes(self, job: BlockJob, boxes: list[Box], then: Callable[..., Any]) -> Iterator[Any]:
        """Yield `then(box, value)` for each box."""

        def task(box: Box) -> Task:
            chosen = self.selection.within(job.with_margins(box))
            return functools.partial(_run_block, self.raster, job, chosen, box, then)

        return self.run(map(task, boxes))


def _read_bands(read: Callable[[Box], Raster], choice: bands.Choice, box: Box) -> Raster:
    return choice.applied(read(box))


def _last_band(raster: StoredRaster) -> Array:
    boxes = boxes_in(whole_box(raster.shape), 2)
    return np.array([raster.read(box).values[..., -1] for box in boxes])


def _run_block(
    raster: StoredRaster, job: BlockJob, chosen: Array | None, box: Box, then: Callable[..., Any]
) -> Any:
    return then(box, job(raster.read(job.with_margins(box)), chosen, box))


def _value_alone(box: Box, value: Any) -> Any:
    return value


def _store(target: Any, box: Box, value: Array) -> None:
    target[box] = value


@dataclass(frozen=True, eq=False)
class _StoredBlocks(LazyBlocks[Value]):
    image: StoredImage

    def reduce(self, join: Callable[[Sequence[Value]], Value]) -> Value:
        held: list[Value] = []
        for value in self:
            held = [join(held), value] if len(held) == FAN_IN else [*held, value]
        return held[0] if len(held) == 1 else join(held)

    def __iter__(self) -> Iterator[Value]:
        return self.image.outcomes(self.job, self.image.boxes(), _value_alone)

    def joined(self, dtype: Any, *trailing: int) -> "LazyArray":
        return LazyArray(self, np.dtype(dtype), trailing)


@dataclass(frozen=True, eq=False)
class LazyArray:
    """The part of a Dask array's interface that the writers use."""

    blocks: _StoredBlocks[Any]
    dtype: np.dtype
    trailing: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.blocks.image.shape + self.trailing

    @property
    def chunksize(self) -> tuple[int, ...]:
        return self.blocks.image.block_shape + self.trailing

    def __getitem__(self, rows: slice) -> Array:
        image = self.blocks.image
        boxes = image.boxes(rows.start, rows.stop)
        out = np.empty((boxes[-1][0].stop - rows.start, *self.shape[1:]), self.dtype)
        values = image.outcomes(self.blocks.job, boxes, _value_alone)
        for (own, *others), value in zip(boxes, values, strict=True):
            out[own.start - rows.start : own.stop - rows.start, *others] = value
        return out

    def map_blocks(self, job: Callable[[Array], Array], dtype: Any) -> "LazyArray":
        blocks: Any = self.blocks.map(job)
        return replace(self, blocks=blocks, dtype=np.dtype(dtype))

    def rechunk(self, chunks: tuple[int, ...]) -> "LazyArray":
        assert chunks == self.chunksize
        return self

    def store(self, target: Any, lock: bool) -> None:
        image = self.blocks.image
        list(image.outcomes(self.blocks.job, image.boxes(), functools.partial(_store, target)))


def _block_shape(shape: tuple[int, ...], piece: tuple[int, ...], n_bands: int) -> tuple[int, ...]:
    """Whole pieces of the file, about BLOCK_PIXELS together."""
    block = [min(side, length) for side, length in zip(piece, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        count = BLOCK_PIXELS // counted_pixels(block, n_bands)
        if axis == len(shape) - 1:
            count = min(count, BLOCK_COLUMNS // block[axis])
        block[axis] = min(shape[axis], block[axis] * max(1, count))
    return tuple(block)
