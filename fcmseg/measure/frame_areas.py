"""The size of each class in each frame: in pixels, and on the ground where a map distorts."""

import numpy as np

from fcmseg.engine.classes import areas_of
from fcmseg.io.geometry import Matrix
from fcmseg.io.image import Pixels, whole_box
from fcmseg.kernels.views import Array

ROWS_AT_ONCE = 64


def in_block(labels: Array, block: Pixels, n_classes: int, by_frame: bool) -> Array:
    """Return (2, frames, classes): the pixels, and their area. The blocks' can be added up."""
    shape, box = block.place.image_shape if block.place else block.shape, block.box
    found = np.zeros((2, shape[0] if by_frame else 1, n_classes))
    for index, frame in enumerate(labels, box[0].start) if by_frame else [(0, labels)]:
        found[0, index] = areas_of(frame, n_classes)
        if grid := block.geometry.ground_areas:
            found[1, index] = _on_the_ground(frame, box[-2:], shape[-2:], grid)[:n_classes]
    return found


def at(places: tuple[Array, ...], shape: tuple[int, ...], grid: Matrix) -> Array:
    """The area on the ground of the pixels in these rows and columns."""
    by_row, by_column = map(_interpolation, whole_box(shape), shape, np.shape(grid))
    return np.asarray(np.einsum("kn,kn->k", (by_row @ grid)[places[0]], by_column[places[1]]))


def _on_the_ground(
    labels: Array, box: tuple[slice, ...], shape: tuple[int, ...], grid: Matrix
) -> Array:
    by_row, by_column = map(_interpolation, box, shape, np.shape(grid))
    along_rows, areas = np.array(grid) @ by_column.T, np.zeros(256)
    for top in range(0, len(by_row), ROWS_AT_ONCE):
        part = labels[..., top : top + ROWS_AT_ONCE, :]
        sizes = np.broadcast_to(by_row[top : top + ROWS_AT_ONCE] @ along_rows, part.shape)
        areas += np.bincount(part.ravel(), sizes.ravel(), 256)
    return areas


def _interpolation(side: slice, length: int, n_nodes: int) -> Array:
    """The weight of each node of the grid, for each pixel along one side of a box."""
    places = np.arange(side.start, side.stop) * (n_nodes - 1) / max(1, length - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(n_nodes)))
