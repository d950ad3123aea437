"""The same samples at three sizes: small for the starts, coarse for solving, exact to confirm."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from fcmseg.caching import cached_property
from fcmseg.engine import summaries
from fcmseg.engine.samples import Planes, Samples, Source
from fcmseg.engine.summaries import Summary
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array

COARSE_BINS = 12_000  # most photos fill fewer of the dense grid's
PIXELS_FOR_A_BIN = 512  # a large image can afford more bins
SMALL_BINS = 640  # enough to rank the starts as well as 30 runs on all pixels do
FINE_BINS = 1 << 16
BINS_FOR_A_CLASS = 24  # with fewer, the bins and not the pixels decide where a class lies
COARSE_ROWS = 8192  # a drawn row tells less than a bin's mean does, but costs the same
SMALL_ROWS = 1024


class SampleSets(ABC):
    """Each set is made on first use: `tol=0` needs none but the source."""

    source: Source
    noun: str  # what a sample is, for messages

    @property
    @abstractmethod
    def total_weight(self) -> float: ...

    @property
    def n_samples(self) -> float:
        return self.total_weight

    @property
    def exact(self) -> Source:
        return self.source

    @cached_property
    def compact(self) -> Source:
        """The exact samples in their smallest form; worth making before many exact sweeps."""
        return self.exact

    @cached_property
    @abstractmethod
    def coarse(self) -> Planes: ...

    @cached_property
    @abstractmethod
    def small(self) -> Planes: ...

    @abstractmethod
    def few_values(self, most: int) -> Array | None:
        """Return the distinct samples, if there are at most `most`."""

    def finer(self) -> "SampleSets | None":
        """Return sets whose coarse one is closer to the samples, if there can be such."""
        return None

    def closer_than(self, coarse: Planes) -> Planes | None:
        """Return a set between `coarse` and the exact one, if there is room for one."""
        return None

    def at_scale(self, length: float, place: Array) -> "SampleSets":
        """The same samples, for classes that lie `length` apart near `place`, beside a far one."""
        sets = copy.copy(self.finer() or self)
        sets.spread, sets.extent = length, length
        sets.rounding = self._rounding_at(float(np.linalg.norm(place)) + length)
        return sets

    @cached_property
    def spread(self) -> float:
        """The root of the total variance."""
        coarse = self.coarse
        variance = np.einsum("k,k", coarse.distances_to(coarse.mean), coarse.weights, dtype=float)
        return float(np.sqrt(variance / coarse.weights.sum()))

    @cached_property
    def extent(self) -> float:
        """The range of the coordinate that has the widest."""
        return float(np.ptp(self.coarse.planes, axis=1).max())

    @cached_property
    def rounding(self) -> float:
        """The shift of a centre that rounding alone can cause."""
        return self._rounding_at(float(np.sqrt(self.coarse.mean @ self.coarse.mean)) + self.spread)

    def _rounding_at(self, size: float) -> float:
        return 2 * float(np.finfo(self.source.coordinates.real).eps) * size


class BinnedSets(SampleSets):
    """Ever wider bins, for pixels."""

    noun = "colour"

    def __init__(self, source: Source, n_classes: int, fine: bool = False) -> None:
        self.source, self.n_classes, self.fine = source, n_classes, fine
        self._widths: dict[int, float] = {}  # of the sets from `closer_than`, by their length

    @property
    def total_weight(self) -> float:
        return float(self.summary.weights.sum())

    @cached_property
    def summary(self) -> Summary:
        if not self.fine:
            sketch = self.source.sketch()
            if sketch.exact or len(sketch) >= BINS_FOR_A_CLASS * self.n_classes:
                return sketch
        self.fine = True
        return self.source.summarise(FINE_BINS).in_order()

    @cached_property
    def exact(self) -> Source:
        if not self.summary.exact:
            return self.source
        return self.coarse if self._coarse_bins is self.summary else self._packed(self.summary)

    @cached_property
    def coarse(self) -> Planes:
        return self._packed(self._coarse_bins)

    @cached_property
    def small(self) -> Planes:
        bins = self._coarse_bins.within(max(SMALL_BINS, 4 * BINS_FOR_A_CLASS * self.n_classes))
        enough = bins is not self._coarse_bins and len(bins) > 4 * self.n_classes
        return self._packed(bins) if enough else self.coarse

    @cached_property
    def compact(self) -> Source:
        if self.summary.exact:
            return self.exact
        return self.source if self._distinct is None else self._packed(self._distinct)

    def closer_than(self, coarse: Planes) -> Planes | None:
        # Halving the width gives up to 8 times the bins, which must stay a third of the samples.
        if self._distinct is None or len(self._distinct) < 3 * 8 * len(coarse):
            return None
        width = self._widths.get(len(coarse), self._coarse_bins.width) / 2
        bins = replace(self._distinct, stretch=self.summary.stretch).at_width(width)
        self._widths[len(bins)] = width
        return self._packed(bins) if len(coarse) < len(bins) < len(self._distinct) / 3 else None

    def few_values(self, most: int) -> Array | None:
        # Values can differ and their coordinates not, as two colours of one grey do.
        return _few_values(self.coarse, most) if self.exact is self.coarse else None

    def finer(self) -> SampleSets | None:
        if self.fine or self.summary.exact:
            return None
        return BinnedSets(self.source, self.n_classes, fine=True)

    @cached_property
    def _distinct(self) -> Summary | None:
        """The distinct samples, unless they are too many to be worth listing."""
        if self.summary.exact:
            return self.summary
        room = summaries.MOST_VALUES // self.summary.means.shape[1]
        return self.source.distinct(min(room, int(self.total_weight) // 2))

    @cached_property
    def _coarse_bins(self) -> Summary:
        affordable = int(self.total_weight) // PIXELS_FOR_A_BIN
        return self.summary.within(
            max(COARSE_BINS, 8 * BINS_FOR_A_CLASS * self.n_classes, affordable)
        )

    def _packed(self, summary: Summary) -> Planes:
        return Samples(summary.means, summary.weights, self.source.coordinates).packed()


class DrawnSets(SampleSets):
    """Ever fewer rows, for tables, where bins would fail in many dimensions."""

    def __init__(self, rows: Planes, n_classes: int, noun: str = "row") -> None:
        self.source = self.rows = rows
        self.n_classes, self.noun = n_classes, noun

    @property
    def total_weight(self) -> float:
        return float(self.rows.weights.sum())

    @property
    def n_samples(self) -> float:
        return len(self.rows)

    @cached_property
    def coarse(self) -> Planes:
        return _drawn(self.rows, max(COARSE_ROWS, 256 * self.n_classes))

    @cached_property
    def small(self) -> Planes:
        return _drawn(self.coarse, max(SMALL_ROWS, 64 * self.n_classes))

    def few_values(self, most: int) -> Array | None:
        return _few_values(self.rows, most)


def _few_values(samples: Planes, most: int) -> Array | None:
    first = samples.values[: 4 * most][samples.weights[: 4 * most] > 0]
    if len(set(map(tuple, first.tolist()))) > most:  # which nearly always settles it
        return None
    rows = np.ascontiguousarray(samples.values[samples.weights > 0], float)
    found = summaries.distinct(rows, ALL, most)
    return None if found is None else found.means


def _drawn(samples: Planes, size: int) -> Planes:
    """A lightweight coreset (Bachem, Lucic and Krause, 2018), which favours far, rare rows."""
    if len(samples) <= 2 * size:
        return samples
    weights = samples.weights.astype(float, copy=False)
    chances: Array = samples.distances_to(samples.mean).astype(float, copy=False)
    chances *= weights
    chances /= chances.sum() or 1
    chances += weights / weights.sum()
    chances *= size / 2
    rows = np.flatnonzero(np.random.default_rng(0).random(len(samples)) < chances)
    kept = (weights[rows] / np.minimum(chances[rows], 1)).astype(samples.weights.dtype)
    return Planes.of(samples.planes.take(rows, axis=1), kept)
