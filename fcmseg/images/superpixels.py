"""Small regions that follow the image's edges, to be clustered in place of its pixels.

Cells merge in rounds, cheapest border first. A region is then described by its mean colour and
place, evened out with the neighbours from which no clear edge parts it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.engine.threads import Crew
from fcmseg.images import filters
from fcmseg.images.cells import Cells, cell_size, enlarged, shrunk
from fcmseg.images.pixels import Pixels
from fcmseg.images.scenes import Labelled
from fcmseg.images.spaces import Space
from fcmseg.kernels import cells as kernels
from fcmseg.kernels.jit import Array

USUAL_COUNT = 150
CELLS = 36_000
CELLS_IN_A_REGION = 12  # at least, where the user asks for many regions
LIGHTNESS = 0.6  # shading changes L* within one object
EDGE_SCALE = 2.0  # in cells; finer gradients are texture
FLOW = 40.0  # across all borders, if they were no edges, against the weight of the whole image
WEAKEST_EDGE = 0.45  # in spreads of the colours
PLACE = (1.3, 0.7)  # the image's height and width, in units of the spread of its colours


@dataclass(frozen=True, eq=False)
class _Frame:
    cells: Cells
    regions: Array  # of each cell; -1 if it is empty
    rows: Array  # colour, then row and column as shares of the image's size; evened out
    colors: Array  # as they are
    areas: Array


def count_of(superpixels: Any) -> int:
    return USUAL_COUNT if superpixels is True else int(superpixels)


def feature_scales(space: Space, rows: Array, areas: Array) -> Array:
    """How much each of a region's numbers counts."""
    scales = _color_scales(space)
    variance = _variance(rows[:, :-2] * scales, areas)
    # Rounding alone must not let place part a flat image.
    spread = np.sqrt(variance) if variance > 1e-8 else 0.0
    return np.concatenate([scales, np.multiply(PLACE, spread)])


def _variance(colors: Array, areas: Array) -> float:
    return float(np.average((colors - np.average(colors, 0, areas)) ** 2, 0, areas).sum())


def _color_scales(space: Space) -> Array:
    return np.array([LIGHTNESS, 1, 1]) if space.color_space == "lab" else np.ones(space.dims)


@dataclass(frozen=True, eq=False)
class RegionScene:
    shape: tuple[int, ...]
    frames: list[_Frame]
    scales: Array | None = None

    @classmethod
    def of(
        cls, pixels: Pixels, space: Space, coordinates: Coordinates, count: int, crew: Crew
    ) -> "RegionScene":
        size = cell_size(pixels.shape, max(CELLS, CELLS_IN_A_REGION * count))
        weights = _color_scales(space)

        def describe(cells: Cells) -> _Frame:
            return _described(cells, cells.planes(coordinates, Crew()), weights, count)

        return cls(pixels.shape, crew.map(describe, shrunk(pixels, size, crew)))

    @property
    def rows(self) -> Array:
        return np.concatenate([frame.rows for frame in self.frames])

    @property
    def colors(self) -> Array:
        return np.concatenate([frame.colors for frame in self.frames])

    @property
    def areas(self) -> Array:
        return np.concatenate([frame.areas for frame in self.frames])

    def label(self, classes: Classes, defuzzify: str, crew: Crew) -> Labelled:
        assert self.scales is not None
        at, grades, error = Coordinates(0.0, self.scales, len(self.scales)), [], 0.0
        for frame in self.frames:
            samples = Samples(frame.rows, frame.areas, at, crew)
            u = np.zeros(
                (classes.count, len(frame.rows) + 1), np.float32
            )  # the last for empty cells
            if len(frame.rows):
                u[:, :-1] = classes.memberships(samples).T
                u[0, :-1] += 1e-37  # a region that is typical of no class is still not left out
                error += float(classes.distances(samples)[1] @ frame.areas)
            grades.append(u.take(frame.regions, axis=1))
        cells = [frame.cells for frame in self.frames]
        return enlarged(cells, grades, error, self.shape, classes.count, defuzzify, crew)


