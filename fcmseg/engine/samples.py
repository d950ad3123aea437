"""Weighted samples: what an image, a table, a folder and a Dask array all become."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fcmseg.engine import summaries
from fcmseg.engine.methods import CLOSEST_SAMPLE, Method
from fcmseg.engine.summaries import Summary
from fcmseg.engine.threads import CHUNK, Crew
from fcmseg.kernels import tiles
from fcmseg.kernels.jit import Array, Step
from fcmseg.kernels.sums import MOMENT
from fcmseg.kernels.sweep import sweeper

SKETCH_CELLS = 1 << 15


@dataclass(frozen=True, eq=False)
class Coordinates:
    """How values become the coordinates that are clustered: convert((value - offset) * scale)."""

    offset: Array | float
    scale: Array | float
    dims: int
    real: Any = np.float32
    convert: Step = tiles.unchanged


class Source(Protocol):
    """Samples that can be swept and summarised, wherever they lie."""

    @property
    def coordinates(self) -> Coordinates: ...
    def sweep(self, method: Method, classes: Array, tuning: Array) -> Array: ...
    def sketch(self) -> Summary: ...
    def summarise(self, limit: int) -> Summary: ...
    def distinct(self, limit: int) -> Summary | None: ...


def blank_sums(classes: Array) -> Array:
    return np.zeros((*classes.shape[:-1], MOMENT + classes.shape[-1]))


def add_up(method: Method, parts: Sequence[Array]) -> Array:
    """Join the sums of several sweeps, in order."""
    return functools.reduce(np.maximum if method == CLOSEST_SAMPLE else np.add, parts)


@dataclass(eq=False)
class Samples:
    """Rows of `values` in memory. `weights` are numbers, a uint8 mask, or empty for all 1."""

    values: Array
    weights: Array
    coordinates: Coordinates
    crew: Crew
    bounds: summaries.Bounds | None = None  # of the values, if known

    def __len__(self) -> int:
        return len(self.values)

    @property
    def steps(self) -> tuple[Step, Step]:
        return summaries.loader(self.values.shape[1]), self.coordinates.convert

    @functools.cached_property
    def arguments(self) -> tuple[Array, Array, Array]:
        """The data, weights and frame with which every kernel begins."""
        values, at = self.values, self.coordinates
        frame = summaries.frame_for(values.dtype, at.offset, at.scale, values.shape[1])
        return summaries.flat(values), self.weights, frame

    def over(self, job: Callable[[int, int], Any], n_classes: int = 1) -> list[Any]:
        """Run `job(start, stop)` over all samples, in chunks of about equal work."""
        cost = self.coordinates.dims * max(4, n_classes) * np.dtype(self.coordinates.real).itemsize
        return self.crew.over(len(self), job, max(1024, min(CHUNK, 48 * CHUNK // cost)))

    def sweep(self, method: Method, classes: Array, tuning: Array) -> Array:
        at, arguments = self.coordinates, self.arguments
        kernel = sweeper(*self.steps, method.measure, method.rule, method.add, at.real)

        def sweep_span(start: int, stop: int) -> Array:
            sums = blank_sums(classes)
            kernel(*arguments, start, stop, classes, at.dims, tuning, sums)
            return sums

        return add_up(method, self.over(sweep_span, len(classes)))

    def sketch(self) -> Summary:
        """A quick summary, fine enough for most searches."""
        if self.bounds and self.values.shape[1] <= summaries.GRID_CHANNELS:
            return summaries.sketch(self.values, self.weights, self.bounds, self.crew)
        return self.summarise(SKETCH_CELLS)

    def summarise(self, limit: int) -> Summary:
        return summaries.summarise(self.values, self.weights, limit, self.crew)

    def distinct(self, limit: int) -> Summary | None:
        return summaries.distinct(self.values, self.weights, limit)

    def packed(self) -> "Planes":
        at, pack, arguments = self.coordinates, tiles.packer(*self.steps), self.arguments
        planes = np.empty((at.dims, len(self)), at.real)
        self.over(lambda start, stop: pack(*arguments, start, stop, planes))
        weights = self.weights.astype(at.real) if len(self.weights) else np.ones(len(self), at.real)
        return Planes.of(planes, weights, self.crew)


class Planes(Samples):
    """Samples whose coordinates are worked out and planar, for many quick sweeps."""

    @classmethod
    def of(cls, planes: Array, weights: Array, crew: Crew) -> "Planes":
        return cls(planes.T, weights, Coordinates(0.0, 1.0, len(planes), planes.dtype.type), crew)

    @property
    def planes(self) -> Array:
        return self.values.T

    @property
    def steps(self) -> tuple[Step, Step]:
        return tiles.load_planes, tiles.unchanged

    @functools.cached_property
    def arguments(self) -> tuple[Array, Array, Array]:
        return summaries.flat(self.planes), self.weights, np.empty((2, len(self.planes)))

    @functools.cached_property
    def mean(self) -> Array:
        return np.asarray(np.einsum("ck,k", self.planes, self.weights) / self.weights.sum(), float)

    def distances_to(self, center: Array) -> Array:
        offsets = self.planes - center[:, None].astype(self.planes.dtype)
        return np.asarray(np.einsum("ck,ck->k", offsets, offsets))


@dataclass(eq=False)
class Pieces:
    """Samples in parts that need not be in memory together.

    `fold(job, join)` runs `job` on each part's Samples, and joins lists of outcomes in order.
    """

    fold: Callable[[Callable[[Samples], Any], Callable[[Sequence[Any]], Any]], Any]
    coordinates: Coordinates

    def sweep(self, method: Method, classes: Array, tuning: Array) -> Array:
        job = functools.partial(Samples.sweep, method=method, classes=classes.copy(), tuning=tuning)
        return np.asarray(self.fold(job, functools.partial(add_up, method)))

    def sketch(self) -> Summary:
        return self._total(Samples.sketch, SKETCH_CELLS)

    def summarise(self, limit: int) -> Summary:
        return self._total(functools.partial(Samples.summarise, limit=limit), limit)

    def distinct(self, limit: int) -> Summary | None:
        job = functools.partial(Samples.distinct, limit=limit)
        summary: Summary | None = self.fold(job, functools.partial(_all_distinct, limit=limit))
        return summary

    def _total(self, job: Callable[[Samples], Summary], limit: int) -> Summary:
        summary: Summary = self.fold(job, functools.partial(summaries.total, limit=limit))
        return summary.in_order()


def _all_distinct(parts: Sequence[Summary | None], limit: int) -> Summary | None:
    found = [part for part in parts if part is not None]
    if len(found) < len(parts):
        return None
    whole = summaries.joined(found)
    return summaries.distinct(whole.means, whole.weights, limit)
