"""With classes of its own, an image gets its names by brightness. Find where that misleads."""

from collections.abc import Sequence

import numpy as np

from fcmseg import palettes
from fcmseg.batch.records import Legend
from fcmseg.io.raster import Array

COMPARED = 25  # images that each is held against
OTHER_HUE = 0.6  # in `palettes.unlikeness`: as green is from brown, however many classes there are


def misnamed(legends: Sequence[Legend]) -> list[list[int]]:
    """For each image, the classes that are unlike those of that name in half the images or more."""
    found: list[list[int]] = [[] for _ in legends]
    for n_bands in {_n_bands(legend) for legend in legends}:
        places = [i for i, legend in enumerate(legends) if _n_bands(legend) == n_bands]
        classes = np.array([_described(legends[i]) for i in places])
        compared = classes[:: -(-len(classes) // COMPARED)]
        unlike = sum(_are_unlike(classes, other).astype(int) for other in compared)
        for place, counts in zip(places, np.asarray(unlike), strict=True):
            found[place] = np.flatnonzero(2 * counts >= len(compared)).tolist()
    return found


def _n_bands(legend: Legend) -> int:
    return len(next(center for center in legend.centers if center))


def _described(legend: Legend) -> Array:
    """Each class's colour, or else its centre. That of a spare class is NaN."""
    rows = np.full((len(legend.centers), _n_bands(legend)), np.nan)
    for row, center, color in zip(rows, legend.centers, legend.colors, strict=True):
        if center:
            row[:] = list(bytes.fromhex(color[1:])) if len(center) == 3 else center
    return rows


def _are_unlike(classes: Array, other: Array) -> Array:
    """For each image and class: whether it is nearer to another of `other` than to its namesake."""
    in_color = other.shape[-1] == 3
    if in_color:
        gaps = palettes.unlikeness(classes[:, :, None], other)
    else:
        gaps = np.linalg.norm(classes[:, :, None] - other, axis=-1)
    own = gaps.diagonal(axis1=1, axis2=2)
    return np.asarray((gaps < own[..., None]).any(axis=-1) | (in_color & (own > OTHER_HUE)))
