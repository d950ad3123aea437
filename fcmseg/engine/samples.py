"""Weighted samples: what an image, a table, a folder and a Dask array all become."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from fcmseg import threads
from fcmseg.blocks import Blocks, OneBlock
from fcmseg.caching import cached_property
from fcmseg.engine import summaries
from fcmseg.engine.iteration import Iteration, zero_sums
from fcmseg.engine.summaries import Summary
from fcmseg.kernels import distances, histograms, labelling, loading, rules
from fcmseg.kernels.passes import Pass, Reading
from fcmseg.kernels.tiles import Step
from fcmseg.kernels.views import Array

USUAL_COST = 48  # of a sample, as dimensions x classes x bytes: RGB in float32, with 4 classes
# Of a large image, a sample finds the classes: one pixel in THINNING, within these numbers.
THINNING, FEWEST_THINNED, MOST_THINNED = 20, 3 << 14, 1 << 18
DRAWN_ROWS = 8192
MOST_TIES = 1 << 20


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

    def sketch(self, fine: bool = False) -> Summary: ...
    def thinned(self) -> "Thinned | None": ...
    def near_ties(self, iteration: Iteration, prototypes: Array, reach: float) -> "NearTies": ...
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

    def sketch(self, fine: bool = False) -> Summary:
        """A quick summary, fine enough for most searches."""
        is_even = not isinstance(self.coordinates.scale, np.ndarray)
        if self.bounds and is_even and self.values.shape[1] <= summaries.GRID_CHANNELS:
            return summaries.sketch(self.values, self.weights, self.bounds, fine)
        return self.summarise(_sketch_bins(self.values.shape[1], fine)).in_order()

    def summarise(self, limit: int) -> Summary:
        return summaries.summarise(self.values, self.weights, limit, self.coordinates.stretch)

    def distinct(self, limit: int) -> Summary | None:
        return summaries.distinct(self.values, self.weights, limit)

    def thinned(self) -> "Thinned | None":
        """Some of the samples, if they are so many that this saves time."""
        (n, channels), keep = self.values.shape, self.weights
        step = n // min(max(n // THINNING, FEWEST_THINNED), MOST_THINNED)
        # Whole greys are counted exactly, in one pass.
        is_countable = channels == 1 and self.bounds and self.bounds.whole
        if step < 4 or keep.dtype != np.uint8 or is_countable:
            return None
        rows, kept = np.empty((n // step, channels), self.values.dtype), keep[: n // step].copy()
        job = functools.partial(histograms.thin, self.values, keep, step)
        threads.over(len(rows), lambda a, b: job(a, b, rows, kept), FEWEST_THINNED)
        total, own = (
            (np.count_nonzero(keep), np.count_nonzero(kept)) if len(keep) else (n, len(rows))
        )
        some = Samples(rows, kept, self.coordinates, self.bounds)
        return Thinned(some, total / own) if 4 * own >= FEWEST_THINNED else None

    def near_ties(self, iteration: Iteration, prototypes: Array, reach: float) -> "NearTies":
        """Sweep, and keep the samples whose class could change if each centre moved by `reach`."""
        steps = *iteration.distance, distances.nearest, labelling.write_near_ties, rules.hard
        marks = np.empty((1, len(self)), np.uint8)

        def of_span(start: int, stop: int) -> NearTies:
            sums = zero_sums(prototypes)
            Pass(
                self.reading, steps + iteration.add, prototypes, floor=reach, sums=sums, out=marks
            ).run(start, stop)
            rows = start + np.flatnonzero(marks[0, start:stop].view(bool))
            weights = self.weights[rows] if len(self.weights) else self.weights
            ties = Samples(self.values.take(rows, axis=0), weights, self.coordinates)
            return NearTies(sums, ties.packed(), are_all=True)

        return _joined(self.over(of_span, len(prototypes)))

    def planes_of_coordinates(self) -> Array:
        at, reading = self.coordinates, self.reading
        planes = np.empty((at.dims, len(self)), at.real)
        self.over(lambda a, b: Pass(reading, (loading.write_planes,), out=planes).run(a, b))
        return planes

    def packed(self) -> "Planes":
        at, planes = self.coordinates, self.planes_of_coordinates()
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

    def draw(self, size: int) -> tuple[Array, Array]:
        """About `size` rows, and their new weights.

        It is a lightweight coreset (Bachem, Lucic and Krause, 2018), which favours far, rare rows.
        """
        weights = self.weights.astype(float, copy=False)
        chances: Array = self.distances_to(self.mean).astype(float, copy=False)
        chances *= weights
        chances /= chances.sum() or 1
        chances += weights / weights.sum()
        chances *= size / 2
        rows = np.flatnonzero(np.random.default_rng(0).random(len(self)) < chances)
        return rows, weights[rows] / np.minimum(chances[rows], 1)

    def drawn(self, size: int) -> "Planes":
        if len(self) <= 2 * size:
            return self
        rows, weights = self.draw(size)
        return Planes.of(self.planes.take(rows, axis=1), weights.astype(self.weights.dtype))

    def unweighted(self) -> "Planes":
        """Samples of no weight get a class and memberships too."""
        return self if self.weights.all() else Planes.of(self.planes, np.ones_like(self.weights))


class NearTies(NamedTuple):
    sums: Array  # of the sweep over all samples
    ties: Planes
    are_all: bool  # if they are too many, some stand for the others


def _joined(parts: Sequence[NearTies]) -> NearTies:
    sums, ties, are_all = zip(*parts, strict=True)
    step = 1 + sum(map(len, ties)) // MOST_TIES
    planes = np.concatenate([own.planes[:, ::step] for own in ties], axis=1)
    weights = step * np.concatenate([own.weights[::step] for own in ties])
    joined = Planes.of(np.ascontiguousarray(planes), weights)
    return NearTies(functools.reduce(np.add, sums), joined, all(are_all) and step == 1)


@dataclass(eq=False)
class Thinned:
    """Some samples, each of which stands for `weight` of them."""

    samples: Samples
    weight: float

    def sweep(self, iteration: Iteration, prototypes: Array) -> Array:
        return self.weight * self.samples.sweep(iteration, prototypes)

    def packed(self) -> Planes:
        own = self.samples.packed()
        return Planes.of(own.planes, own.weights * own.weights.dtype.type(self.weight))

    def sketch(self, fine: bool) -> Summary:
        some = self.samples
        if some.values.shape[1] <= summaries.GRID_CHANNELS:
            own = some.sketch(fine)
        else:  # hashing is slow, and with many bands few samples would share a bin
            rows, weights = some.packed().draw(DRAWN_ROWS)
            drawn = Samples(some.values.take(rows, axis=0), weights, some.coordinates)
            own = drawn.summarise(DRAWN_ROWS // 2).in_order()
        return replace(own, weights=self.weight * own.weights)


@dataclass(eq=False)
class BlockSamples:
    """Samples in blocks that need not be in memory together."""

    blocks: Blocks[Samples]
    coordinates: Coordinates

    def sweep(self, iteration: Iteration, prototypes: Array) -> Array:
        job = functools.partial(Samples.sweep, iteration=iteration, prototypes=prototypes.copy())
        return self.blocks.map(job).reduce(functools.partial(functools.reduce, iteration.join))

    def sketch(self, fine: bool = False) -> Summary:
        parts = self.blocks.map(functools.partial(Samples.sketch, fine=fine))
        return parts.reduce(functools.partial(_total_sketch, fine=fine))

    def thinned(self) -> Thinned | None:
        """Of many blocks there is none, since they would have to be read all the same."""
        return self.blocks.value.thinned() if isinstance(self.blocks, OneBlock) else None

    def near_ties(self, iteration: Iteration, prototypes: Array, reach: float) -> NearTies:
        job = functools.partial(
            Samples.near_ties, iteration=iteration, prototypes=prototypes.copy(), reach=reach
        )
        return self.blocks.map(job).reduce(_joined)

    def summarise(self, limit: int) -> Summary:
        parts = self.blocks.map(functools.partial(Samples.summarise, limit=limit))
        return parts.reduce(functools.partial(summaries.total, limit=limit))

    def distinct(self, limit: int) -> Summary | None:
        parts = self.blocks.map(functools.partial(Samples.distinct, limit=limit))
        return parts.reduce(functools.partial(_all_distinct, limit=limit))


def _sketch_bins(channels: int, fine: bool) -> int:
    """As many as the dense grid has. Hashed bins cost more, and half as many serve the search."""
    dense = 1 << (summaries.FINE_GRID_BITS if fine else summaries.GRID_BITS)
    return dense if channels <= summaries.GRID_CHANNELS else 1 << 14


def _total_sketch(parts: Sequence[Summary], fine: bool) -> Summary:
    return summaries.total(parts, _sketch_bins(parts[0].means.shape[1], fine)).in_order()


def _all_distinct(parts: Sequence[Summary | None], limit: int) -> Summary | None:
    found = [part for part in parts if part is not None]
    if len(found) < len(parts):
        return None
    whole = summaries.concatenated(found)
    return summaries.distinct(whole.means, whole.weights, limit)
