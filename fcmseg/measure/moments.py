"""The mean, variance and range of each band of an image, for the option `normalize`."""

import functools
from collections.abc import Sequence

import numpy as np

from fcmseg import threads
from fcmseg.engine.normalizing import ROWS_AT_ONCE, Moments
from fcmseg.io import outliers
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.views import Array

Parts = dict[bool, Moments]  # by whether the pixels lie beyond a band's usual values


def of_image(image: Image) -> Moments:
    """A few stray pixels do not count."""
    job = functools.partial(_of_block, outliers.limits_by_band(image))
    parts = image.blocks().map(job).reduce(_added)
    if len(parts) == 2 and outliers.are_strays(parts[True].weight, parts[False].weight):
        return parts[False]
    return Moments.total(list(parts.values()))


def _of_block(limits: Array, block: Pixels) -> Parts:
    def of_span(start: int, stop: int) -> Parts:
        rows = block.values[start:stop]
        rows = rows[block.keep[start:stop] > 0] if len(block.keep) else rows
        rows = np.asfortranarray(rows, float)  # NumPy is far quicker column by column
        beyond = ((rows < limits[0]) | (rows > limits[1])).any(axis=1)
        parts = {True: rows[beyond], False: rows[~beyond] if beyond.any() else rows}
        return {key: Moments.of(part) for key, part in parts.items() if len(part)}

    return _added(threads.over(len(block.values), of_span, ROWS_AT_ONCE // 2))


def _added(all_parts: Sequence[Parts]) -> Parts:
    found = {key: [parts[key] for parts in all_parts if key in parts] for key in (False, True)}
    return {key: Moments.total(own) for key, own in found.items() if own}
