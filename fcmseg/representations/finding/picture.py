"""One frame as a recipe sees it, and the few operations that recipes share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcmseg import threads
from fcmseg.caching import cached_property
from fcmseg.engine.descent import Plan, descend
from fcmseg.engine.methods.method import method_named
from fcmseg.engine.samples import Coordinates, Planes, Samples
from fcmseg.engine.settings import USUAL_M
from fcmseg.io.image import Pixels
from fcmseg.kernels import resampling
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array
from fcmseg.representations.patches import Patches, shrunk

STRIP = 1 << 17  # pixels that are worked on together, within the cache
SAMPLED = 1 << 15
BINS = 256
_GOLDEN = (5**0.5 - 1) / 2  # steps of this share never fall in step with lines of text


class Strip(NamedTuple):
    rows: slice  # of the picture
    read: slice  # the same, with a margin
    core: slice  # of what is read


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Pixels
    coordinates: Coordinates  # 0 is black, and 1 is white
    patch: int  # pixels on a side

    @cached_property
    def patches(self) -> Patches:
        return shrunk(self.pixels, self.patch)[0]

    @cached_property
    def planes(self) -> Array:
        """The patches' colours."""
        return self.patches.planes(self.coordinates).clip(0, 1)

    @cached_property
    def used(self) -> Array | None:
        """Which patches have a pixel in use, unless all have."""
        kept = self.pixels.kept
        return None if kept is None else kept > 0 if self.patch == 1 else self.patches.counts > 0

    def in_rows(self, rows: slice) -> Array:
        """Planes of the pixels' colours. Those that are left out are black."""
        width, keep = self.pixels.shape[1], self.pixels.keep
        own = slice(rows.start * width, rows.stop * width)
        samples = Samples(self.pixels.values[own], keep[own], self.coordinates)
        return samples.planes_of_coordinates().reshape(self.coordinates.dims, -1, width)

    def by_strips(self, job: Callable[[Strip], object], margin: int = 0, unit: int = 1) -> None:
        """Each strip begins at a multiple of `unit`."""
        height, width = self.pixels.shape
        step = unit * -(-max(STRIP // width, 8 * margin, 1) // unit)

        def of_strip(start: int) -> None:
            stop, first = min(height, start + step), max(0, start - margin)
            read = slice(first, min(height, stop + margin))
            job(Strip(slice(start, stop), read, slice(start - first, stop - first)))

        threads.each(of_strip, range(0, height, step))

    def sample_of(self, plane: Array) -> Array:
        """Its values at evenly spread places, where those are in use."""
        if plane.size <= SAMPLED:
            return plane.ravel() if self.used is None else plane[self.used]
        places = (_SHARES * plane.size).astype(np.intp)
        return plane.take(places if self.used is None else places[self.used.take(places)])


_SHARES = (np.arange(SAMPLED) + np.arange(SAMPLED) * _GOLDEN % 1) / SAMPLED


def two_centers(values: Array, method: str) -> tuple[float, float]:
    """Cluster numbers into two classes, and return the lower centre and the higher."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if not high > low + 1e-6:
        return low, high
    width = (high - low) / (BINS - 1)
    counts = np.bincount(((values - low) / width + 0.5).astype(np.intp), minlength=BINS)
    bins = Planes.of(np.arange(BINS, dtype=np.float32)[None], counts.astype(np.float32))
    # From the mean and the top, so that a rare thing gets a class too
    start = np.array([[[bins.mean[0]], [BINS - 1.0]]])
    plan = Plan(method_named(method).iteration(1, USUAL_M), 0.01, 100)
    lower, higher = low + width * descend(bins, plan, start).prototypes.ravel()
    return float(lower), float(higher)


def reduced(plane: Array, size: int, keep: Array = ALL) -> Array:
    """The means of its squares of that size. One with nothing kept has its neighbour's."""
    return Patches.of(np.ascontiguousarray(plane), keep, size, 0.0, 1).means[..., 0]


def enlarged(means: Array, size: int, rows: slice, width: int) -> Array:
    """Some rows of the plane that they were reduced from, by bilinear interpolation."""
    out = np.empty((1, rows.stop - rows.start, width), np.float32)
    room = np.empty((2, means.shape[1] * size), np.float32)
    resampling.interpolate(np.ascontiguousarray(means)[None], size, rows.start, room, out)
    return out[0]


def ramp(values: Array, start: float, end: float) -> Array:
    """0 up to `start`, and 1 from `end` on."""
    return np.asarray(((values - start) / (end - start)).clip(0, 1))
