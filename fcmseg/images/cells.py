"""Work on square cells of pixels, and bring the labels back with the image's own edges."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.classes import areas_of, pick
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.engine.summaries import ALL, flat
from fcmseg.engine.threads import CHUNK, Crew
from fcmseg.images.pixels import Pixels
from fcmseg.images.scenes import Labelled
from fcmseg.kernels import cells as kernels
from fcmseg.kernels.jit import Array
from fcmseg.kernels.regions import absorb


def cell_size(shape: tuple[int, ...], cells: int) -> int:
    """The side that cuts a frame into about this many cells."""
    return max(1, min(*shape[-2:], round(math.sqrt(shape[-2] * shape[-1] / cells))))


@dataclass(frozen=True, eq=False)
class Cells:
    """One frame, averaged."""

    image: Array  # (rows, columns * channels)
    keep: Array
    size: int
    origin: float
    means: Array  # less `origin`; an empty cell has its nearest neighbour's
    counts: Array

    @property
    def rows_in_a_job(self) -> int:
        return max(1, 2 * CHUNK // (self.size**2 * self.counts.shape[1]))

    def planes(self, coordinates: Coordinates, crew: Crew, exposure: float = 1.0) -> Array:
        """The cells' coordinates, as (dims, rows, columns)."""
        values = self.means.reshape(-1, self.means.shape[2])
        if exposure != 1:
            values = np.minimum(values * np.float32(exposure), values.max())
        at = replace(coordinates, offset=coordinates.offset - self.origin)
        return Samples(values, ALL, at, crew).packed().planes.reshape(-1, *self.counts.shape)


def shrunk(pixels: Pixels, size: int, crew: Crew) -> list[Cells]:
    rows, columns = pixels.shape[-2:]
    images = flat(pixels.values).reshape(-1, rows, columns * pixels.channels)
    keeps = pixels.keep.reshape(len(images), -1)
    wide = pixels.values.dtype == np.float64 and not pixels.is_empty
    origin = min(max(0.0, pixels.low), pixels.high) if wide else 0.0
    return [
        _frame(image, keep, size, origin, columns, crew)
        for image, keep in zip(images, keeps, strict=True)
    ]


def _frame(image: Array, keep: Array, size: int, origin: float, columns: int, crew: Crew) -> Cells:
    shape = -(-len(image) // size), -(-columns // size)
    means, counts = (
        np.empty((*shape, image.shape[1] // columns), np.float32),
        np.empty(shape, np.float32),
    )
    cells = Cells(image, keep, size, origin, means, counts)
    given = image, keep, size, origin
    crew.over(
        shape[0], lambda a, b: kernels.shrink(*given, a, b, means, counts), cells.rows_in_a_job
    )
    if len(keep) and (empty := counts[None] == 0).any():  # a hole must not look like an edge
        nearest = np.arange(counts.size).reshape(empty.shape)
        absorb(nearest, ~empty, empty, False)
        means[:] = means.reshape(counts.size, -1)[nearest[0]]
    return cells


def enlarged(
    frames: Sequence[Cells], grades: Sequence[Array], error: float,
    shape: tuple[int, ...], n_classes: int, defuzzify: str, crew: Crew,
) -> Labelled:  # fmt: skip
    """Label the pixels, from planes of memberships for each frame's cells (0 for empty cells)."""
    labels = np.empty((len(frames), *shape[-2:]), np.uint8)
    chosen = [pick(u, defuzzify) for u in grades]
    for cells, cell_labels, out in zip(frames, chosen, labels, strict=True):
        job = functools.partial(_enlarge, cells, cell_labels, out)
        crew.over(len(cell_labels), job, cells.rows_in_a_job)
    labels = labels.reshape(shape)
    memberships = functools.partial(_spread, labels, frames[0].size, chosen, grades, n_classes)
    return Labelled(labels, areas_of(labels, n_classes), error, memberships)


def _enlarge(cells: Cells, cell_labels: Array, out: Array, start: int, stop: int) -> None:
    given = cells.image, cells.keep, cells.size, cells.origin
    kernels.enlarge(*given, start, stop, cells.means, cell_labels, out)


def _spread(
    labels: Array,
    size: int,
    chosen: Sequence[Array],
    grades: Sequence[Array],
    n_classes: int,
    crew: Crew,
) -> Array:
    stacked = labels.reshape(-1, *labels.shape[-2:])
    out = np.zeros((*stacked.shape, n_classes), np.float32)
    rows = len(chosen[0])
    jobs = [(i, top) for i in range(len(chosen)) for top in range(0, rows, 64)]

    def spread_rows(job: tuple[int, int]) -> None:
        i, top = job
        kernels.spread(stacked[i], size, top, top + 64, chosen[i], grades[i], out[i])

    crew.map(spread_rows, jobs)
    return out.reshape(*labels.shape, n_classes)
