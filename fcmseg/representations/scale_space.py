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
from fcmseg.kernels.views import Array

LEVELS = 1, 2, 4, 8, 16  # their Gaussians have σ = 1, 2.2, 4.6, 9.2 and 18.5
SPARE = 3  # planes to work in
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


class Runs:
    """Stretches of `length` places along rows. `starts` has an index for each axis."""

    def __init__(self, starts: tuple[Array, ...], length: int = 1) -> None:
        self.starts, self.length, self.size = starts, length, len(starts[0]) * length
        self._flat: dict[tuple[int, ...], Array] = {}

    def flat(self, shape: tuple[int, ...], corner: tuple[int, ...]) -> Array:
        """The starts in an array of that shape, which begins at `corner`."""
        if (key := shape + corner) not in self._flat:
            moved = (index - first for index, first in zip(self.starts, corner, strict=True))
            self._flat[key] = np.ravel_multi_index(tuple(moved), shape)
        return self._flat[key]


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
        self._corner = tuple(s.start - own for s, own in zip(box, reaches, strict=True))
        self._shape = tuple(s.stop - s.start + 2 * own for s, own in zip(box, reaches, strict=True))
        # One large array gets huge pages, and far fewer faults. Unused rows take no memory.
        rows = (1 + len(LEVELS)) * self.bands.blurred + len(LEVELS) * self.bands.shaped + SPARE
        self._room, self._used = np.empty((rows, math.prod(self._shape)), np.float32), SPARE
        self._stencils: dict[int, tuple[Array, Array]] = {}
        self._blurs: dict[int, Array] = {}
        self._energies: dict[int, Array] = {}
        self.kept: dict[str, Array] = {}  # planes that features have worked out

    @property
    def nbytes(self) -> int:
        held = self.planes, self.counts, self._room[: self._used], *self.kept.values()
        return sum(array.nbytes for array in held)

    # Each of these does as many bands as `out` has rows for, from the `first` on.

    def take(self, planes: Array, runs: Runs, out: Array) -> None:
        """Of any planes that have the shape of `counts`."""
        starts = runs.flat(self.counts.shape, (0,) * self.counts.ndim)
        for plane, row in zip(planes, out, strict=True):
            scales.copy_runs(plane.reshape(-1), starts, runs.length, row)

    def blurs(self, level: int, runs: Runs, out: Array) -> None:
        self._take_padded(self._blurred(level), runs, out)

    def differences(self, level: int, first: int, runs: Runs, out: Array) -> None:
        """What the level's blur takes away."""
        finer, wider = self._blurred(level // 2)[first:], self._blurred(level)[first:]
        for one, other, row in zip(finer, wider, out, strict=False):
            scales.subtract_runs(one, other, self._starts(runs), runs.length, row)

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
        return runs.flat(self._shape, self._corner)

    @cached_property
    def _strides(self) -> Array:
        return np.cumprod([1, *self._shape[:0:-1]])[::-1]

    def _distances(self, level: int) -> Array:
        """Between the taps, in places along each axis. 0 where the places are too far apart."""
        return np.array([int(level / step + 0.5) for step in self._steps])

    def _stencil(self, level: int) -> tuple[Array, Array]:
        """The offset of a neighbour along each axis, and the gain of a difference from it."""
        if level not in self._stencils:
            distances = np.maximum(self._distances(level), 1)
            gains = (level / (distances * self._steps)).astype(np.float32)
            self._stencils[level] = distances * self._strides, gains
        return self._stencils[level]

    def _blurred(self, level: int) -> Array:
        if level not in self._blurs:
            out = self._new_planes(self.bands.blurred)
            for band, plane in enumerate(out):
                if level:
                    self._smooth(self._blurred(level // 2)[band], level, plane)
                else:
                    self._pad(self._band(band), plane.reshape(self._shape))
            self._blurs[level] = out
        return self._blurs[level]

    def _energy(self, level: int) -> Array:
        if level not in self._energies:
            out, lost, once = self._new_planes(self.bands.shaped), self._room[1], self._room[2]
            finer, wider = self._blurred(level // 2), self._blurred(level)
            for band, plane in enumerate(out):
                np.abs(np.subtract(finer[band], wider[band], out=lost), out=lost)
                self._smooth(lost, level, once)
                self._smooth(once, 2 * level, plane)
            self._energies[level] = out
        return self._energies[level]

    def _new_planes(self, count: int) -> Array:
        self._used += count
        return self._room[self._used - count : self._used]

    def _smooth(self, source: Array, level: int, out: Array) -> None:
        offsets = [offset for offset in self._distances(level) * self._strides if offset]
        for to_go, offset in zip(range(len(offsets), 0, -1), offsets, strict=True):
            target = out if to_go % 2 else self._room[0]
            scales.binomial(source, offset, target)
            source = target

    def _band(self, band: int) -> Array:
        dims, count = self.bands.dims, self.bands.blurred
        first, *others = self.planes[band * dims // count : (band + 1) * dims // count]
        return sum(others, first) / np.float32(1 + len(others)) if others else first

    def _pad(self, plane: Array, out: Array) -> None:
        ends = list(zip(self._corner, np.add(self._corner, self._shape), plane.shape, strict=True))
        inside = plane[*(slice(max(0, first), end) for first, end, _ in ends)]
        lacking = [(max(0, -first), max(0, end - length)) for first, end, length in ends]
        np.clip(np.pad(inside, lacking, "symmetric"), *LIMITS, out=out)
