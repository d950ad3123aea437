"""An image that is a Dask array. Whichever scheduler is current works on its blocks."""

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from fcmseg.errors import InputError
from fcmseg.io import bands
from fcmseg.io.axes import AxisLayout
from fcmseg.io.image import Pixels, boxes_in, whole_box
from fcmseg.io.large_image import FAN_IN, BlockJob, LargeImage, LazyBlocks
from fcmseg.io.raster import Array, Box, Raster, Request
from fcmseg.io.selection import Selection
from fcmseg.options import Options

Value = TypeVar("Value")
Chunks = tuple[tuple[int, ...], ...]

SMALLEST_BLOCK = 1 << 16  # pixels; below this, scheduling costs more than the work
MANY_BLOCKS = 64


def raster_of(array: Any, request: Request) -> Raster:
    if np.isnan(array.shape).any():
        raise InputError("the Dask array's shape is unknown; call compute_chunk_sizes() first")
    masked = da.ma.getmaskarray(array) if _holds_masked_arrays(array) else None
    return Raster.of(array, AxisLayout.of(array.shape, request.channel_axis, None), masked)


class DaskImage(LargeImage):
    def __init__(self, raster: Raster, options: Options) -> None:
        choice = bands.Choice.of(raster, options.channels, lambda: _last_band(raster.values))
        raster = choice.applied(raster)
        self.values: Any = _in_useful_chunks(raster.values)
        shape, chunks = self.values.shape[:-1], self.values.chunks[:-1]
        selection = Selection.of(options, shape, raster.geometry, raster.name)
        self.notes = choice.notes + selection.notes
        self.roi = replace(selection, mask=None)
        self.keep: Any = raster.keep
        if selection.mask is not None:
            mask = da.asarray(selection.mask).rechunk(chunks[-selection.mask.ndim :])
            self.keep = da.broadcast_to(mask, shape) if self.keep is None else self.keep & mask
        if self.keep is not None:
            self.keep = da.asarray(self.keep).rechunk(chunks)
        leaves_out = self.keep is not None or selection.roi is not None
        super().__init__(shape, raster, leaves_out, raster.geometry, raster.name)

    def lazy(self, job: BlockJob) -> "_DaskBlocks[Any]":
        values, keep = self.values, None if self.keep is None else self.keep[..., None]
        chunks = tuple(
            da.overlap.ensure_minimum_chunksize(margin, own)
            if 2 * margin <= sum(own)
            else (sum(own),)
            for margin, own in zip(job.margins, values.chunks, strict=False)
        )
        if any(job.margins):
            depths = [m * (len(own) > 1) for m, own in zip(job.margins, chunks, strict=True)]
            values = da.overlap.overlap(values.rechunk((*chunks, -1)), (*depths, 0), "none")
            if keep is not None:
                keep = da.overlap.overlap(keep.rechunk((*chunks, -1)), (*depths, 0), "none")
        return _DaskBlocks(job, values, keep, self.roi, chunks)

    def parts(self, boxes: Sequence[Box]) -> list[Pixels]:
        keeps = [None if self.keep is None else self.keep[box] for box in boxes]
        values, keeps = compute([self.values[box] for box in boxes], keeps)
        return [
            self.part_of(Raster(np.asarray(part), keep), self.roi.within(box))
            for part, keep, box in zip(values, keeps, boxes, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class _DaskBlocks(LazyBlocks[Value]):
    values: Any  # with their margins
    keep: Any
    roi: Selection
    chunks: Chunks  # without their margins

    def reduce(self, join: Callable[[Sequence[Value]], Value]) -> Value:
        level, join_wrapped = self._wrapped(), delayed(functools.partial(_join_wrapped, join))
        while len(level) > 1:
            level = [join_wrapped(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
        return level[0].compute().item()

    def __iter__(self) -> Iterator[Value]:
        for block in self._wrapped():
            yield block.compute().item()

    def joined(self, dtype: Any, *trailing: int) -> Any:
        chunks = *self.chunks, trailing or (1,)
        out = self._mapped(_as_it_is if trailing else _with_last_axis, chunks, dtype)
        return out if trailing else out[..., 0]

    def _wrapped(self) -> list[Any]:
        """Each block's value in an array of one object, so that Dask fuses job and read."""
        ones = tuple((1,) * n for n in self.values.numblocks)
        return list(self._mapped(_wrap, ones, object).to_delayed().flat)

    def _mapped(self, finish: Callable[[Any], Array], chunks: Chunks, dtype: Any) -> Any:
        edges = [np.cumsum((0, *own)).tolist() for own in self.chunks]
        run = functools.partial(_run_block, self.job, self.roi, edges, finish)
        meta, name = np.empty((0,) * self.values.ndim, dtype), f"fcmseg-{uuid.uuid4().hex}"
        return da.map_blocks(run, self.values, self.keep, chunks=chunks, meta=meta, name=name)


def _run_block(
    job: BlockJob, roi: Selection, edges: list[list[int]], finish: Callable[[Any], Array],
    values: Array, keep: Array | None, block_id: Any = None,
) -> Array:  # fmt: skip
    box = tuple(slice(own[i], own[i + 1]) for own, i in zip(edges, block_id, strict=False))
    raster = Raster(np.asarray(values), None if keep is None else np.asarray(keep)[..., 0])
    return finish(job(raster, roi.within(job.with_margins(box)), box))


def _as_it_is(array: Array) -> Array:
    return array


def _with_last_axis(array: Array) -> Array:
    return array[..., None]


def _wrap(value: Any) -> Array:
    wrapped = np.empty(1, object)
    wrapped[0] = value
    return wrapped


def _join_wrapped(join: Callable[[Sequence[Any]], Any], *wrapped: Array) -> Array:
    return wrapped[0] if len(wrapped) == 1 else _wrap(join([one.item() for one in wrapped]))


def _last_band(values: Any) -> Array:
    boxes = boxes_in(whole_box(values.shape[:-1]), 2)
    return np.array(compute(*(values[*box, -1] for box in boxes)))


def _holds_masked_arrays(array: Any) -> bool:
    return np.ma.isMaskedArray(da.utils.meta_from_array(array))


def _in_useful_chunks(values: Any) -> Any:
    """Each block needs all its channels, and enough pixels to be worth a task."""
    values = values.rechunk({-1: -1})
    if np.prod(values.chunksize[:-1]) >= SMALLEST_BLOCK or values.npartitions <= MANY_BLOCKS:
        return values
    limit = 16 * SMALLEST_BLOCK * values.itemsize
    return values.rechunk("auto", block_size_limit=limit).rechunk({-1: -1})
