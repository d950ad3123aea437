"""Tell when a whole image is darker or brighter than others.

The distance to the centres cannot: a darker photo also has less contrast, so it lies as close.
"""

import numpy as np

from fcmseg.image_space import brightness
from fcmseg.io.image import Image, Pixels
from fcmseg.io.value_range import ValueRange
from fcmseg.kernels.views import Array

QUANTILES = np.array([0.35, 0.6, 0.85])  # clear of the black and the clipped, which do not move
SAMPLE = 1024
GOLDEN = (5**0.5 - 1) / 2  # steps of this share never fall in step with the rows
BLACK_NOISE = 0.008  # of white: two grey levels, so that noise in the dark is no change
_SHARES = np.sort(np.arange(SAMPLE) * GOLDEN % 1 / SAMPLE + np.arange(SAMPLE) / SAMPLE)


def sample_of(block: Pixels) -> Array:
    """A block's part of the pixels by which its image is judged."""
    return block.used_at(_SHARES)


def levels_of(image: Image) -> Array | None:
    return levels_in(image.blocks().map(sample_of).reduce(np.concatenate), image.value_range)


def levels_in(sample: Array, value_range: ValueRange) -> Array | None:
    """The logarithm of the brightness at QUANTILES."""
    if len(sample) < SAMPLE // 16 or value_range.low < 0:
        return None
    ranked = np.sort(brightness(sample.astype(float)))
    at_quantiles = ranked[(QUANTILES * len(ranked)).astype(np.intp)]
    return np.log(at_quantiles / value_range.white + BLACK_NOISE)


def ratio(levels: Array | None, usual: Array | None) -> float:
    """The factor by which all the levels have moved. A flame that goes out moves only some."""
    if levels is None or usual is None:
        return 1.0
    moves = levels - usual
    return float(np.exp(np.clip(0, moves.min(), moves.max())))
