"""Marked images, brought to the patches that a taught model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.samples import Coordinates
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Pixels
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.representations.features import features
from fcmseg.representations.patches import Patches, shrunk
from fcmseg.representations.taught import side_of_patches

LARGEST_PATCH = 4  # pixels; at 1080p, smaller ones cost time and gain nothing
SURVIVING = 0.7  # of a class's marks must lie in patches that it wins


@dataclass(frozen=True, eq=False)
class MarkedFrame:
    """One marked frame, in patches."""

    patches: Patches
    coordinates: Coordinates
    is_lab: bool
    marks: Array

    def features(self, kind: str, exposure: float = 1.0) -> Array:
        planes = self.patches.planes(self.coordinates, exposure)
        return features(planes, self.patches.counts, kind, self.is_lab)


def largest_patch(marks: Sequence[Array]) -> int:
    """The largest patch in which every class survives: thin things need small ones."""
    size = LARGEST_PATCH
    while size > 1:
        marked, kept = np.zeros((2, 256))
        for numbers in marks:
            side = side_of_patches(numbers.shape, size)
            for frame in numbers.reshape(-1, *numbers.shape[-2:]) if side > 1 else ():
                present, counts = _counts_in_patches(frame, side)
                marked[present] += counts.sum(axis=(1, 2))
                kept[present] += (counts * (2 * counts > counts.sum(axis=0))).sum(axis=(1, 2))
        if (kept >= SURVIVING * marked).all():
            break
        size //= 2
    return size


def _counts_in_patches(frame: Array, size: int) -> tuple[Array, Array]:
    padded = np.pad(frame, [(0, -n % size) for n in frame.shape], constant_values=LEFT_OUT)
    present = np.flatnonzero(np.bincount(frame.ravel(), minlength=256)[:LEFT_OUT])
    counts = np.zeros((len(present), len(padded) // size, padded.shape[1] // size), np.uint8)
    for y in range(size):
        for x in range(size):
            counts += padded[y::size, x::size] == present[:, None, None]
    return present, counts


def marked_frames(
    pixels: Pixels, space: ImageSpace, marks: Array, largest: int
) -> list[MarkedFrame]:
    pixels, coordinates = space.admit(pixels)
    size = side_of_patches(pixels.shape, largest)
    found = []
    for patches, frame in zip(
        shrunk(pixels, size), marks.reshape(-1, *marks.shape[-2:]), strict=True
    ):
        present, counts = _counts_in_patches(frame, size)
        if len(present):
            marked = counts.any(axis=0) & (patches.counts > 0)
            numbers = np.where(marked, present[counts.argmax(axis=0)], LEFT_OUT).astype(np.uint8)
            # The pixels are not needed again, and there may be many images.
            small = replace(patches, frame=np.empty((0, 0)), keep=np.empty(0))
            found.append(MarkedFrame(small, coordinates, space.is_lab, numbers))
    return found
