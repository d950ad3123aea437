"""The light at each pixel of a block, and the pixels divided by it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcmseg import threads
from fcmseg.io.image import Pixels
from fcmseg.io.raster import Box
from fcmseg.kernels import lighting
from fcmseg.kernels.projecting import multiply
from fcmseg.kernels.views import Array
from fcmseg.representations.shading.bumps import Field

STRIP = 1 << 15  # numbers that are worked on together, within the cache


class Shading(NamedTuple):
    field: Field | None = None  # the logarithm of the light; None if that is even
    mean: float = 0.0  # of the field, over the pixels in use
    gain: float = 1.0  # by which the whole image is brighter than a model's classes

    def in_box(self, box: Box) -> Array:
        out = np.empty([side.stop - side.start for side in box], np.float32)
        rows = out.reshape(-1, out.shape[-1])
        self._by_strips(box, 1, lambda lines, logs: np.exp(logs, out=rows[lines]))
        return out

    def evened(self, pixels: Pixels) -> Pixels:
        """In their own type and range, so that all that works on an image works on them."""
        if self.field is None and self.gain == 1:
            return pixels
        own, out = pixels.value_range, np.empty_like(pixels.values)
        is_whole, (low, high) = out.dtype.kind in "iu", self._limits(pixels)
        # What the camera has clipped was at least this bright, and so stays white.
        clipped = own.white if own.high == own.white else math.inf
        source, target = (
            a.reshape(-1, pixels.shape[-1] * pixels.channels) for a in (pixels.values, out)
        )

        def divide(lines: slice, logs: Array) -> None:
            lighting.divide(source[lines], logs, low, high, clipped, is_whole, target[lines])

        box = tuple(
            slice(side.start - core.start, side.start - core.start + length)
            for side, core, length in zip(pixels.box, pixels.core, pixels.shape, strict=True)
        )
        self._by_strips(box, pixels.channels, divide)
        return pixels.with_values(out)

    def _limits(self, pixels: Pixels) -> tuple[float, float]:
        own, dtype = pixels.value_range, pixels.values.dtype
        if own.dtype == "uint8":
            return 0.0, 255.0
        kind = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
        return max(own.low / self.gain, float(kind.min)), min(own.high / self.gain, float(kind.max))

    def _by_strips(self, box: Box, repeats: int, job: Callable[[slice, Array], object]) -> None:
        """Give `job` the light's logarithm in some rows at a time, with each column repeated."""
        *outer, width = (side.stop - side.start for side in box)
        rows, columns = (
            np.ones((math.prod(outer), 1)),
            np.full((1, width), math.log(self.gain) - self.mean),
        )
        if self.field:
            more_rows, more_columns = self.field.by_rows(box)
            rows, columns = np.hstack([rows, more_rows]), np.vstack([columns, more_columns])
        rows = np.ascontiguousarray(rows, np.float32)
        columns = np.repeat(columns.astype(np.float32), repeats, axis=1)
        height = max(2, STRIP // columns.shape[1])

        def of_span(start: int, stop: int) -> None:
            room = np.empty((height, columns.shape[1]), np.float32)
            for first in range(start, stop, height):
                lines = slice(first, min(stop, first + height))
                multiply(rows[lines], columns, logs := room[: lines.stop - first])
                job(lines, logs)

        threads.over(len(rows), of_span, max(1, threads.SPAN // width))
