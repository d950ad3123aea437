"""An image that is a Dask array: the same pixels, a block at a time."""

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from fcmseg.engine.options import Options
from fcmseg.engine.threads import Crew
from fcmseg.files.raster import Raster
from fcmseg.images import noise
from fcmseg.images import pixels as in_memory
from fcmseg.images.noise import Noise
from fcmseg.images.pixels import Pixels
from fcmseg.kernels.jit import Array

FAN_IN = 16
SMALLEST_BLOCK = 1 << 16  # pixels; below this, scheduling costs more than the work
Core = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Chunks:
    raster: Raster  # of Dask arrays
    low: float = 0.0
    high: float = 255.0

    @classmethod
    def of(cls, image: Any, options: Options) -> "Chunks":
        raster = image if isinstance(image, Raster) else _raster(image, options.channel_axis)
        values = raster.values.rechunk({-1: -1})  # type: ignore[attr-defined]
        if np.prod(values.chunksize[:-1]) < SMALLEST_BLOCK and values.npartitions > 64:
            values = values.rechunk(
                "auto", block_size_limit=16 * SMALLEST_BLOCK * values.itemsize
            ).rechunk({-1: -1})
        masks = [m for m in (raster.keep, *_chosen(values, raster.name, options)) if m is not None]
        keep = None
        if masks:
            keep = da.broadcast_to(functools.reduce(da.logical_and, masks), values.shape[:-1])
            keep = keep.rechunk(values.chunks[:-1])
        chunks = cls(replace(raster, values=values, keep=keep))
        if chunks.kind == "uint8" and keep is None:
            return chunks
        low, high = chunks.fold(_range_of, _widest, described=False)
        return replace(chunks, low=low, high=high)

    @property
    def values(self) -> Any:
        return self.raster.values

    @property
    def shape(self) -> tuple[int, ...]:
        return self.raster.values.shape[:-1]

    @property
    def channels(self) -> int:
        return self.raster.values.shape[-1]

    @property
    def kind(self) -> str:
        return self.raster.values.dtype.name

    def assess_noise(self) -> Noise:
        n_axes, keep = noise.space_axes(self.shape, self.raster.is_volume), self.raster.keep
        boxes = noise.patch_boxes(self.shape, n_axes)
        kept = None if keep is None else da.stack([keep[box] for box in boxes])
        patches, kept = compute(da.stack([self.values[box] for box in boxes]), kept)
        return noise.from_patches(np.asarray(patches), kept, n_axes)

    def in_memory(self, values: Array, keep: Array | None) -> Pixels:
        """A computed part of this image."""
        pixels = in_memory.from_raster(Raster(values, keep), None, Crew(), private=False)
        return replace(pixels, low=self.low, high=self.high)

    def blocks(self) -> Iterator[Pixels]:
        for block in self._boxed(_same, 0, True):
            yield block.compute().item()

    def fold(
        self, job: Callable[[Pixels, Core], Any], join: Callable[[Sequence[Any]], Any],
        margin: int = 0, described: bool = True,
    ) -> Any:  # fmt: skip
        """Run `job` on each block, and join the outcomes in order, as a tree."""
        level, merge = self._boxed(job, margin, described), functools.partial(_joined, join)
        while len(level) > 1:
            level = [delayed(merge)(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
        return level[0].compute().item()

    def mapped(
        self, job: Callable[[Pixels], Array], margin: int, dtype: Any, *trailing: int
    ) -> Any:
        """A lazy array of `job` on each block, which it sees with a `margin` around it."""
        values, keep, cut = self._padded(margin)
        out = da.map_blocks(
            _mapped_block, values, keep, cut=cut, job=job,
            chunks=(*cut.chunks, trailing or (1,)), meta=np.empty((0,) * values.ndim, dtype),
        )  # fmt: skip
        return out if trailing else out[..., 0]

    def _boxed(self, job: Callable[[Pixels, Core], Any], margin: int, described: bool) -> list[Any]:
        """Each block's outcome, in an array of one object; so Dask fuses the job with the read."""
        values, keep, cut = self._padded(margin)
        run = functools.partial(_folded_block, cut if described else replace(cut, bounds=None), job)
        ones, meta = tuple((1,) * n for n in values.numblocks), np.empty((0,) * values.ndim, object)
        return list(
            da.map_blocks(run, values, keep, chunks=ones, meta=meta, name=_unique())
            .to_delayed()
            .flat
        )

    def _padded(self, margin: int) -> tuple[Any, Any, "_Cut"]:
        values, raster = self.values, self.raster
        keep: Any
        keep = None if raster.keep is None else raster.keep[..., None]
        first = len(self.shape) - noise.space_axes(self.shape, raster.is_volume)
        depths = [margin * (axis >= first) for axis in range(len(self.shape))]
        sizes = [
            da.overlap.ensure_minimum_chunksize(depth, own)
            if 2 * depth <= sum(own)
            else (sum(own),)
            for depth, own in zip(depths, values.chunks, strict=False)
        ]
        depths = [depth * (len(own) > 1) for depth, own in zip(depths, sizes, strict=True)]
        if margin:
            values, keep = (
                None
                if array is None
                else da.overlap.overlap(array.rechunk((*sizes, -1)), (*depths, 0), "none")
                for array in (values, keep)
            )
        return (
            values,
            keep,
            _Cut(tuple(sizes), tuple(depths), (self.low, self.high), raster.is_volume, raster.name),
        )


@dataclass(frozen=True)
class _Cut:
    """What a block needs to know of the whole."""

    chunks: tuple[tuple[int, ...], ...]
    depths: tuple[int, ...]
    bounds: tuple[float, float] | None
    is_volume: bool
    name: str

    def opened(self, values: Array, keep: Array | None, at: tuple[int, ...]) -> tuple[Pixels, Core]:
        raster = Raster(
            np.asarray(values),
            None if keep is None else keep[..., 0],
            self.is_volume,
            name=self.name,
        )
        pixels = in_memory.from_raster(raster, None, Crew(), private=False)
        if self.bounds:
            pixels = replace(pixels, low=self.bounds[0], high=self.bounds[1])
        starts = [depth * (index > 0) for depth, index in zip(self.depths, at, strict=False)]
        return pixels, tuple(
            slice(s, s + own[i]) for s, own, i in zip(starts, self.chunks, at, strict=False)
        )


def _mapped_block(
    values: Array, keep: Array | None, cut: _Cut, job: Any, block_id: Any = None
) -> Array:
    pixels, core = cut.opened(values, keep, block_id)
    out = job(pixels)[core]
    return out if out.ndim == values.ndim else out[..., None]


def _folded_block(
    cut: _Cut, job: Any, values: Array, keep: Array | None, block_id: Any = None
) -> Array:
    return _box(job(*cut.opened(values, keep, block_id)))


def _joined(join: Callable[[Sequence[Any]], Any], *boxes: Array) -> Array:
    return _box(join([box.item() for box in boxes]))


def _box(outcome: Any) -> Array:
    box = np.empty(1, object)
    box[0] = outcome
    return box


def _unique() -> str:
    return f"fcmseg-{uuid.uuid4().hex}"


def _same(pixels: Pixels, core: Core) -> Pixels:
    return pixels


def _range_of(pixels: Pixels, core: Core) -> tuple[float, float]:
    return (np.inf, -np.inf) if pixels.is_empty else (pixels.low, pixels.high)


def _widest(ranges: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def _raster(array: Any, channel_axis: Any) -> Raster:
    if np.isnan(array.shape).any():
        raise ValueError("the Dask array's shape is unknown; call its compute_chunk_sizes() first")
    values, has_alpha = in_memory.channels_last(array, channel_axis)
    keep = ~da.ma.getmaskarray(values).any(axis=-1) if np.ma.isMaskedArray(array._meta) else None
    if has_alpha:
        values, shown = values[..., :-1], values[..., -1] > 0
        keep = shown if keep is None else keep & shown
    return Raster(values, keep, is_volume=True)


def _chosen(values: Any, name: str, options: Options) -> Iterator[Any]:
    """Yield `mask` and `roi` as lazy arrays that broadcast to the image."""
    shape = values.shape[:-1]
    if options.mask is not None:
        lazy = in_memory.is_chunked(options.mask)
        mask = options.mask > 0 if lazy else in_memory.read_mask(options.mask, options.max_pixels)
        in_memory.check_mask_shape(mask.shape, shape, name)
        yield da.asarray(mask).rechunk(values.chunks[:-1][-mask.ndim :])
    if options.roi is not None:
        box = in_memory.box_slices(options.roi, shape, name)
        for axis, side in enumerate(box, len(shape) - len(box)):
            places = da.arange(shape[axis], chunks=(values.chunks[axis],))
            yield ((places >= side.start) & (places < side.stop))[
                (...,) + (None,) * (len(shape) - 1 - axis)
            ]
