"""The same samples at three sizes: small for the starts, coarse for solving, exact to confirm."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from fcmseg.caching import cached_property
from fcmseg.engine import summaries
from fcmseg.engine.samples import Planes, Samples, Source, Thinned
from fcmseg.engine.summaries import Summary
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array

COARSE_BINS = 12_000  # most photos fill fewer of the dense grid's
PIXELS_FOR_A_BIN = 512  # a large image can afford more bins
SMALL_BINS = 640  # enough to rank the starts as well as 30 runs on all pixels do
FINE_BINS = 1 << 16
BINS_FOR_A_CLASS = 24  # with fewer, the bins and not the pixels decide where a class lies
FEW_CLASSES = 8  # up to here, the usual bins are narrow enough, and a sample serves each class
COARSE_ROWS = 8192  # a drawn row tells less than a bin's mean does, but costs the same
SMALL_ROWS = 1024


class SampleSets(ABC):
    """Each set is made on first use: `tol=0` needs none but the source."""

    source: Source
    noun: str  # what a sample is, for messages
    are_of_thinned = False  # the smaller sets are made of `thinned`, and not of the source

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

    @cached_property
    def thinned(self) -> Thinned | None:
        """A part of the samples that is far quicker to sweep, and unlike bins has no bias."""
        return None

    def unthinned(self) -> "SampleSets":
        """Return sets that are made of all the samples."""
        return self

    def closer_than(self, coarse: Planes) -> Planes | None:
        """Return a set between `coarse` and the exact one, if there is room for one."""
        return None

    def width_of(self, coarse: Planes) -> float:
        """About that of its bins, in coordinates."""
        return 0.0

    def is_near_exact(self, coarse: Planes) -> bool:
        """Whether sweeping it saves little, against the exact samples."""
        return False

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

    def __init__(
        self, source: Source, n_classes: int, thin: bool = False, fine: bool = False
    ) -> None:
        self.source, self.n_classes, self.thin, self.fine = source, n_classes, thin, fine
        self._bins: dict[int, Summary] = {}  # of each set that has been packed, by its length

    @cached_property
    def total_weight(self) -> float:
        return float(self.summary.weights.sum())

    @cached_property
    def thinned(self) -> Thinned | None:
        return self.source.thinned()

    @cached_property
    def summary(self) -> Summary:
        is_few, enough = self.n_classes <= FEW_CLASSES, BINS_FOR_A_CLASS * self.n_classes
        if self.thin and is_few and self.thinned:
            sketch = self.thinned.sketch(fine=False)
            if not sketch.exact and len(sketch) >= enough:
                self.are_of_thinned = True
                return sketch
        if not self.fine:
            sketch = self.source.sketch(fine=not is_few)
            if sketch.exact or len(sketch) >= enough:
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
        # With many bands, twice the width leaves a tenth of the bins or fewer.
        most = SMALL_BINS * (4 if self._has_many_bands else 1)
        bins = self._coarse_bins.within(max(most, 4 * BINS_FOR_A_CLASS * self.n_classes))
        enough = bins is not self._coarse_bins and len(bins) > 4 * self.n_classes
        return self._packed(bins) if enough else self.coarse

    @cached_property
    def compact(self) -> Source:
        if self.summary.exact:
            return self.exact
        return self.source if self._distinct is None else self._packed(self._distinct)

    def closer_than(self, coarse: Planes) -> Planes | None:
        if len(coarse) not in self._bins:
            return None
        if self._has_many_bands and self.thinned:  # finer bins would be no fewer than its samples
            return self.thinned.packed()
        width = self._bins[len(coarse)].width / 2
        bins = self.summary
        if bins.width > width and self.n_classes <= FEW_CLASSES and not self.fine:
            bins = self._fine_sketch
        if not 0 < bins.width <= width:
            # Halving the width gives some 4 times the bins, which must stay half the samples.
            if self._distinct is None or len(self._distinct) < 2 * 4 * len(coarse):
                return None
            bins = replace(self._distinct, stretch=self.summary.stretch).at_width(width)
        return self._packed(bins) if len(bins) > len(coarse) else None

    def width_of(self, coarse: Planes) -> float:
        if self._has_many_bands:  # there, bins are little but samples
            return 0.0
        bins = self._bins[len(coarse)]
        return bins.width * self.extent / float(np.ptp(bins.means * bins.stretch))

    def is_near_exact(self, coarse: Planes) -> bool:
        is_finer = self._bins.get(len(coarse), self.summary).width < self.summary.width
        return is_finer and self.n_classes > FEW_CLASSES

    @property
    def _has_many_bands(self) -> bool:
        return self.summary.means.shape[1] > summaries.GRID_CHANNELS

    def unthinned(self) -> SampleSets:
        return BinnedSets(self.source, self.n_classes)

    def few_values(self, most: int) -> Array | None:
        # Values can differ and their coordinates not, as two colours of one grey do.
        return _few_values(self.coarse, most) if self.exact is self.coarse else None

    def finer(self) -> SampleSets | None:
        if self.fine or self.summary.exact:
            return None
        return BinnedSets(self.source, self.n_classes, fine=True)

    @cached_property
    def _fine_sketch(self) -> Summary:
        return (self.thinned if self.thinned and self.are_of_thinned else self.source).sketch(True)

    @cached_property
    def _distinct(self) -> Summary | None:
        """The distinct samples, unless they are too many to be worth listing."""
        if self.summary.exact:
            return self.summary
        room = summaries.MOST_VALUES // self.summary.means.shape[1]
        return self.source.distinct(min(room, int(self.total_weight) * 3 // 4))

    @cached_property
    def _coarse_bins(self) -> Summary:
        affordable = int(self.total_weight) // PIXELS_FOR_A_BIN
        return self.summary.within(
            max(COARSE_BINS, 8 * BINS_FOR_A_CLASS * self.n_classes, affordable)
        )

    def _packed(self, summary: Summary) -> Planes:
        self._bins[len(summary)] = summary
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
        return self.rows.drawn(max(COARSE_ROWS, 256 * self.n_classes))

    @cached_property
    def small(self) -> Planes:
        return self.coarse.drawn(max(SMALL_ROWS, 64 * self.n_classes))

    def few_values(self, most: int) -> Array | None:
        return _few_values(self.rows, most)


def _few_values(samples: Planes, most: int) -> Array | None:
    first = samples.values[: 4 * most][samples.weights[: 4 * most] > 0]
    if len(set(map(tuple, first.tolist()))) > most:  # which nearly always settles it
        return None
    rows = np.ascontiguousarray(samples.values[samples.weights > 0], float)
    found = summaries.distinct(rows, ALL, most)
    return None if found is None else found.means
