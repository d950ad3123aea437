"""What a taught model sees of an image, and how it labels one."""

from dataclasses import dataclass

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.samples import Coordinates, Planes
from fcmseg.engine.threads import Crew
from fcmseg.images import filters, spaces
from fcmseg.images.cells import Cells, cell_size, enlarged, shrunk
from fcmseg.images.pixels import Pixels
from fcmseg.images.scenes import Labelled
from fcmseg.kernels.filters import barrier
from fcmseg.kernels.jit import Array

# Each kind adds to those before it. Saved models depend on these definitions, to the digit.
KINDS = ("color", "texture", "surroundings", "contrast")
CELLS = 130_000


def n_features(kind: str, dims: int, is_lab: bool) -> int:
    return dims + sum((is_lab, 1 + is_lab, 1, dims)[: 1 + KINDS.index(kind)])


def features(planes: Array, counts: Array, kind: str, is_lab: bool) -> Array:
    """Return (features, rows, columns) for the coordinates of a frame's cells."""
    level, found = KINDS.index(kind), []
    if is_lab:  # lightness, the direction of the hue, and chroma
        chroma = np.sqrt(planes[1] ** 2 + planes[2] ** 2)
        found += [planes[0], *(planes[1:] / (chroma + 10)), chroma]
    else:
        found += list(planes)
    if level >= 1:  # how busy the lightness is nearby, and the colour a little farther
        found.append(
            np.log(filters.blur(filters.gradient(planes[:1] if is_lab else planes), 1.5) + 0.3)
        )
        if is_lab:
            found.append(np.log(filters.blur(filters.gradient(planes[1:]), 5.0) + 0.2))
    if level >= 2:  # whether an edge cuts it off from the top of the frame
        edges = filters.gradient(filters.blur(planes, 1.0))
        cut_off = np.empty_like(edges)
        barrier(edges, cut_off)
        found.append(np.log(cut_off + 0.3))
    if level >= 3:  # its colour against that of the whole frame
        usual = np.einsum("cyx,yx->c", planes, counts) / max(1, counts.sum())
        found += list(planes - usual[:, None, None])
    return np.stack(found)


@dataclass(frozen=True, eq=False)
class Sight:
    """The settings under which a model was taught."""

    kind: str
    largest_cell: int
    reach: float  # of the neighbours' vote, in cells
    scales: Array  # of the features

    def cell_size(self, shape: tuple[int, ...]) -> int:
        return cell_side(shape, self.largest_cell)


def cell_side(shape: tuple[int, ...], largest: int) -> int:
    """Teaching and applying must cut a frame into the same cells."""
    return min(largest, cell_size(shape, CELLS))


def as_samples(seen: Array, counts: Array, sight: Sight, crew: Crew) -> Planes:
    planes = seen.reshape(len(seen), -1) * sight.scales.astype(np.float32)[:, None]
    return Planes.of(planes, counts.reshape(-1), crew)


def graded(
    seen: Array, counts: Array, sight: Sight, classes: Classes, crew: Crew
) -> tuple[Array, float]:
    """Return planes of memberships for a frame's features, and its squared error."""
    u, closest = classes.summed_memberships(as_samples(seen, counts, sight, crew))
    return u.reshape(-1, *counts.shape), float(np.einsum("k,k", closest, counts.reshape(-1)))


def voted(u: Array, counts: Array, reach: float) -> Array:
    used = counts > 0
    u = filters.blur(u * used, reach)
    return np.asarray(u * (used / np.maximum(u.sum(axis=0), 1e-30)))


@dataclass(frozen=True, eq=False)
class TaughtScene:
    pixels: Pixels
    coordinates: Coordinates
    sight: Sight

    def label(self, classes: Classes, defuzzify: str, crew: Crew) -> Labelled:
        shape, sight = self.pixels.shape, self.sight
        frames: list[Cells] = shrunk(self.pixels, sight.cell_size(shape), crew)
        grades, error = [], 0.0
        for cells in frames:
            seen = features(
                cells.planes(self.coordinates, crew),
                cells.counts,
                sight.kind,
                spaces.is_lab(self.coordinates),
            )
            u, more = graded(seen, cells.counts, sight, classes, crew)
            grades.append(voted(u, cells.counts, sight.reach))
            error += more
        return enlarged(frames, grades, error, shape, classes.count, defuzzify, crew)
