"""Cut an image into the windows in which a taught model sees it, as patches at several scales."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcmseg import filters
from fcmseg.engine.samples import Coordinates
from fcmseg.filters import Window
from fcmseg.io.image import Pixels
from fcmseg.io.raster import Box
from fcmseg.kernels.views import Array
from fcmseg.representations.patches import fill_empty, shrunk
from fcmseg.representations.scale_space import ScaleSpace

# The most pixels of a window without its margin: single ones, in patches, and in a volume
SIDES, SIDES_IN_PATCHES, SIDES_IN_A_VOLUME = (544, 1024), (1088, 2048), (96, 128, 128)


class Seen(NamedTuple):
    space: ScaleSpace
    box: Box  # of the space's patches: the window's core and its border


@dataclass(frozen=True)
class Scope:
    reach: int  # of the features, in patches
    is_whole_frame: bool  # they need that
    patch: int  # pixels on a side
    n_axes: int  # along which pixels are neighbours
    border: int = 0  # patches around a window's core that need features too

    def margin(self, has_holes: bool = True) -> int:
        """In pixels. A hole is filled from as far again."""
        return (1 + has_holes) * (self.reach + self.border + 1) * self.patch

    def windows(self, pixels: Pixels) -> list[Window]:
        """What each reads begins on the image's own grid of patches, wherever the block does."""
        sides = (
            SIDES_IN_A_VOLUME if self.n_axes == 3 else SIDES_IN_PATCHES if self.patch > 1 else SIDES
        )
        lengths = [side.stop - side.start for side in pixels.core[-self.n_axes :]]
        counts = [
            1 if self.is_whole_frame else math.ceil(length / side)
            for length, side in zip(lengths, sides, strict=True)
        ]
        margin = self.margin(has_holes=len(pixels.keep) > 0)
        return [
            self._on_the_grid(w, pixels) for w in filters.cut(pixels, pixels.core, counts, margin)
        ]

    def _on_the_grid(self, window: Window, pixels: Pixels) -> Window:
        read, core = list(window.read), list(window.core)
        for axis in (-2, -1):
            in_image = read[axis].start + pixels.box[axis].start - pixels.core[axis].start
            spare = -in_image % self.patch
            read[axis] = slice(read[axis].start + spare, read[axis].stop)
            core[axis] = slice(core[axis].start - spare, core[axis].stop - spare)
        return Window(tuple(read), tuple(core), window.write)

    def seen(self, pixels: Pixels, at: Coordinates, is_lab: bool, window: Window) -> Seen:
        frames = shrunk(pixels.part(window.read), self.patch)
        planes, counts = frames[0].planes(at), frames[0].counts
        if self.n_axes == 3:
            planes = np.stack([patches.planes(at) for patches in frames], axis=1)
            counts = np.stack([patches.counts for patches in frames])
            fill_empty(np.moveaxis(planes, 0, -1), counts)
        box = tuple(
            slice(
                max(0, side.start // self.patch - self.border),
                min(length, math.ceil(side.stop / self.patch) + self.border),
            )
            for side, length in zip(window.core[-self.n_axes :], counts.shape, strict=True)
        )
        steps = pixels.geometry.steps(self.n_axes)
        return Seen(ScaleSpace(planes, counts, is_lab, steps, box, self.reach), box)

    def in_pixels(self, box: Box, window: Window) -> tuple[Box, Box]:
        """Return a box of a window's patches as one of the image's pixels, and the core in that."""
        own = [slice(0, 1)] * (len(window.read) - len(box))
        own += [slice(side.start * self.patch, side.stop * self.patch) for side in box]
        sides = list(zip(own, window.read, window.core, strict=True))
        return (
            tuple(slice(r.start + o.start, min(r.stop, r.start + o.stop)) for o, r, _ in sides),
            tuple(slice(c.start - o.start, c.stop - o.start) for o, _, c in sides),
        )


def rows_in(box: Box) -> tuple[Array, ...]:
    """The index of the first place of each row."""
    *outer, last = box
    return tuple(grid.ravel() for grid in np.mgrid[*outer, last.start : last.start + 1])
