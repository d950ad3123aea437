"""Pictures from labels and pixels."""

import numpy as np

from fcmseg import threads
from fcmseg.io.image import Pixels
from fcmseg.kernels import labelling, painting
from fcmseg.kernels.views import Array

_SPAN = 4 * threads.SPAN  # painting is quick, so a thread needs more pixels to be worth waking


def shown(values: Array, black: float, white: float) -> Array:
    """Return contiguous rows of any type and bands as 8-bit RGB."""
    bands = values
    if values.dtype != np.uint8:
        bands, flat = np.empty(values.shape, np.uint8), values.reshape(-1)
        target = bands.reshape(-1)
        threads.over(
            flat.size, lambda a, b: painting.to_bytes(flat[a:b], black, white, target[a:b]), _SPAN
        )
    if bands.shape[1] == 3:
        return bands
    out = np.empty((len(values), 3), np.uint8)
    threads.over(len(out), lambda a, b: painting.to_rgb(bands[a:b], out[a:b].reshape(-1)), _SPAN)
    return out


def display(pixels: Pixels) -> Array:
    return shown(pixels.values, *pixels.value_range.shown).reshape(*pixels.shape, 3)


def colored(labels: Array, palette: Array) -> Array:
    out, words, source = np.empty((*labels.shape, 3), np.uint8), _words(palette), labels.reshape(-1)
    threads.over(
        labels.size, lambda a, b: painting.paint(source, words, a, b, out.reshape(-1)), _SPAN
    )
    return out


def overlay(
    labels: Array, rgb: Array, palette: Array, tinted: list[int], opacity: float, width: int
) -> Array:
    """Tint some classes and outline them, or outline all. Of two, the higher has the line."""
    own, words = only(labels, tinted) if tinted else labels, _words(palette)
    out = np.empty_like(rgb) if tinted else rgb.copy()
    if tinted:
        given = own.reshape(-1), words, rgb.reshape(-1), round(256 * opacity)
        threads.over(labels.size, lambda a, b: painting.blend(*given, a, b, out.reshape(-1)), _SPAN)
    frames = own.reshape(-1, *own.shape[-2:])
    threads.over(
        labels.size // labels.shape[-1],
        lambda a, b: painting.outline(
            frames, words, width, a, b, np.empty(own.shape[-1], np.uint8), out.reshape(-1)
        ),
        max(1, _SPAN // labels.shape[-1]),
    )
    return out


def line_width(shape: tuple[int, ...]) -> int:
    """Of outlines that still show when the whole image fills a screen."""
    return min(4, 1 + max(shape[-2:]) // 1200)


def only(labels: Array, classes: list[int]) -> Array:
    """With the other classes left out."""
    others = binary(labels, classes).view(np.uint8)
    others -= 1
    return np.bitwise_or(labels, others, out=others)


def binary(labels: Array, classes: list[int]) -> Array:
    out = (np.empty if classes else np.zeros)(labels.shape, bool)
    given, target = (labels.reshape(-1), np.array(classes, np.uint8)), out.reshape(-1)
    # One comparison a byte is so quick that threads pay only on the largest images.
    threads.over(labels.size, lambda a, b: painting.select(*given, a, b, target), 16 * _SPAN)
    return out


def uncertainty(memberships: Array) -> Array:
    out = np.empty(memberships.shape[:-1], np.float32)
    rows = memberships.reshape(-1, memberships.shape[-1])
    threads.over(out.size, lambda a, b: labelling.runner_up_ratio(rows, a, b, out.reshape(-1)))
    return out


def _words(palette: Array) -> Array:
    return np.asarray(palette @ np.array([1, 1 << 8, 1 << 16]), np.uint32)
