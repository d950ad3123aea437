"""Flame is bright and far redder than blue. Unlike paint, its hue changes from place to place."""

import numpy as np

from fcmseg.filters import blur
from fcmseg.kernels.views import Array
from fcmseg.measure import regions
from fcmseg.representations.finding.picture import Picture, enlarged, ramp, reduced

FAINTEST = 0.1  # of the glow that is clustered
PEAKS = 0.35, 0.2  # that the glow must reach somewhere: by day, and in the dark
CORE = 0.7  # of the higher centre
CORE_SHARE = 0.1  # of a flame's area, at least
EDGE = 0.3  # of the cores' warmth
HUES = 0.05  # a deviation of the hue, on a scale from red to yellow, that counts in full
NEARBY = 4  # patches on a side, over a few of which that is judged
HALO = 0.04, 0.1  # the warmth around what is white: too little, and enough
DARK = 0.2  # a picture's median brightness: below this, nothing but a flame is bright


def glow(picture: Picture) -> Array:
    """High at a flame's core."""
    red, green, blue = picture.planes
    warmth, yellowness = np.maximum(red - blue, 0), green - blue
    own = warmth * red * red * ramp(red - green, 0, 0.1) * ramp(yellowness, -0.05, 0.1)
    if _is_dark(picture):  # white is flame too, amid a warm halo
        halo = ramp(blur(reduced(warmth * red, NEARBY), 3.0), *HALO)
        return blur(np.maximum(own, _white_hot(picture) * _like(own, halo)), 1.0)
    hue, weights = yellowness / np.maximum(warmth, 0.1), own * own + np.float32(1e-9)
    total, sums, squares = (
        blur(reduced(weights * part, NEARBY), 1.5) for part in (np.float32(1), hue, hue * hue)
    )
    deviation = np.sqrt(np.maximum(squares / total - (sums / total) ** 2, 0))
    return blur(own * _like(own, np.minimum(deviation / HUES, 1)), 1.0)


def evidence(picture: Picture, glow: Array, low: float, high: float) -> Array:
    """Grow the cores over what is warm around them, and fill in what is too bright to be warm."""
    red, green, blue = picture.planes
    is_core, is_dark = glow > max(CORE * high, FAINTEST), _is_dark(picture)
    if glow.max() < PEAKS[is_dark] or not is_core.any():
        return np.zeros_like(glow)
    warmth = np.maximum(red - blue, 0) * red * ramp(red - green, -0.1, 0)
    if is_dark:  # by day, a white wall or cloud beside a flame would be taken for it
        warmth = np.maximum(warmth, _white_hot(picture))
    warmth = blur(warmth, 1.0)
    own = ramp(warmth / (EDGE * warmth[is_core].mean()), 0.5, 1.5)
    runs = regions.Runs.of_mask(own > 0.5)
    painted = runs.pixels_of(runs.sums_of(is_core) <= CORE_SHARE * runs.areas)
    own *= (own > 0.5) & ~painted
    own = np.maximum(own, 1.25 * blur((own > 0.5).astype(np.float32), 1.5))
    return np.asarray(np.maximum(own, regions.holes_in(own > 0.5)))


def _is_dark(picture: Picture) -> bool:
    return bool(np.median(picture.sample_of(picture.planes[1])[::8]) < DARK)


def _white_hot(picture: Picture) -> Array:
    red, green, _ = picture.planes
    return ramp(np.minimum(red, green), 0.85, 0.97)


def _like(plane: Array, means: Array) -> Array:
    return enlarged(means, NEARBY, slice(0, len(plane)), plane.shape[1])
