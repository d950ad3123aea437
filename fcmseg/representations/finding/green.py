"""Plants are greener than they are red or blue."""

import numpy as np

from fcmseg.filters import blur, radius
from fcmseg.kernels import things
from fcmseg.kernels.views import Array
from fcmseg.representations.finding.picture import Picture, Strip

# Where the rest and the plants may lie, in excess green. So bare soil is not split, nor is a lawn.
GREENEST_REST, PALEST_PLANT, PALEST_EDGE = 0.0, 0.08, 0.025
DETAIL = 2.4  # pixels, over which a camera and JPEG smear the colour
SHARPENING, BY_BRIGHTNESS = 0.7, 2.0
NOISE, WIDEST = 0.018, 4.0  # between neighbours, that calls for a pixel of blur; the most blur
COMPARED = 8192  # pairs of pixels, about


def excess(picture: Picture) -> Array:
    out = np.empty(picture.pixels.shape, np.float32)

    def of_strip(strip: Strip) -> None:
        things.excess_green(picture.in_rows(strip.rows).reshape(3, -1), out[strip.rows].reshape(-1))

    picture.by_strips(of_strip)
    here, beside = _pairs(picture, 1)
    noise = float(np.median(abs(out.take(here) - out.take(beside)))) if len(here) else 0.0
    return blur(out, min(WIDEST, 0.4 + noise / NOISE)) if noise > NOISE / 4 else out


def evidence(picture: Picture, excess: Array, low: float, high: float) -> Array:
    """Brightness is kept in finer detail than colour, so it says just where an edge lies."""
    low, high = min(low, GREENEST_REST), max(high, PALEST_PLANT)
    edge = max(PALEST_EDGE, low + 0.45 * (high - low))
    out, by_brightness = np.empty_like(excess), BY_BRIGHTNESS * _side(picture, excess)

    def of_strip(strip: Strip) -> None:
        own, green = excess[strip.read], picture.in_rows(strip.read)[1]
        both = own, green, blur(own, DETAIL), blur(green, DETAIL)
        own, green, wide, wide_green = (plane[strip.core].reshape(-1) for plane in both)
        things.leaves(
            own, green, wide, wide_green, edge, high - low, SHARPENING, by_brightness,
            out[strip.rows].reshape(-1),
        )  # fmt: skip

    picture.by_strips(of_strip, radius(DETAIL))
    return out


def _pairs(picture: Picture, gap: int) -> tuple[Array, Array]:
    """The flat places of some pixels in use, and of those so far to their right."""
    size, keep = len(picture.pixels.values), picture.pixels.keep
    here = np.arange(0, size - gap, 1 + 2 * (size // COMPARED // 2))
    here = here[(keep[here] & keep[here + gap]) > 0] if len(keep) else here
    return here, here + gap


def _side(picture: Picture, excess: Array) -> float:
    """1 if the plants are brighter than what lies beside them, and -1 if they are darker."""
    (here, beside), values = _pairs(picture, round(2 * DETAIL)), picture.pixels.values
    greener = excess.take(here) - excess.take(beside)
    brighter = np.subtract(values[here, 1], values[beside, 1], dtype=float)
    agreement = (greener * abs(greener)) @ np.sign(brighter) / (greener @ greener + 1e-12)
    return float(np.clip(2 * agreement, -1, 1))
