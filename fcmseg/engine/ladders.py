"""The same samples at three sizes: thin for restarts, coarse for solving, and exact to confirm."""

import functools
from abc import ABC, abstractmethod

import numpy as np

from fcmseg.engine import summaries
from fcmseg.engine.samples import Planes, Samples, Source
from fcmseg.engine.summaries import Summary
from fcmseg.engine.threads import Crew
from fcmseg.kernels.jit import Array

COARSE_CELLS = 12_000
PIXELS_FOR_A_CELL = 512  # a large image can afford more cells
THIN_CELLS = 640
FINE_CELLS = 1 << 16
CELLS_FOR_A_CLASS = 24
COARSE_ROWS = 8192
THIN_ROWS = 1024


class Ladder(ABC):
    """Each rung is made on first use: `tol=0` needs none but the exact one."""

    source: Source
    n_classes: int
    noun: str  # for messages

    @property
    @abstractmethod
    def total_weight(self) -> float: ...

    @property
    def n_samples(self) -> float:
        return self.total_weight

    @property
    def exact(self) -> Source:
        return self.source

    @functools.cached_property
    @abstractmethod
    def coarse(self) -> Planes: ...

    @functools.cached_property
    @abstractmethod
    def thin(self) -> Planes: ...

    @abstractmethod
    def few_values(self, most: int) -> Planes | None:
        """Return the distinct samples, if there are at most `most`."""

    def finer(self) -> "Ladder | None":
        """Return a ladder whose coarse rung is closer to the samples, if there can be one."""
        return None

    def closer_than(self, coarse: Planes) -> Planes | None:
        """Return a rung between `coarse` and the exact one, if there is room for one."""
        return None

    @functools.cached_property
    def leeway(self) -> float:
        """Most of the widest coordinate's range, in spreads, from 1 to 5."""
        return float(np.clip(0.8 * np.ptp(self.coarse.planes, axis=1).max() / self.spread, 1, 5))

    @functools.cached_property
    def compact(self) -> Source:
        """The exact samples in their smallest form; worth making before many exact sweeps."""
        return self.exact

    @functools.cached_property
    def spread(self) -> float:
        """The root of the total variance."""
        coarse = self.coarse
        variance = np.einsum("k,k", coarse.distances_to(coarse.mean), coarse.weights, dtype=float)
        return float(np.sqrt(variance / coarse.weights.sum()))

    @functools.cached_property
    def grain(self) -> float:
        """The shift that rounding alone can cause."""
        size = float(np.sqrt(self.coarse.mean @ self.coarse.mean)) + self.spread
        return 2 * float(np.finfo(self.source.coordinates.real).eps) * size


class CellLadder(Ladder):
    """Rungs of ever wider cells, for pixels."""

    noun = "colour"

    def __init__(self, source: Source, n_classes: int, crew: Crew, fine: bool = False) -> None:
        self.source, self.n_classes, self.crew, self.fine = source, n_classes, crew, fine
        self._widths: dict[int, float] = {}

    @property
    def total_weight(self) -> float:
        return float(self.summary.weights.sum())

    @functools.cached_property
    def summary(self) -> Summary:
        if not self.fine:
            sketch = self.source.sketch()
            if sketch.exact or len(sketch) >= CELLS_FOR_A_CLASS * self.n_classes:
                return sketch
        self.fine = True
        return self.source.summarise(FINE_CELLS).in_order()

    @functools.cached_property
    def exact(self) -> Source:
        if not self.summary.exact:
            return self.source
        return self.coarse if self._coarse_cells is self.summary else self._packed(self.summary)

    @functools.cached_property
    def coarse(self) -> Planes:
        return self._packed(self._coarse_cells)

    @functools.cached_property
    def thin(self) -> Planes:
        cells = self._coarse_cells.within(max(THIN_CELLS, 4 * CELLS_FOR_A_CLASS * self.n_classes))
        enough = cells is not self._coarse_cells and len(cells) > 4 * self.n_classes
        return self._packed(cells) if enough else self.coarse

    @functools.cached_property
    def compact(self) -> Source:
        if self.summary.exact:
            return self.exact
        return self.source if self._distinct is None else self._packed(self._distinct)

    def closer_than(self, coarse: Planes) -> Planes | None:
        if self._distinct is None or len(self._distinct) < 24 * len(coarse):
            return None
        width = self._widths.get(len(coarse), self._coarse_cells.width) / 2
        cells = self._distinct.at_width(width)
        self._widths[len(cells)] = width
        return self._packed(cells) if len(coarse) < len(cells) < len(self._distinct) / 3 else None

    @functools.cached_property
    def _distinct(self) -> Summary | None:
        if self.summary.exact:
            return self.summary
        return self.source.distinct(
            min(summaries.MOST_VALUES // self.summary.means.shape[1], int(self.total_weight) // 2)
        )

    def few_values(self, most: int) -> Planes | None:
        if not self.summary.exact:
            return None
        # Values can differ and their coordinates not, as two colours of one grey do.
        return _few_values(self.coarse, most) if self.exact is self.coarse else None

    def finer(self) -> Ladder | None:
        if self.fine or self.summary.exact:
            return None
        return CellLadder(self.source, self.n_classes, self.crew, fine=True)

    @functools.cached_property
    def _coarse_cells(self) -> Summary:
        return self.summary.within(
            max(
                COARSE_CELLS,
                8 * CELLS_FOR_A_CLASS * self.n_classes,
                int(self.total_weight) // PIXELS_FOR_A_CELL,
            )
        )

    def _packed(self, summary: Summary) -> Planes:
        return Samples(summary.means, summary.weights, self.source.coordinates, self.crew).packed()


class RowLadder(Ladder):
    """Rungs drawn from the rows, for tables, where cells would fail in many dimensions."""

    noun = "row"

    def __init__(self, rows: Planes, n_classes: int) -> None:
        self.source = self.rows = rows
        self.n_classes = n_classes

    @property
    def total_weight(self) -> float:
        return float(self.rows.weights.sum())

    @property
    def n_samples(self) -> float:
        return len(self.rows)

    @functools.cached_property
    def coarse(self) -> Planes:
        return _drawn(self.rows, max(COARSE_ROWS, 256 * self.n_classes))

    @functools.cached_property
    def thin(self) -> Planes:
        return _drawn(self.coarse, max(THIN_ROWS, 64 * self.n_classes))

    def few_values(self, most: int) -> Planes | None:
        return _few_values(self.rows, most)


def _few_values(samples: Planes, most: int) -> Planes | None:
    found = None
    for n in (4 * most, len(samples)):  # the first few rows nearly always settle it
        rows = np.ascontiguousarray(samples.values[:n], float)
        found = summaries.distinct(rows, samples.weights[:n].astype(float), most)
        if found is None:
            return None
    assert found is not None
    real = samples.coordinates.real
    planes = np.ascontiguousarray(found.means.T, real)
    return Planes.of(planes, found.weights.astype(real), samples.crew)


def _drawn(samples: Planes, size: int) -> Planes:
    """A lightweight coreset (Bachem, Lucic and Krause, 2018), which favours far, rare rows."""
    if len(samples) <= 2 * size:
        return samples
    weights = samples.weights.astype(float)
    reach: Array = weights * samples.distances_to(samples.mean)
    chances = size * (weights / weights.sum() + reach / (reach.sum() or 1)) / 2
    rows = np.flatnonzero(np.random.default_rng(0).random(len(samples)) < chances)
    kept = (weights[rows] / np.minimum(chances[rows], 1)).astype(samples.weights.dtype)
    return Planes.of(samples.planes.take(rows, axis=1), kept, samples.crew)
