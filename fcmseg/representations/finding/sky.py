"""Sky is what can be reached from the top of the picture, with no edge and nothing dark between."""

import numpy as np

from fcmseg.filters import blur, gradient
from fcmseg.kernels.stencils import barrier
from fcmseg.kernels.views import Array
from fcmseg.measure import regions
from fcmseg.representations.finding.picture import Picture, enlarged, ramp, reduced

DULLEST = 0.22  # of `_skylight`
DARKER, DARKNESS_AS_EDGE = 0.7, 0.1  # than the top of the picture
FAINTEST_EDGE, STRONGEST_CLOUD = 0.015, 0.03  # gradients, for each patch
SMALLEST = 0.004  # of the picture, for a part of the sky
ALIKE = 0.15  # to the sky nearby, from black to white
# Of red, green and blue in an edge: a cloud is hardly bluer than the sky around it.
BY_CHANNEL = np.array([0.2, 0.3, 1.6], np.float32)[:, None, None]
NEARBY = 4  # patches


def openness(picture: Picture) -> Array:
    """Less the logarithm of the strongest edge on the easiest way from the top."""
    edges, light = gradient(blur(picture.planes * BY_CHANNEL, 1.0)), _skylight(picture.planes)
    top = slice(max(2, len(edges) // 10))
    usual = float(np.median(light[top][edges[top] <= np.median(edges[top])]))
    edges += DARKNESS_AS_EDGE * np.maximum(DARKER * usual - light, 0) + np.maximum(
        DULLEST - light, 0
    )
    barrier(edges, cut_off := np.empty_like(edges))
    return np.asarray(-np.log(cut_off + np.float32(0.003)))


def _skylight(planes: Array) -> Array:
    """High for blue, white and grey, and for a sunset's red; low for leaves and earth."""
    red, green, blue = planes
    light = blue - np.maximum(green - blue, 0) + 0.5 * np.maximum(blue - red, 0)
    return np.asarray(np.maximum(light, red - 0.5))


def evidence(picture: Picture, openness: Array, low: float, high: float) -> Array:
    """An edge is some patches wide, so the open sky then takes in what is of its colour nearby."""
    limit = np.clip(np.exp(-(low + high) / 2), FAINTEST_EDGE, STRONGEST_CLOUD)
    is_open = openness > -np.log(limit + 0.003)
    runs = regions.Runs.of_mask(is_open)
    is_open &= ~runs.pixels_of(runs.areas < SMALLEST * is_open.size)
    if not is_open.any():
        return np.zeros_like(openness)
    weights, (rows, columns) = is_open.astype(np.float32), is_open.shape

    def nearby(plane: Array) -> Array:
        return enlarged(blur(reduced(plane, NEARBY), 0.8), NEARBY, slice(0, rows), columns)

    near = nearby(weights) + np.float32(1e-9)
    squares = np.sum([(own - nearby(own * weights) / near) ** 2 for own in picture.planes], axis=0)
    own = np.maximum(weights, (1 - ramp(np.sqrt(squares), 0, 2 * ALIKE)) * (near > 0.01))
    runs = regions.Runs.of_mask(own > 0.5)
    own *= ~runs.pixels_of(runs.sums_of(is_open) == 0)
    blue, holes = picture.planes[2], regions.Runs.of_mask(regions.holes_in(own > 0.5))
    clouds = holes.sums_of(blue < blue[is_open].mean() - ALIKE) == 0
    return np.asarray(np.maximum(own, holes.pixels_of(clouds)))
