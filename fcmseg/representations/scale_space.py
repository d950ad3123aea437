"""A part of an image, blurred ever more widely, from which features are taken at any places.

Each level blurs the last with taps twice as far apart (the à trous scheme of Holschneider and
others, 1989). So every level costs the same, and is the same wherever the image was cut.
"""

import math
from typing import NamedTuple

import numpy as np

from fcmseg.caching import cached_property
from fcmseg.io.raster import Box
from fcmseg.kernels import scales
from fcmseg.kernels.projecting import multiply
from fcmseg.kernels.views import Array

MOST_BANDS = 6  # that are blurred; more are first averaged with their neighbours
LIMITS = -200, 400  # of 100 for white, so that a stray pixel does not swamp its surroundings


class Bands(NamedTuple):
    """What an image's coordinates are."""

    dims: int
    is_lab: bool

    @property
    def blurred(self) -> int:
        return min(self.dims, MOST_BANDS)

    @property
    def shaped(self) -> int:
        """How many of the blurred bands show shapes. In Lab, that is the lightness."""
        return 1 if self.is_lab else self.blurred


class Runs(NamedTuple):
    """Stretches of `length` places along rows."""

    starts: tuple[Array, ...]  # an index for each axis
    length: int = 1

    @property
    def size(self) -> int:
        return len(self.starts[0]) * self.length


def reach_along(reach: int, step: float) -> int:
    """The most places that filters of this reach cover, along an axis with this spacing."""
    return min(reach, math.ceil(2 * reach / step) + 1)


class ScaleSpace:
    """Levels are named by the distance between their taps, 1, 2, 4 and so on; 0 is not blurred."""

    def __init__(
        self, planes: Array, counts: Array, is_lab: bool,
        steps: tuple[float, ...], box: Box, reach: int,
    ) -> None:  # fmt: skip
        """Features of that `reach` can be taken within `box`. The image is mirrored at its ends."""
        self.planes, self.counts, self.bands = planes, counts, Bands(len(planes), is_lab)
        self._steps = steps
        reaches = [reach_along(reach, step) for step in steps]
        self._corner = [side.start - own for side, own in zip(box, reaches, strict=True)]
        self._shape = [s.stop - s.start + 2 * own for s, own in zip(box, reaches, strict=True)]
        self._blurs: dict[int, Array] = {}
        self._energies: dict[int, Array] = {}
        self.kept: dict[str, Array] = {}  # planes that features have worked out

    @property
    def nbytes(self) -> int:
        held = *self._blurs.values(), *self._energies.values(), *self.kept.values()
        return sum(array.nbytes for array in (self.planes, self.counts, *held))

    def take(self, planes: Array, runs: Runs, out: Array) -> None:
        """Of any planes that have the shape of `counts`."""
        starts = np.ravel_multi_index(runs.starts, self.counts.shape)
        for plane, row in zip(planes, out, strict=True):
            scales.copy_runs(plane.reshape(-1), starts, runs.length, row)

    def blurs(self, level: int, first: int, runs: Runs, out: Array) -> None:
        """Of the bands from `first` on, as many as `out` has rows."""
        self._take_padded(self._blurred(level)[first:], runs, out)

    def energies(self, level: int, runs: Runs, out: Array) -> None:
        """The size of what a level's blur takes away, blurred by that level and the next."""
        self._take_padded(self._energy(level), runs, out)

    def slopes(self, level: int, first: int, runs: Runs, out: Array) -> None:
        starts, stencil = self._starts(runs), self._stencil(level)
        for plane, row in zip(self._blurred(level)[first:], out, strict=False):
            scales.slope(plane, starts, runs.length, *stencil, row)

    def curvatures(self, level: int, runs: Runs, out: Array) -> None:
        """Two rows for each band."""
        starts, stencil = self._starts(runs), self._stencil(level)
        kernel = scales.curvatures_3d if len(self._shape) == 3 else scales.curvatures_2d
        for band in range(len(out) // 2):
            kernel(self._blurred(level)[band], starts, runs.length, *stencil, out[2 * band :][:2])

    def _take_padded(self, planes: Array, runs: Runs, out: Array) -> None:
        starts = self._starts(runs)
        for plane, row in zip(planes, out, strict=False):
            scales.copy_runs(plane, starts, runs.length, row)

    def _starts(self, runs: Runs) -> Array:
        return self._strides @ runs.starts - self._strides @ self._corner

    @cached_property
    def _strides(self) -> Array:
        return np.cumprod([1, *self._shape[:0:-1]])[::-1]

    def _distances(self, level: int) -> Array:
        """Between the taps, in places along each axis. 0 where the places are too far apart."""
        return np.array([int(level / step + 0.5) for step in self._steps])

    def _stencil(self, level: int) -> tuple[Array, Array]:
        distances = np.maximum(self._distances(level), 1)
        return distances * self._strides, (level / (distances * self._steps)).astype(np.float32)

    def _blurred(self, level: int) -> Array:
        if level not in self._blurs:
            self._blurs[level] = (
                self._smoothed(self._blurred(level // 2), level) if level else self._padded()
            )
        return self._blurs[level]

    def _energy(self, level: int) -> Array:
        if level not in self._energies:
            count = self.bands.shaped
            lost = self._blurred(level // 2)[:count] - self._blurred(level)[:count]
            self._energies[level] = self._smoothed(
                self._smoothed(np.abs(lost, out=lost), level), 2 * level
            )
        return self._energies[level]

    def _smoothed(self, planes: Array, level: int) -> Array:
        offsets = [offset for offset in self._distances(level) * self._strides if offset]
        out, spare = np.empty_like(planes), np.empty_like(planes[0])
        for source, last in zip(planes, out, strict=True):
            for to_go, offset in zip(range(len(offsets), 0, -1), offsets, strict=True):
                target = last if to_go % 2 else spare
                scales.binomial(source, offset, target)
                source = target
        return out

    def _padded(self) -> Array:
        planes = self.planes
        if self.bands.dims > MOST_BANDS:
            groups = np.arange(len(planes)) * MOST_BANDS // len(planes)
            shares = (groups == np.arange(MOST_BANDS)[:, None]) / np.bincount(groups)[:, None]
            planes = np.empty((MOST_BANDS, *self.counts.shape), np.float32)
            flat = self.planes.reshape(self.bands.dims, -1), planes.reshape(MOST_BANDS, -1)
            multiply(shares.astype(np.float32), *flat)
        ends = list(
            zip(self._corner, np.add(self._corner, self._shape), planes.shape[1:], strict=True)
        )
        inside = planes[:, *(slice(max(0, first), end) for first, end, _ in ends)]
        lacking = [(max(0, -first), max(0, end - length)) for first, end, length in ends]
        padded = np.pad(inside, [(0, 0), *lacking], "symmetric").reshape(len(planes), -1)
        return padded.clip(*LIMITS, out=padded)
