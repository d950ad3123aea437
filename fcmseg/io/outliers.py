"""Find the values that lie far from an image's others: fill values, strays, and whole bands."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fcmseg.io.image import EVERYTHING, Image, Pixels, range_within
from fcmseg.io.raster import Array
from fcmseg.io.value_range import Span, ValueRange

# A fill value lies this many times the range of the other values away from them.
FILL_GAPS: dict[float, float] = {
    # No sensor gives these, and -9999 lies only a little below heights or reflectances.
    **dict.fromkeys((-999, -999.9, -999.99, -999.25, -9998, -9999, -9999.9, -9999.99), 0.5),
    **dict.fromkeys((-8888, -99999, -999999, -9999999, -32767, -32768), 0.5),
    **dict.fromkeys((-(2**31), 1 - 2**31), 0.5),
    # A sensor saturates at these, but then its other values come nearer. 14 bits are 3 away.
    **dict.fromkeys((9999, 99999, 999999, 32767, 65535, 2**31 - 1, 2**32 - 1), 2.5),
}
HUGE, HUGE_GAP = 1e10, 1000  # as 1e20, or netCDF's 9.97e36
MOST_FILLS = 4  # different ones in an image

STRAY_GAP = 4  # in the same unit. Strays are also clipped to this distance
STRAY_SHARE, FEWEST_STRAYS = 1e-4, 3  # more are a rare class
FEWEST_SAMPLED = 16
FAR_BAND = 4096  # times its own range from the origin; float32 then has 2,000 levels left for it


class _Inside(NamedTuple):
    """The pixels in use that lie within some limits."""

    low: float
    high: float
    n_inside: int
    n_outside: int


def surveyed(image: Image) -> Image:
    """Leave out fill values that nothing declares, and tell the range of the usual values."""
    if image.value_range.dtype in ("uint8", "int8", "bool") or image.value_range.is_empty:
        return image
    image = _without_fills(image)
    if image.value_range.is_empty or len(sample := image.sample()) < FEWEST_SAMPLED:
        return image
    ranked = _usual_ends(sample)
    values = image.value_range._replace(bulk=_bulk(image, ranked[0].min(), ranked[1].max()))
    if np.abs(ranked - values.nearest_to_zero).max() > FAR_BAND * np.ptp(ranked, axis=0).max() > 0:
        values = values._replace(bands=tuple(map(tuple, ranked.T.tolist())))
    return image if values == image.value_range else image.with_range(values)


def _usual_ends(sample: Array) -> Array:
    """The low and the high end of each band. A few strays may have got into the sample."""
    return np.sort(sample, axis=0)[[2, -3]].astype(float)


def limits_by_band(image: Image) -> Array:
    """For each band, the values below and above which a pixel may be a stray."""
    limits = np.repeat(np.array(EVERYTHING)[:, None], image.value_range.channels, axis=1)
    if len(sample := image.sample()) >= FEWEST_SAMPLED:
        low, high = _usual_ends(sample)
        limits = np.where(low < high, _widened(low, high), limits)
    return limits


def are_strays(n_outside: float, n_inside: float) -> bool:
    return n_outside <= max(FEWEST_STRAYS, STRAY_SHARE * n_inside)


def clipped(pixels: Pixels) -> Pixels:
    """For work in which a stray would outweigh its neighbours. It stays the extreme that it is."""
    if pixels.value_range.bulk is None:
        return pixels
    low, high = _widened(*pixels.value_range.bulk)
    limits = max(low, pixels.value_range.low), min(high, pixels.value_range.high)
    return pixels.with_values(np.clip(pixels.values, *np.array(limits).astype(pixels.values.dtype)))


def _gap_for(value: float) -> float | None:
    if abs(value) >= HUGE:
        return HUGE_GAP
    # Closely enough for float32, which holds neither -999.9 nor 2³¹ - 1.
    return next(
        (g for fill, g in FILL_GAPS.items() if math.isclose(value, fill, rel_tol=1e-7)), None
    )


def _is_fill(value: float, rest: ValueRange) -> bool:
    if (gap := _gap_for(value)) is None:
        return False
    if 0 < value < HUGE and not (rest.high > rest.low and rest.white_of_8_bits != value):
        return False  # the white of a drawing, or of a photo that was widened to 16 bits
    return rest.is_empty or _is_far(value, rest.low, rest.high, gap)


def _is_far(value: float, low: float, high: float, gap: float) -> bool:
    # -999 is far below heights that begin near 0, however high they go.
    is_far_below = -HUGE < value < 0 and low > value / 2
    return bool(is_far_below or max(low - value, value - high) > gap * (high - low))


def _without_fills(image: Image) -> Image:
    """Take suspects off the two ends one by one, and then judge each by what is left."""
    rest, limits, suspects, n_before = image.value_range, EVERYTHING, dict[float, int](), 0
    while len(suspects) < MOST_FILLS and not rest.is_empty:
        ends = (end for end in (rest.low, rest.high) if _gap_for(end))
        if (end := next((end for end in ends if _may_be_fill(end, image)), None)) is None:
            break
        is_low = end == rest.low and (end < rest.high or end < 0)
        limits = (end, limits[1]) if is_low else (limits[0], end)
        inside = _inside(image, limits)
        suspects[end], n_before = inside.n_outside - n_before, inside.n_outside
        rest = rest._replace(low=inside.low, high=inside.high)
    fills = {value: count for value, count in suspects.items() if _is_fill(value, rest)}
    if not fills or (rest.is_empty and len(suspects) > 1):
        return image
    below = [value for value in fills if value < (0 if rest.is_empty else rest.low)]
    above = [value for value in fills if value not in below]
    notes = [
        f"{image.name} has {_text(value)} at {count:,} pixel{'s' * (count > 1)}, far from all its "
        "other values; that is taken for a fill value, and left out"
        for value, count in fills.items()
    ]
    return image.within((max(below, default=-np.inf), min(above, default=np.inf)), notes)


def _text(value: float) -> str:
    return f"{value:.0f}" if value == round(value) and abs(value) < HUGE else f"{value:g}"


def _may_be_fill(value: float, image: Image) -> bool:
    """By the sample alone, which spares a saturated image the pass."""
    sample = image.sample().astype(float).ravel()
    others = sample[(np.abs(sample) < HUGE) & ~np.isin(sample, [value, *FILL_GAPS])]
    if not len(others):
        return True
    return _is_far(value, others.min(), others.max(), min(FILL_GAPS.values()))


def _widened(low: Any, high: Any) -> tuple[Any, Any]:
    return low - STRAY_GAP * (high - low), high + STRAY_GAP * (high - low)


def _bulk(image: Image, low: float, high: float) -> Span | None:
    """`low` and `high` are those of the sample."""
    values, limits = image.value_range, _widened(low, high)
    if low == high or values.white_of_8_bits or limits[0] < values.low <= values.high < limits[1]:
        return None
    inside = _inside(image, limits)
    return (inside.low, inside.high) if are_strays(inside.n_outside, inside.n_inside) else None


def _inside(image: Image, limits: Span) -> _Inside:
    return image.blocks().map(functools.partial(_inside_block, limits)).reduce(_added)


def _inside_block(limits: Span, block: Pixels) -> _Inside:
    keep, low, high = range_within(block.values, block.keep.copy(), limits)
    before, after = (
        int(np.count_nonzero(one)) if len(one) else len(block.values) for one in (block.keep, keep)
    )
    return _Inside(low, high, after, before - after)


def _added(parts: Sequence[_Inside]) -> _Inside:
    lows, highs, inside, outside = zip(*parts, strict=True)
    return _Inside(min(lows), max(highs), sum(inside), sum(outside))
