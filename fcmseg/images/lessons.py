"""Marked images, brought to the cells that a taught model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.samples import Coordinates
from fcmseg.engine.threads import Crew
from fcmseg.images import features
from fcmseg.images.cells import Cells, shrunk
from fcmseg.images.pixels import Pixels
from fcmseg.images.spaces import is_lab
from fcmseg.kernels.jit import Array
from fcmseg.kernels.labelling import LEFT_OUT

LARGEST_CELL = 4


@dataclass(frozen=True, eq=False)
class Lesson:
    """One marked frame, in cells."""

    cells: Cells
    coordinates: Coordinates
    marks: Array

    def seen(self, kind: str, exposure: float = 1.0) -> Array:
        planes = self.cells.planes(self.coordinates, Crew(), exposure)
        return features.features(planes, self.cells.counts, kind, is_lab(self.coordinates))


def largest_cell(marks: Sequence[Array]) -> int:
    """The largest cell in which every class survives: thin things need small ones."""
    size = LARGEST_CELL
    while size > 1:
        marked, kept = np.zeros((2, 256))
        for numbers in marks:
            side = features.cell_side(numbers.shape, size)
            for frame in numbers.reshape(-1, *numbers.shape[-2:]) if side > 1 else ():
                present, counts = _counts_in_cells(frame, side)
                marked[present] += counts.sum(axis=(1, 2))
                kept[present] += (counts * (2 * counts > counts.sum(axis=0))).sum(axis=(1, 2))
        if (kept >= 0.7 * marked).all():
            break
        size //= 2
    return size


def _counts_in_cells(frame: Array, size: int) -> tuple[Array, Array]:
    padded = np.pad(frame, [(0, -n % size) for n in frame.shape], constant_values=LEFT_OUT)
    present = np.flatnonzero(np.bincount(frame.ravel(), minlength=256)[:LEFT_OUT])
    counts = np.zeros((len(present), len(padded) // size, padded.shape[1] // size), np.uint8)
    for y in range(size):
        for x in range(size):
            counts += padded[y::size, x::size] == present[:, None, None]
    return present, counts


def lessons_of(
    pixels: Pixels, coordinates: Coordinates, marks: Array, largest: int, crew: Crew
) -> list[Lesson]:
    size = features.cell_side(pixels.shape, largest)
    lessons = []
    for cells, frame in zip(
        shrunk(pixels, size, crew), marks.reshape(-1, *marks.shape[-2:]), strict=True
    ):
        present, counts = _counts_in_cells(frame, size)
        if len(present):
            marked = counts.any(axis=0) & (cells.counts > 0)
            numbers = np.where(marked, present[counts.argmax(axis=0)], LEFT_OUT).astype(np.uint8)
            # The pixels are not needed again, and there may be many images.
            small = replace(cells, image=np.empty((0, 0)), keep=np.empty(0))
            lessons.append(Lesson(small, coordinates, numbers))
    return lessons
