"""Tell when a whole image is darker or brighter than others.

The distance to the centres cannot: a darker photo also has less contrast, so it lies as close.
"""

import numpy as np

from fcmseg.image_space import brightness
from fcmseg.io.image import SAMPLE
from fcmseg.io.value_range import ValueRange
from fcmseg.kernels.views import Array

# Three that are clear of the black and the clipped, which do not move; then one of the background
QUANTILES = np.array([0.35, 0.6, 0.85, 0.05])
N_MAIN = 3
BLACK_NOISE = 0.008  # of white: two grey levels, so that noise in the dark is no change
UNEQUAL = 1.5  # exposure moves no level this many times as far as another, in logarithms


def levels_in(sample: Array, value_range: ValueRange) -> Array | None:
    """The logarithm of the brightness at QUANTILES."""
    if len(sample) < SAMPLE // 16 or value_range.low < 0:
        return None
    ranked = np.sort(brightness(sample.astype(float)))
    at_quantiles = ranked[(QUANTILES * len(ranked)).astype(np.intp)]
    return np.log(at_quantiles / value_range.white + BLACK_NOISE)


def ratio(levels: Array | None, usual: Array | None) -> float:
    """The factor by which all the levels have moved. A flame that goes out moves only some.

    One that fills most of the frame moves the main ones, but unequally, and not the background.
    """
    if levels is None or usual is None:
        return 1.0
    moves = levels[: len(usual)] - usual
    main = np.abs(moves[:N_MAIN])
    sees_background = len(usual) > N_MAIN and usual[N_MAIN] > np.log(2 * BLACK_NOISE)
    if not (sees_background and main.max() > UNEQUAL * main.min()):
        moves = moves[:N_MAIN]
    return float(np.exp(np.clip(0, moves.min(), moves.max())))
