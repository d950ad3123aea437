"""Colours as users name them, and palettes of 256."""

import colorsys
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from fcmseg.errors import OptionError

Colors = NDArray[np.uint8]

# Okabe and Ito's colours, which most colour-blind readers can tell apart
_FIRST_COLORS = ("#0072b2", "#009e73", "#d55e00", "#f0e442", "#cc79a7", "#56b4e9", "#e69f00")


def rgb_of(color: Any) -> Colors:
    """Return 8-bit RGB from a name, "#rrggbb", or three numbers from 0 to 255."""
    try:
        rgb = np.asarray(ImageColor.getrgb(color)[:3] if isinstance(color, str) else color, float)
    except (ValueError, TypeError):
        rgb = np.empty(0)
    if rgb.shape != (3,) or not ((rgb >= 0) & (rgb <= 255)).all():
        raise OptionError(
            f'a color must be like "#ff8c00", "orange" or (255, 140, 0), not {color!r}'
        )
    return np.rint(rgb).astype(np.uint8)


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
