"""Colours as users name them, and palettes of 256."""

import colorsys
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from fcmseg.errors import OptionError

Colors = NDArray[np.uint8]

TINT = 0.25  # an opacity through which the subject still shows

# Okabe and Ito's colours, which most colour-blind readers can tell apart
_FIRST_COLORS = ("#0072b2", "#009e73", "#d55e00", "#f0e442", "#cc79a7", "#56b4e9", "#e69f00")

# Ottosson's Oklab, in which blue keeps its hue as it pales
_TO_CONES = np.array([[0.4122, 0.5363, 0.0515], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]])
_TO_OKLAB = np.array(
    [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
)
FAINT_CHROMA = 0.05  # about that of a pale sky, or of soil
GREY_HUE_WEIGHT = 0.3  # so that a pale yellow is white sooner than a middle grey is


def rgb_of(color: Any) -> Colors:
    """Return 8-bit RGB from a name, "#rrggbb", or three numbers from 0 to 255."""
    try:
        rgb = np.asarray(ImageColor.getrgb(color)[:3] if isinstance(color, str) else color, float)
    except (ValueError, TypeError):
        rgb = np.empty(0)
    if rgb.shape != (3,) or not ((rgb >= 0) & (rgb <= 255)).all() or 0 < rgb.max() < 1:
        raise OptionError(
            f'a color must be like "#ff8c00", "orange" or (255, 140, 0), not {color!r}'
        )
    return np.rint(rgb).astype(np.uint8)


def unlikeness(colors: Any, named: Any) -> NDArray[np.float64]:
    """How far each of some 8-bit colours is from being called what `named` is.

    People name a colour by its hue: a pale or dull green is green, and a dark brown is not, though
    it is nearer to #008000.
    """
    (lightness, hue), (their_lightness, their_hues) = _appearance(named), _appearance(colors)
    hue_weight = GREY_HUE_WEIGHT + np.linalg.norm(hue, axis=-1)
    by_hue = hue_weight * np.linalg.norm(their_hues - hue, axis=-1)
    return np.asarray(np.hypot(their_lightness - lightness, by_hue))


def _appearance(rgb: Any) -> tuple[Any, Any]:
    """Oklab's lightness; and its hue as a direction, whose length falls from 1 to 0 near grey."""
    lab = np.cbrt((np.asarray(rgb) / 255) ** 2.2 @ _TO_CONES.T) @ _TO_OKLAB.T
    chroma = np.linalg.norm(lab[..., 1:], axis=-1, keepdims=True)
    return lab[..., 0], lab[..., 1:] / (chroma + FAINT_CHROMA)


def hex_of(rgb: Any) -> str:
    return "#{:02x}{:02x}{:02x}".format(*rgb)


@functools.cache
def distinct_palette() -> Colors:
    """After the first colours, hues a golden angle apart."""
    hues = (colorsys.hsv_to_rgb(i * 0.618 % 1, 0.45 + i % 3 / 4, 1 - i % 4 / 8) for i in range(248))
    return full_palette([*_FIRST_COLORS, *(255 * np.array(rgb) for rgb in hues)])


def full_palette(colors: Any) -> Colors:
    """Return 256 colours; those past the last class, like that of left-out pixels, are black."""
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(colors)] = [rgb_of(color) for color in colors]
    return palette
