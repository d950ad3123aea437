"""Tell when a whole image is darker or brighter than others.

The distance to the centres cannot: a darker photo also has less contrast, so it lies as close.
"""

import numpy as np

from fcmseg.images.pixels import Pixels
from fcmseg.images.spaces import brightness, white_of
from fcmseg.kernels.jit import Array

QUANTILES = np.array([0.35, 0.6, 0.85])
SAMPLE = 1024
GOLDEN = (5**0.5 - 1) / 2  # steps of this share never fall in step with the rows
BLACK_NOISE = 0.008  # of white
_PLACES = np.sort(np.arange(SAMPLE) * GOLDEN % 1 / SAMPLE + np.arange(SAMPLE) / SAMPLE)


def levels_of(pixels: Pixels) -> Array | None:
    """The logarithm of the brightness at QUANTILES, from a sample of the pixels."""
    places = (_PLACES * len(pixels.values)).astype(np.intp)
    if len(pixels.keep):
        places = places[pixels.keep[places] > 0]
    if len(places) < SAMPLE // 16 or pixels.low < 0:
        return None
    ranked = np.sort(brightness(pixels.values.take(places, axis=0).astype(float)))
    return np.log(
        ranked[(QUANTILES * len(ranked)).astype(np.intp)] / white_of(pixels) + BLACK_NOISE
    )


def ratio(levels: Array | None, usual: Array | None) -> float:
    """The factor by which all the levels have moved. A flame that goes out moves only some."""
    if levels is None or usual is None:
        return 1.0
    moves = levels - usual
    return float(np.exp(np.clip(0, moves.min(), moves.max())))
