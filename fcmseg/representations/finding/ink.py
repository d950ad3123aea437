"""Ink is darker than the paper around it, and has sharp edges, as stains and shadows have not.

A stroke's threshold is the level of the edges near it (as in Su, Lu and Tan, 2010).
"""

import math

import numpy as np

from fcmseg.filters import blur, gradient, radius
from fcmseg.kernels import things
from fcmseg.kernels.views import Array
from fcmseg.measure import regions
from fcmseg.representations.finding.picture import Picture, Strip, enlarged, reduced, two_centers

STROKE, BLOT = 3, 16  # in cells: half the width of the widest stroke, and of the widest black one
BLACK = 0.35  # of the paper's light
FAINTEST, ABOVE_NOISE = (
    0.16,
    9,
)  # the least contrast of ink: in the paper's light, and in deviations
BLUR = 0.7  # pixels of blur, before edges are measured
# On a scale from the paper to the ink: the threshold with no edge near, how far it lies below the
# edges' level, and its least
USUAL, BELOW_EDGES, LEAST = 0.45, 0.1, 0.2
SHARP = 0.6  # of the strokes' gradient, at the sides of a region that is kept
SOFTEST = 0.12  # that gradient at least, in the ink's contrast for each pixel
SOFTEST_IN_A_CELL = 0.12  # and a kept region's at least, in the paper's light
# Times the gradient of the paper's grain: below this is no ink, and above this even faint ink is
GRAINY, CLEAR = 5, 12


def darkness(picture: Picture) -> Array:
    """The share of the paper's light that each pixel lacks."""
    pixels, cell = picture.pixels, _cell(picture)
    out = np.empty(pixels.shape, np.float32)
    picture.by_strips(lambda strip: np.copyto(out[strip.rows], picture.in_rows(strip.rows)[0]))
    grey = reduced(out, cell, pixels.keep)
    near, wide = _closed(grey, STROKE), _closed(grey, BLOT)
    paper = blur(np.where(near < BLACK * wide, wide, near), 1.5)

    def of_strip(strip: Strip) -> None:
        own = enlarged(paper, cell, strip.rows, out.shape[1])
        things.lack_of_light(own.reshape(-1), out[strip.rows].reshape(-1))
        if picture.used is not None:
            out[strip.rows] *= picture.used[strip.rows]

    picture.by_strips(of_strip)
    return out


def evidence(picture: Picture, darkness: Array, low: float, high: float) -> Array:
    """It overwrites the darkness."""
    some, cell = picture.sample_of(darkness)[::8], _cell(picture)
    quartile, paper = np.quantile(some, (0.25, 0.5))  # on the side that ink does not reach
    low = min(low, float(paper) + 0.03)
    contrast = max(high - low, FAINTEST, min(0.5, ABOVE_NOISE * float(paper - quartile) / 0.674))
    slopes, weights, levels = _edges(picture, darkness, cell)
    some_slopes = picture.sample_of(slopes)
    steep = max(two_centers(some_slopes, "hcm")[1], SOFTEST * contrast)
    grain = float(np.quantile(some_slopes[::8], 0.3))
    sharp = np.clip(CLEAR * grain, SHARP * steep / 2, SHARP * steep)
    sharp = max(sharp, GRAINY * grain, SOFTEST_IN_A_CELL / cell)
    doubt = 0.02 * steep**2
    levels = (blur(levels, 1.5) + doubt * (low + USUAL * contrast)) / (blur(weights, 1.5) + doubt)
    limits = np.maximum(levels - BELOW_EDGES * contrast, low + LEAST * contrast)
    is_dark = np.empty(darkness.shape, bool)

    def of_strip(strip: Strip) -> None:
        own = darkness[strip.rows]
        own -= enlarged(limits - contrast / 2, cell, strip.rows, own.shape[1])
        own *= 1 / contrast
        np.greater(own, 0.5, out=is_dark[strip.rows])

    picture.by_strips(of_strip)
    runs = regions.Runs.of_mask(is_dark)
    darkness[runs.pixels_of(runs.means_at_ends(slopes) < sharp)] = 0.25
    return darkness


def _cell(picture: Picture) -> int:
    """The side in pixels on which the paper is judged. A large scan has wide strokes."""
    return max(4, round(math.sqrt(len(picture.pixels.values)) / 450))


def _edges(picture: Picture, darkness: Array, cell: int) -> tuple[Array, Array, Array]:
    """Return the gradient; and for each cell its mean square, and that times the darkness."""
    slopes = np.empty_like(darkness)
    sums = np.empty((2, *(-(-side // cell) for side in darkness.shape)), np.float32)

    def of_strip(strip: Strip) -> None:
        smooth = blur(darkness[strip.read], BLUR)
        slopes[strip.rows] = gradient(smooth[None])[strip.core]
        squares, first = np.square(slopes[strip.rows]), strip.rows.start // cell
        for out, plane in zip(sums, (squares, squares * smooth[strip.core]), strict=True):
            means = reduced(plane, cell)
            out[first : first + len(means)] = means

    picture.by_strips(of_strip, radius(BLUR) + 1, cell)
    return slopes, sums[0], sums[1]


def _closed(plane: Array, reach: int) -> Array:
    """Without what is dark and at most twice the reach wide: a morphological closing."""
    for extreme in (np.maximum, np.minimum):
        plane = np.pad(plane, reach, "edge")
        covered = 1
        while step := min(covered, 2 * reach + 1 - covered):
            plane = extreme(plane[step:], plane[:-step])
            plane, covered = extreme(plane[:, step:], plane[:, :-step]), covered + step
    return plane
