"""Weighted samples: what an image, a table, a folder and a Dask array all become."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fcmseg import threads
from fcmseg.blocks import Blocks
from fcmseg.caching import cached_property
from fcmseg.engine import summaries
from fcmseg.engine.iteration import Iteration, zero_sums
from fcmseg.engine.summaries import Summary
from fcmseg.kernels import loading
from fcmseg.kernels.passes import Pass, Reading
from fcmseg.kernels.tiles import Step
from fcmseg.kernels.views import Array

USUAL_COST = 48  # of a sample, as dimensions x classes x bytes: RGB in float32, with 4 classes


@dataclass(frozen=True, eq=False)
class Coordinates:
    """How values become the coordinates that are clustered: convert((value - offset) * scale)."""

    offset: Array | float
    scale: Array | float
    dims: int
    real: Any = np.float32
    convert: tuple[Step, ...] = ()

    @property
    def stretch(self) -> Array | float:
        """Makes a summary's bins about as wide along every coordinate."""
        return (
            2.0 ** np.rint(np.log2(self.scale / np.min(self.scale))) if np.ndim(self.scale) else 1.0
        )


class Sweepable(Protocol):
    @property
    def coordinates(self) -> Coordinates: ...
    def sweep(self, iteration: Iteration, prototypes: Array) -> Array: ...


class Source(Sweepable, Protocol):
    """Samples that can be swept and summarised, wherever they lie."""

    def sketch(self) -> Summary: ...
    def summarise(self, limit: int) -> Summary: ...
    def distinct(self, limit: int) -> Summary | None: ...


@dataclass(eq=False)
class Samples:
    """Rows of `values` in memory. `weights` are numbers, a uint8 mask, or empty for all 1."""

    values: Array
    weights: Array
    coordinates: Coordinates
    bounds: summaries.Bounds | None = None  # of the values, if known

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def reading(self) -> Reading:
        at = self.coordinates
        return loading.of_rows(
            self.values, self.weights, at.offset, at.scale, at.dims, at.real, at.convert
        )

    def over(self, job: Callable[[int, int], Any], n_classes: int = 1) -> list[Any]:
        """Run `job(start, stop)` over all samples, in spans of about equal work."""
        at = self.coordinates
        cost = max(USUAL_COST, at.dims * max(4, n_classes) * np.dtype(at.real).itemsize)
        return threads.over(len(self), job, max(1024, threads.SPAN * USUAL_COST // cost))

    def sweep(self, iteration: Iteration, prototypes: Array) -> Array:
        """Return the sums of one pass: see kernels/sums.py."""
        reading, steps = self.reading, iteration.distance + iteration.rule + iteration.add

        def sweep_span(start: int, stop: int) -> Array:
            sums = zero_sums(prototypes)
            Pass(reading, steps, prototypes, iteration.m, iteration.floor, sums=sums).run(
                start, stop
            )
            return sums

        return functools.reduce(iteration.join, self.over(sweep_span, len(prototypes)))

    def sketch(self) -> Summary:
        """A quick summary, fine enough for most searches."""
        is_even = not isinstance(self.coordinates.scale, np.ndarray)
        if self.bounds and is_even and self.values.shape[1] <= summaries.GRID_CHANNELS:
            return summaries.sketch(self.values, self.weights, self.bounds)
        return self.summarise(_sketch_bins(self.values.shape[1])).in_order()

    def summarise(self, limit: int) -> Summary:
        return summaries.summarise(self.values, self.weights, limit, self.coordinates.stretch)

    def distinct(self, limit: int) -> Summary | None:
        return summaries.distinct(self.values, self.weights, limit)

    def packed(self) -> "Planes":
        at, reading = self.coordinates, self.reading
        planes = np.empty((at.dims, len(self)), at.real)
        self.over(lambda a, b: Pass(reading, (loading.write_planes,), out=planes).run(a, b))
        weights = self.weights.astype(at.real) if len(self.weights) else np.ones(len(self), at.real)
        return Planes.of(planes, weights)


class Planes(Samples):
    """Samples whose coordinates are worked out and planar, for many quick sweeps."""

    @classmethod
    def of(cls, planes: Array, weights: Array) -> "Planes":
        return cls(planes.T, weights, Coordinates(0.0, 1.0, len(planes), planes.dtype.type))

    @property
    def planes(self) -> Array:
        return self.values.T

    @cached_property
    def reading(self) -> Reading:
        return loading.of_planes(self.planes, self.weights)

    @cached_property
    def mean(self) -> Array:
        return np.asarray(np.einsum("ck,k", self.planes, self.weights) / self.weights.sum(), float)

    def distances_to(self, center: Array) -> Array:
        squares, at = (
            np.empty(len(self), self.planes.dtype),
            center[:, None].astype(self.planes.dtype),
        )
        for start in range(0, len(self), threads.SPAN):  # so as not to copy a long table
            offsets = self.planes[:, start : start + threads.SPAN] - at
            np.einsum("ck,ck->k", offsets, offsets, out=squares[start : start + threads.SPAN])
        return squares

    def unweighted(self) -> "Planes":
        """Samples of no weight get a class and memberships too."""
        return self if self.weights.all() else Planes.of(self.planes, np.ones_like(self.weights))


@dataclass(eq=False)
class BlockSamples:
    """Samples in blocks that need not be in memory together."""

    blocks: Blocks[Samples]
    coordinates: Coordinates

    def sweep(self, iteration: Iteration, prototypes: Array) -> Array:
        job = functools.partial(Samples.sweep, iteration=iteration, prototypes=prototypes.copy())
        return self.blocks.map(job).reduce(functools.partial(functools.reduce, iteration.join))

    def sketch(self) -> Summary:
        return self.blocks.map(Samples.sketch).reduce(_total_sketch)

    def summarise(self, limit: int) -> Summary:
        parts = self.blocks.map(functools.partial(Samples.summarise, limit=limit))
        return parts.reduce(functools.partial(summaries.total, limit=limit))

    def distinct(self, limit: int) -> Summary | None:
        parts = self.blocks.map(functools.partial(Samples.distinct, limit=limit))
        return parts.reduce(functools.partial(_all_distinct, limit=limit))


def _sketch_bins(channels: int) -> int:
    """As many as the dense grid has. Hashed bins cost more, and half as many serve the search."""
    return 1 << 15 if channels <= summaries.GRID_CHANNELS else 1 << 14


def _total_sketch(parts: Sequence[Summary]) -> Summary:
    return summaries.total(parts, _sketch_bins(parts[0].means.shape[1])).in_order()


def _all_distinct(parts: Sequence[Summary | None], limit: int) -> Summary | None:
    found = [part for part in parts if part is not None]
    if len(found) < len(parts):
        return None
    whole = summaries.concatenated(found)
    return summaries.distinct(whole.means, whole.weights, limit)