def _described(cells: Cells, planes: Array, weights: Array, count: int) -> _Frame:
    rows, columns = cells.counts.shape
    used = cells.counts > 0
    numbers = np.where(used, np.cumsum(used, dtype=np.int32).reshape(used.shape) - 1, np.int32(-1))
    if not used.any():
        return _Frame(
            cells, numbers, np.empty((0, len(planes) + 2)), np.empty((0, len(planes))), np.empty(0)
        )
    weighted = planes * weights.astype(np.float32)[:, None, None]
    edges = 2 * EDGE_SCALE * filters.gradient(filters.blur(weighted, EDGE_SCALE))
    first = np.concatenate([numbers[:, :-1].ravel(), numbers[:-1].ravel()])
    second = np.concatenate([numbers[:, 1:].ravel(), numbers[1:].ravel()])
    both = (first >= 0) & (second >= 0)
    first, second = first[both], second[both]
    strengths = (edges[used][first] + edges[used][second]) / 2
    graph = _Graph(first, second, np.stack([strengths, np.ones_like(strengths)]))
    mass = cells.counts[used] / np.float32(cells.size**2)
    region_of, graph = _merged(graph, weighted[:, used], mass, count)
    places = np.indices((rows, columns))[:, used] / np.array([[rows], [columns]])
    areas = np.bincount(region_of, cells.counts[used])
    sums = [np.bincount(region_of, row * cells.counts[used]) for row in (*planes[:, used], *places)]
    numbers[used], means = region_of, np.stack(sums, axis=1) / areas[:, None]
    return _Frame(cells, numbers, _evened(means, areas, weights, graph), means[:, :-2], areas)


@dataclass
class _Graph:
    """The borders between regions."""

    first: Array
    second: Array
    sums: Array  # of the edge strength along each, and its length

    @property
    def lengths(self) -> Array:
        return np.asarray(self.sums[1])

    @property
    def strengths(self) -> Array:
        return np.asarray(self.sums[0] / self.sums[1])


def _merged(graph: _Graph, colors: Array, mass: Array, count: int) -> tuple[Array, _Graph]:
    """Merge down to `count` regions; return each cell's region, and the borders left."""
    steps, sums = [], colors * mass
    slack = 0.05 * float(graph.sums[0].mean()) + 1e-9 if len(graph.first) else 0.0
    while len(mass) > count and len(graph.first):
        a, b, means = graph.first, graph.second, sums / mass
        contrast = np.sqrt(sum((mean.take(a) - mean.take(b)) ** 2 for mean in means))
        size = 1 / (1 / mass.take(a) + 1 / mass.take(b))
        costs = size**0.4 * (contrast + 3 * graph.strengths + slack) / graph.lengths**0.3
        # Large regions wait their turn in smaller rounds, where a wrong merge costs more.
        offered = max(1, int(len(a) * (0.3 if len(mass) > 2000 else 0.12)))
        cheap = np.flatnonzero(costs <= np.partition(costs, offered - 1)[offered - 1])
        partner = np.full(len(mass), -1, np.int32)
        kernels.pair_up(a, b, cheap[np.argsort(costs[cheap])], len(mass) - count, partner)
        own = np.arange(len(mass), dtype=np.int32)
        partner = np.where(partner < 0, own, partner)
        renumber = (np.cumsum(partner == own, dtype=np.int32) - 1).take(partner)
        mass = np.bincount(renumber, mass).astype(np.float32)
        sums = np.array([np.bincount(renumber, row) for row in sums], np.float32)
        left = kernels.join_borders(a, b, graph.sums, renumber, len(mass))
        graph = _Graph(a[:left], b[:left], graph.sums[:, :left].copy())
        steps.append(renumber)
    region_of = np.arange(len(mass))
    for renumber in reversed(steps):
        region_of = region_of.take(renumber)
    return region_of, graph


def _evened(rows: Array, areas: Array, weights: Array, graph: _Graph) -> Array:
    """Let the regions' numbers flow across their weak borders."""
    if not len(graph.first):
        return rows
    # Weak is relative to the other borders; but where all are sharp, as in a drawing, none is.
    spread = np.sqrt(_variance(rows[:, :-2] * weights, areas))
    weak = (
        min(0.6 * np.average(graph.strengths, weights=graph.lengths), WEAKEST_EDGE * spread) + 1e-9
    )
    flow = FLOW * np.exp(-((graph.strengths / weak) ** 2)) * graph.lengths / graph.lengths.sum()
    out = rows.copy()
    kernels.diffuse(
        graph.first, graph.second, flow.astype(float), areas / areas.sum(), rows, 300, out
    )
    return out
