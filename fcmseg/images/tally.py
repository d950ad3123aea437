"""Add up the pixels of many images, in memory that does not grow with their number."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg.engine import summaries
from fcmseg.engine.summaries import ALL, ColorCounts, Summary
from fcmseg.engine.threads import Crew
from fcmseg.images.pixels import Pixels
from fcmseg.images.spaces import Space, white_of
from fcmseg.kernels.jit import Array

MOST_CELLS = 1 << 20
HELD_PIXELS = 1 << 18  # small images wait, so that each need not pay for a sum of summaries


@dataclass
class _Group:
    """The images of one type, range and number of bands."""

    channels: int
    kind: str
    name: str
    low: float = np.inf
    high: float = -np.inf
    images: int = 0
    held: list[Array] = field(default_factory=list)
    held_pixels: int = 0
    parts: list[Summary] = field(default_factory=list)
    table: ColorCounts | None = None

    def add(self, pixels: Pixels, crew: Crew) -> None:
        self.low, self.high = min(self.low, pixels.low), max(self.high, pixels.high)
        self.images += 1
        values, keep = pixels.values, pixels.keep
        if self.table is not None or math.prod(pixels.shape) >= HELD_PIXELS:
            self.count(values, keep, crew)
            return
        self.held.append(values[keep > 0] if len(keep) else values.copy())
        self.held_pixels += len(values)
        if self.held_pixels >= HELD_PIXELS:
            self.count(self.release(), ALL, crew)

    def release(self) -> Array:
        held, self.held, self.held_pixels = self.held, [], 0
        return np.concatenate(held)

    def count(self, values: Array, keep: Array, crew: Crew) -> None:
        if self.kind == "uint8" and self.channels == 3:
            self.table = ColorCounts() if self.table is None else self.table
            self.table.add(values, keep)
            return
        if self.channels == 1 and self.kind == "uint8":
            self.parts.append(summaries.sketch(values, keep, summaries.Bounds(0, 255, True), crew))
        else:
            self.parts.append(summaries.summarise(values, keep, MOST_CELLS, crew))
        limit = summaries.cells_allowed(MOST_CELLS, self.channels)
        if sum(map(len, self.parts)) > min(2 * limit, 2 * len(self.parts[0]) + (1 << 16)):
            self.parts = [summaries.total(self.parts, limit)]

    def summary(self, crew: Crew) -> Summary:
        if self.held and self.table is not None:
            self.count(self.release(), ALL, crew)
        if self.held:
            self.parts.append(summaries.summarise(self.release(), ALL, MOST_CELLS, crew))
        if self.table is not None:
            self.parts.append(self.table.summary())
            self.table = None
        return summaries.joined(self.parts)


def for_transport(pixels: Pixels) -> Pixels:
    """Shrink a photo to its distinct colours, with their counts in `keep`: it tallies the same."""
    if pixels.kind != "uint8" or pixels.channels != 3 or len(pixels.values) < HELD_PIXELS:
        return pixels
    colors = summaries.distinct(pixels.values, pixels.keep, len(pixels.values) // 3)
    if colors is None:
        return pixels
    return replace(
        pixels, values=colors.means.astype(np.uint8), keep=colors.weights.astype(np.int32)
    )


class Tally:
    """Images of different types or bands are kept apart until the end, and then converted."""

    def __init__(self, color_space: str) -> None:
        self.color_space = color_space
        self.groups: dict[tuple[str, int, float], _Group] = {}

    def add(self, pixels: Pixels, crew: Crew) -> None:
        if not pixels.is_empty:
            key = pixels.kind, pixels.channels, white_of(pixels)
            group = self.groups.setdefault(key, _Group(pixels.channels, pixels.kind, pixels.name))
            group.add(pixels, crew)

    def finish(self, crew: Crew, strict: bool = True) -> tuple[Space, Summary]:
        """Return the space of most images, and all pixels in its units.

        Images that cannot be converted are an error if `strict`, and are otherwise passed over.
        """
        if not self.groups:
            raise ValueError("there are no images to fit, or no pixels to use in them")
        groups = sorted(
            self.groups.values(),
            key=lambda group: (group.low == group.high == 0, -group.images, -group.high),
        )
        first = Space.of(groups[0], self.color_space, groups[0].name)
        gains = []
        for group in groups:
            try:
                gains.append((group, first.gain_for(group, group.name)))
            except ValueError:
                if strict:
                    raise
        whole = _Group(max(group.channels for group, _ in gains), first.kind, "")
        parts = []
        for group, gain in gains:
            whole.low, whole.high = (
                min(whole.low, group.low * gain),
                max(whole.high, group.high * gain),
            )
            summary = group.summary(crew)
            means = summary.means if gain == 1 else summary.means * gain
            means = means if group.channels == whole.channels else np.repeat(means, 3, axis=1)
            parts.append(Summary(means, summary.weights, summary.width))
        return Space.of(whole, self.color_space), summaries.joined(parts)
