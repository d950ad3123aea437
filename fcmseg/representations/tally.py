"""Add up the pixels of many images, in memory that does not grow with their number."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg.engine import summaries
from fcmseg.engine.normalizing import Moments
from fcmseg.engine.samples import Samples
from fcmseg.engine.summaries import ColorCounts, Summary
from fcmseg.errors import InputError
from fcmseg.image_space import ImageSpace, bounds_of, is_quiet
from fcmseg.io.value_range import Span, ValueRange
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array

MOST_BINS = 1 << 20  # 32 MB of RGB; their centres are those of the pixels within 0.01 grey levels
HELD_PIXELS = 1 << 18  # small images wait, so that each need not pay for a sum of summaries


@dataclass
class _Group:
    """The images of one type, white and number of bands."""

    value_range: ValueRange
    name: str  # of the first
    stretch: Array | float = 1.0
    n_images: int = 0
    moments: Moments | None = None
    held: list[Array] = field(default_factory=list)
    held_pixels: int = 0
    parts: list[Summary] = field(default_factory=list)
    colors: ColorCounts | None = None

    def add(self, samples: Samples) -> None:
        values, weights = samples.values, samples.weights
        if self.colors is not None or len(values) >= HELD_PIXELS or weights.dtype != np.uint8:
            self._count(values, weights)
            return
        self.held.append(values[weights > 0] if len(weights) else values.copy())
        self.held_pixels += len(values)
        if self.held_pixels >= HELD_PIXELS:
            self._count(self._release(), ALL)

    def summary(self) -> Summary:
        if self.held and self.colors is not None:
            self._count(self._release(), ALL)
        if self.held:
            self.parts.append(summaries.summarise(self._release(), ALL, MOST_BINS, self.stretch))
        if self.colors is not None:
            self.parts.append(self.colors.summary())
            self.colors = None
        return summaries.concatenated(self.parts)

    def _release(self) -> Array:
        held, self.held, self.held_pixels = self.held, [], 0
        return np.concatenate(held)

    def _count(self, values: Array, weights: Array) -> None:
        channels, dtype = self.value_range.channels, self.value_range.dtype
        if (dtype, channels) == ("uint8", 3):
            self.colors = ColorCounts() if self.colors is None else self.colors
            self.colors.add(values, weights)
            return
        if (dtype, channels) == ("uint8", 1):
            self.parts.append(summaries.sketch(values, weights, bounds_of(self.value_range)))
        else:
            self.parts.append(summaries.summarise(values, weights, MOST_BINS, self.stretch))
        # Adding them up each time that they have doubled keeps the work linear.
        limit = summaries.bins_allowed(MOST_BINS, channels)
        if sum(map(len, self.parts)) > min(2 * limit, 2 * len(self.parts[0]) + (1 << 16)):
            self.parts = [summaries.total(self.parts, limit)]


def compacted(samples: Samples) -> Samples:
    """Shrink a photo to its distinct colours and their counts, which tally the same."""
    if not ColorCounts.suits(samples.values):
        return samples
    colors = samples.distinct(len(samples) // 3)
    if colors is None:
        return samples
    return replace(
        samples, values=colors.means.astype(np.uint8), weights=colors.weights.astype(np.int32)
    )


class PixelTally:
    """Images of different types or bands are kept apart until the end, and then converted."""

    def __init__(self, color_space: str, strict: bool) -> None:
        self.color_space, self.strict = color_space, strict
        self.normalize: str | None = None
        self.groups: dict[tuple[str, int, float], _Group] = {}

    def add(self, parts: Iterable[Samples], space: ImageSpace, name: str) -> None:
        own, self.normalize = space.value_range, space.normalize
        new = _Group(own, name, space.coordinates().stretch)
        group = self.groups.setdefault((own.dtype, own.channels, own.white), new)
        for samples in parts:
            group.add(samples)
        group.value_range = _covering(group.value_range, own)
        group.n_images += 1
        if space.moments:
            group.moments = Moments.total([space.moments, *filter(None, [group.moments])])

    def finish(self) -> tuple[ImageSpace, Samples]:
        """Return the space of most images, and all pixels in its units."""

        def precedence(group: _Group) -> tuple[bool, int, float]:
            low, high = group.value_range.low, group.value_range.high
            return low == high == 0, -group.n_images, -high

        groups = sorted(self.groups.values(), key=precedence)
        # Quiet frames may be the most, but it is the others that show the series' range.
        lead = groups[0].value_range
        series = next((g for g in groups[1:] if is_quiet(lead, g.value_range)), groups[0])
        first = ImageSpace.of(series.value_range, self.color_space, series.name)
        whole, gains = first.value_range, []
        for group in groups:
            own = group.value_range
            try:
                gain = first.gain_for(own, group.name)
            except InputError:
                if self.strict:
                    raise
                continue
            scaled = ValueRange(own.channels, own.dtype, own.low * gain, own.high * gain)
            whole = _covering(whole, own if gain == 1 else scaled)
            gains.append((group, gain))
        parts = [_converted(group.summary(), gain, whole.channels) for group, gain in gains]
        space, summary = ImageSpace.of(whole, self.color_space), summaries.concatenated(parts)
        if self.normalize:
            own_moments = [
                g.moments.scaled(np.full(whole.channels, gain)) for g, gain in gains if g.moments
            ]
            space = space.normalized(self.normalize, Moments.total(own_moments))
        return space, Samples(summary.means, summary.weights, space.coordinates(), bounds_of(whole))


def _covering(first: ValueRange, other: ValueRange) -> ValueRange:
    low, high = min(first.low, other.low), max(first.high, other.high)
    bulk, bands = None, None
    if first.bulk or other.bulk:
        bulk = _spanning(first.usual, other.usual)
    if first.bands and other.bands and first.channels == other.channels:
        bands = tuple(map(_spanning, first.bands, other.bands))
    return ValueRange(max(first.channels, other.channels), first.dtype, low, high, bulk, bands)


def _spanning(first: Span, other: Span) -> Span:
    return min(first[0], other[0]), max(first[1], other[1])


def _converted(summary: Summary, gain: float, channels: int) -> Summary:
    means = summary.means if gain == 1 else summary.means * gain
    means = means if means.shape[1] == channels else np.repeat(means, channels, axis=1)
    return Summary(means, summary.weights, summary.width)
