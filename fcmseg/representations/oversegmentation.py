"""Cut a frame into superpixels: small areas that follow its edges.

Patches merge in rounds, cheapest border first. A superpixel is then described by its mean colour
and place, evened out with the neighbours from which no clear edge parts it. The constants were
chosen for the Rand index and covering on 50 photos of BSDS500.
"""

from dataclasses import dataclass

import numpy as np

from fcmseg import filters
from fcmseg.kernels import graphs
from fcmseg.kernels.views import Array
from fcmseg.representations.patches import Patches

EDGE_SCALE = 2.0  # in patches; finer gradients are texture
FLOW = 40.0  # across all borders, if they were no edges, against the weight of the whole image
WEAKEST_EDGE = 0.45  # in spreads of the colours
EVENING_ROUNDS = 300


@dataclass(frozen=True, eq=False)
class Oversegmented:
    patches: Patches
    numbers: Array  # of each patch's superpixel; -1 if the patch is empty
    colors: Array  # of each superpixel, in coordinates
    features: Array  # colour, then row and column as shares of the frame's size; evened out
    areas: Array


def variance(colors: Array, areas: Array) -> float:
    return float(np.average((colors - np.average(colors, 0, areas)) ** 2, 0, areas).sum())


def oversegmented(patches: Patches, planes: Array, weights: Array, count: int) -> Oversegmented:
    """`planes` are the patches' coordinates, and `weights` say how much each of those counts."""
    rows, columns = patches.counts.shape
    used = patches.counts > 0
    numbers = np.where(used, np.cumsum(used, dtype=np.int32).reshape(used.shape) - 1, np.int32(-1))
    if not used.any():
        colors, features = np.empty((0, len(planes))), np.empty((0, len(planes) + 2))
        return Oversegmented(patches, numbers, colors, features, np.empty(0))
    weighted = planes * weights.astype(np.float32)[:, None, None]
    edges = 2 * EDGE_SCALE * filters.gradient(filters.blur(weighted, EDGE_SCALE))
    first = np.concatenate([numbers[:, :-1].ravel(), numbers[:-1].ravel()])
    second = np.concatenate([numbers[:, 1:].ravel(), numbers[1:].ravel()])
    both = (first >= 0) & (second >= 0)
    first, second = first[both], second[both]
    strengths = (edges[used][first] + edges[used][second]) / 2
    graph = _Graph(first, second, np.stack([strengths, np.ones_like(strengths)]))
    mass = patches.counts[used] / np.float32(patches.size**2)
    superpixel_of, graph = _merged(graph, weighted[:, used], mass, count)
    places = np.indices((rows, columns))[:, used] / np.array([[rows], [columns]])
    areas = np.bincount(superpixel_of, patches.counts[used])
    sums = [
        np.bincount(superpixel_of, row * patches.counts[used])
        for row in (*planes[:, used], *places)
    ]
    numbers[used], means = superpixel_of, np.stack(sums, axis=1) / areas[:, None]
    features = _evened(means, areas, weights, graph)
    return Oversegmented(patches, numbers, means[:, :-2], features, areas)


@dataclass
class _Graph:
    """The borders between superpixels."""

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
    """Merge down to `count` superpixels; return each patch's superpixel, and the borders left."""
    steps, sums = [], colors * mass
    slack = 0.05 * float(graph.sums[0].mean()) + 1e-9 if len(graph.first) else 0.0
    while len(mass) > count and len(graph.first):
        a, b, means = graph.first, graph.second, sums / mass
        contrast = np.sqrt(sum((mean.take(a) - mean.take(b)) ** 2 for mean in means))
        size = 1 / (1 / mass.take(a) + 1 / mass.take(b))
        # Small, alike superpixels with a long, weak border between them go first.
        costs = size**0.4 * (contrast + 3 * graph.strengths + slack) / graph.lengths**0.3
        # Large superpixels wait their turn in smaller rounds, where a wrong merge costs more.
        offered = max(1, int(len(a) * (0.3 if len(mass) > 2000 else 0.12)))
        cheap = np.flatnonzero(costs <= np.partition(costs, offered - 1)[offered - 1])
        partner = np.full(len(mass), -1, np.int32)
        graphs.pair_up(a, b, cheap[np.argsort(costs[cheap])], len(mass) - count, partner)
        own = np.arange(len(mass), dtype=np.int32)
        partner = np.where(partner < 0, own, partner)
        renumber = (np.cumsum(partner == own, dtype=np.int32) - 1).take(partner)
        mass = np.bincount(renumber, mass).astype(np.float32)
        sums = np.array([np.bincount(renumber, row) for row in sums], np.float32)
        links = np.full(len(mass), -1, np.int32), np.empty(len(a), np.int32)
        left = graphs.join_borders(a, b, graph.sums, renumber, *links)
        graph = _Graph(a[:left], b[:left], graph.sums[:, :left].copy())
        steps.append(renumber)
    superpixel_of = np.arange(len(mass))
    for renumber in reversed(steps):
        superpixel_of = superpixel_of.take(renumber)
    return superpixel_of, graph


def _evened(rows: Array, areas: Array, weights: Array, graph: _Graph) -> Array:
    """Let the superpixels' numbers flow across their weak borders."""
    if not len(graph.first):
        return rows
    # Weak is relative to the other borders; but where all are sharp, as in a drawing, none is.
    spread = np.sqrt(variance(rows[:, :-2] * weights, areas))
    weak = (
        min(0.6 * np.average(graph.strengths, weights=graph.lengths), WEAKEST_EDGE * spread) + 1e-9
    )
    flow = FLOW * np.exp(-((graph.strengths / weak) ** 2)) * graph.lengths / graph.lengths.sum()
    shares, flow, out = areas / areas.sum(), flow.astype(float), rows.copy()
    ends = graph.first, graph.second
    diagonal = shares + sum(np.bincount(end, flow, len(rows)) for end in ends)
    source = shares[:, None] * rows
    graphs.diffuse(*ends, flow, source, diagonal, EVENING_ROUNDS, np.zeros_like(out), out)
    return out
