"""Find a picture's paints among the blends that soft brushes and JPEG leave at their edges."""

import itertools

import numpy as np

from fcmseg.errors import InputError
from fcmseg.io.soft_edges import inside, nearby
from fcmseg.kernels.views import Array

MOST_PAINTS = 32
NO_PAINT = MOST_PAINTS
# Colours this close, in 8-bit RGB, are one paint: after JPEG, and after resizing or soft alpha
SAME_IF_LOSSY, SAME_IF_SOFT = 48, 12
LOSSY_STEP = 17
FEWEST = 8  # pixels of one colour, in a thin line among blends
SOLID = 0.1  # of a paint's pixels lie within its strokes; blends at an edge have none there
FAINTEST = 16  # alpha, of 255. Below it, a pixel's colour is mostly rounding


def paints_in(rgb: Array, alpha: Array | None, lossy: bool, name: str) -> tuple[Array, Array, int]:
    """Return each pixel's paint or NO_PAINT, the paints' colours, and how exact those are."""
    marked = np.ones(rgb.shape[:-1], bool) if alpha is None else _painted(alpha)
    if lossy:  # so that a flat area has one colour, or a few
        rgb = (np.rint(rgb / LOSSY_STEP) * LOSSY_STEP).astype(np.uint8)
    codes = np.where(marked, rgb @ np.array([1 << 16, 1 << 8, 1], np.int32), -1)
    found, which, counts = np.unique(codes[marked], return_inverse=True, return_counts=True)
    colors = np.stack([found >> 16, found >> 8 & 255, found & 255], axis=1)
    # JPEG's blends are some pixels wide.
    flat = nearby("minimum", codes, 4) == nearby("maximum", codes, 4) if lossy else inside(codes)
    solid = np.bincount(which[flat[marked]], minlength=len(found))
    is_solid = solid >= np.maximum(4, SOLID * counts)
    soft_alpha = alpha is not None and len(np.unique(alpha)) > len(found) + 1
    tolerance = SAME_IF_SOFT if soft_alpha or _has_blends(colors, is_solid) else 0
    tolerance = SAME_IF_LOSSY if lossy else tolerance
    paint_of, paints = _paint_of_each(colors, counts, is_solid, tolerance)
    if len(paints) > MOST_PAINTS or counts[paint_of != NO_PAINT].sum() < 0.7 * counts.sum():
        raise InputError(
            f"{name} has {len(found)} colours, so its classes are unclear; paint each class in "
            "one plain colour on a transparent layer, and save that layer alone as PNG"
        )
    numbers = np.full(marked.shape, NO_PAINT, np.uint8)
    numbers[marked] = paint_of[which]
    if alpha is not None:  # a soft edge ends half way
        for own in (numbers == paint for paint in range(len(paints))):
            numbers[own & (alpha <= alpha[own].max() // 2)] = NO_PAINT
    return numbers, np.array(paints, int).reshape(-1, 3), tolerance


def _painted(alpha: Array) -> Array:
    """A faint paint counts, but not the faint rim of a strong one."""
    return np.asarray((alpha >= FAINTEST) & (alpha > nearby("maximum", alpha, 7) // 2))


def _has_blends(colors: Array, is_solid: Array) -> bool:
    """One or two thin strokes may happen to have a colour between two others."""
    if len(colors) > MOST_PAINTS:
        return True
    others = (np.delete(colors, i, axis=0) for i in range(len(colors)))
    between = [
        _are_blends(color[None], rest, 2)[0] for color, rest in zip(colors, others, strict=True)
    ]
    return int(np.count_nonzero(np.array(between, bool) & ~is_solid)) > 2


def _are_blends(colors: Array, paints: Array, tolerance: float) -> Array:
    """Whether each colour lies on the line between two of the paints."""
    found = np.zeros(len(colors), bool)
    for first, second in itertools.combinations(np.asarray(paints, float), 2):
        line = second - first
        along = np.clip((colors - first) @ line / (line @ line or 1), 0, 1)
        found |= np.abs(first + along[:, None] * line - colors).max(axis=1) <= tolerance
    return found


def _paint_of_each(
    colors: Array, counts: Array, is_solid: Array, tolerance: int
) -> tuple[Array, list[Array]]:
    paint_of, paints = np.full(len(colors), NO_PAINT, np.uint8), list[Array]()
    waiting = is_solid | (counts >= (FEWEST if tolerance else 1))
    gaps = np.full(len(colors), 256)  # to the nearest paint
    while waiting.any() and len(paints) <= MOST_PAINTS:
        # A thin line has no inside. Its own colour is farther from the others than its blends are.
        by_count = not paints or (waiting & is_solid).any()
        top = np.argmax((counts + counts.max() * is_solid if by_count else gaps) * waiting)
        if tolerance and not is_solid[top] and _is_rim(colors[top], paints, tolerance):
            waiting[top] = False
            continue
        own = np.abs(colors - colors[top]).max(axis=1)
        alike = (own <= tolerance) & (own < gaps)
        paint_of[alike], waiting[alike], gaps = len(paints), False, np.minimum(gaps, own)
        paints.append(colors[top])
    return paint_of, paints


def _is_rim(color: Array, paints: list[Array], tolerance: int) -> bool:
    """A blend of two paints, or the ringing that sharpening leaves beside one."""
    near = any(np.abs(color - paint).max() <= SAME_IF_LOSSY for paint in paints)
    if tolerance == SAME_IF_LOSSY and paints:
        # JPEG blurs the tint and keeps the lightness, so its blends have any paint's lightness.
        levels = np.mean(paints, axis=1, keepdims=True)
        tints = paints - levels + color.mean()
        is_as_light = levels.min() - tolerance <= color.mean() <= levels.max() + tolerance
        near |= is_as_light and bool(_are_blends(color[None], tints, tolerance / 2)[0])
    return near or bool(_are_blends(color[None], np.array(paints), tolerance + SAME_IF_SOFT)[0])
