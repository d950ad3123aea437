"""Pictures from labels."""

import colorsys
import functools
from typing import Any

import numpy as np
from PIL import ImageColor

from fcmseg.engine.summaries import flat
from fcmseg.engine.threads import CHUNK, Crew
from fcmseg.errors import OptionError
from fcmseg.images.pixels import Pixels
from fcmseg.images.spaces import shown_range
from fcmseg.kernels import painting
from fcmseg.kernels.jit import Array

# Okabe and Ito's colours, which most colour-blind readers can tell apart
_FIRST_COLORS = ("#0072b2", "#009e73", "#d55e00", "#f0e442", "#cc79a7", "#56b4e9", "#e69f00")
_SPAN = 4 * CHUNK


def rgb_of(color: Any) -> Array:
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


@functools.cache
def distinct_palette() -> Array:
    hues = (colorsys.hsv_to_rgb(i * 0.618 % 1, 0.45 + i % 3 / 4, 1 - i % 4 / 8) for i in range(248))
    return full_palette([*_FIRST_COLORS, *(255 * np.array(rgb) for rgb in hues)])


def full_palette(colors: Any) -> Array:
    """Return 256 colours; those past the last class, like that of left-out pixels, are black."""
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(colors)] = [rgb_of(color) for color in colors]
    return palette


def shown(values: Array, black: float, white: float, crew: Crew) -> Array:
    """Return rows of any type and bands as 8-bit RGB."""
    if values.dtype == np.uint8 and values.shape[1] == 3 and white == 255:
        return values
    out, rows = np.empty((len(values), 3), np.uint8), flat(values).reshape(values.shape)
    crew.over(
        len(values), lambda a, b: painting.to_bytes(rows, black, white, a, b, out.reshape(-1))
    )
    return out


def display(pixels: Pixels, crew: Crew) -> Array:
    return shown(pixels.values, *shown_range(pixels), crew).reshape(*pixels.shape, 3)


def colored(labels: Array, palette: Array, crew: Crew) -> Array:
    out, words, source = np.empty((*labels.shape, 3), np.uint8), _words(palette), flat(labels)
    crew.over(labels.size, lambda a, b: painting.paint(source, words, a, b, out.reshape(-1)), _SPAN)
    return out


def overlay(labels: Array, image: Array, palette: Array, opacity: float, crew: Crew) -> Array:
    out = np.empty((*labels.shape, 3), np.uint8)
    given = flat(labels), _words(palette), flat(image), round(256 * opacity)
    crew.over(labels.size, lambda a, b: painting.blend(*given, a, b, out.reshape(-1)), _SPAN)
    return out


def binary(labels: Array, classes: list[int], crew: Crew) -> Array:
    out = (np.empty if classes else np.zeros)(labels.shape, bool)
    source, wanted = flat(labels), np.array(classes, np.uint8)
    # One comparison a byte is so quick that threads pay only on the largest images.
    crew.over(
        labels.size, lambda a, b: painting.select(source, wanted, a, b, out.reshape(-1)), 16 * _SPAN
    )
    return out


def _words(palette: Array) -> Array:
    return np.asarray(palette @ np.array([1, 1 << 8, 1 << 16]), np.uint32)
