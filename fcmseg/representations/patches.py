"""Work on square patches of pixels, and bring the labels back with the image's own edges."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fcmseg import threads
from fcmseg.engine.classes import areas_of, pick
from fcmseg.engine.samples import Coordinates, Samples
from fcmseg.io import outliers
from fcmseg.io.image import Pixels
from fcmseg.kernels import resampling
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array
from fcmseg.measure.regions import absorb
from fcmseg.representations.representation import Labelled


def patch_size(shape: tuple[int, ...], count: int) -> int:
    """The side that cuts a frame into about this many patches."""
    return max(1, min(*shape[-2:], round(math.sqrt(shape[-2] * shape[-1] / count))))


@dataclass(frozen=True, eq=False)
class Patches:
    """One frame, averaged."""

    frame: Array  # (rows, columns * channels)
    keep: Array
    size: int
    origin: Any  # one number, or one for each band
    means: Array  # less `origin`; an empty patch has its nearest neighbour's
    counts: Array

    @classmethod
    def of(cls, frame: Array, keep: Array, size: int, origin: Any, channels: int) -> "Patches":
        shape = -(-len(frame) // size), -(-frame.shape[1] // channels // size)
        means, counts = np.empty((*shape, channels), np.float32), np.empty(shape, np.float32)
        patches = cls(frame, keep, size, origin, means, counts)
        less = patches.frame_origin

        def shrink_rows(start: int, stop: int) -> None:
            sums, kept = (np.zeros(shape[1] * size * n, np.float32) for n in (channels, 1))
            resampling.shrink(frame, keep, size, less, start, stop, sums, kept, means, counts)

        if size == 1 and not len(keep):
            wide = np.result_type(frame, np.float32)
            np.subtract(frame, less, means.reshape(frame.shape), casting="same_kind", dtype=wide)
            counts[:] = 1
        else:
            threads.over(shape[0], shrink_rows, patches.rows_in_a_job)
        if len(keep):
            fill_empty(means, counts)
        return patches

    @property
    def rows_in_a_job(self) -> int:
        return max(1, 2 * threads.SPAN // (self.size**2 * self.counts.shape[1]))

    @property
    def frame_origin(self) -> float:
        """What is still to be subtracted from `frame`."""
        return 0.0 if np.ndim(self.origin) else self.origin

    def planes(self, coordinates: Coordinates) -> Array:
        """The patches' coordinates, as (dims, rows, columns)."""
        values = self.means.reshape(-1, self.means.shape[2])
        at = replace(coordinates, offset=coordinates.offset - self.origin)
        return Samples(values, ALL, at).planes_of_coordinates().reshape(-1, *self.counts.shape)


def shrunk(pixels: Pixels, size: int) -> list[Patches]:
    """Each frame's patches."""
    (rows, columns), values = pixels.shape[-2:], outliers.clipped(pixels).values
    values = values - pixels.origin if np.ndim(pixels.origin) else values  # kernels take one number
    frames = values.reshape(-1, rows, columns * pixels.channels)
    return [
        Patches.of(frame, keep, size, pixels.origin, pixels.channels)
        for frame, keep in zip(frames, pixels.keep.reshape(len(frames), -1), strict=True)
    ]


def fill_empty(means: Array, counts: Array) -> None:
    """Give each empty patch its nearest neighbour's mean: a hole must not look like an edge."""
    if (empty := (counts == 0).reshape(-1, *counts.shape[-2:])).any():
        nearest = np.arange(counts.size).reshape(empty.shape)
        absorb(nearest, ~empty, empty, is_volume=counts.ndim == 3)
        holes = np.nonzero(counts == 0)
        means[holes] = means[np.unravel_index(nearest.reshape(counts.shape)[holes], counts.shape)]


def interpolated(pixels: Pixels, size: int, u: Array, n_classes: int, defuzzify: str) -> Labelled:
    """Label the pixels by the memberships `u` of the four nearest patches (0 if empty)."""
    u, kept = u.reshape(len(u), -1, u.shape[-1]), pixels.keep.reshape(-1, pixels.shape[-1])
    labels = np.empty(pixels.shape, np.uint8)
    lines = labels.reshape(-1, pixels.shape[-1])

    def in_rows(start: int, stop: int) -> Array:
        out = np.empty((len(u), stop - start, lines.shape[1]), np.float32)
        if size == 1:
            out[:] = u[:, start:stop]
        else:
            resampling.interpolate(
                u, size, start, np.empty((2, u.shape[2] * size), np.float32), out
            )
        return out * kept[start:stop] if len(kept) else out

    def label_rows(start: int, stop: int) -> None:
        lines[start:stop] = pick(in_rows(start, stop), defuzzify)

    def memberships() -> Array:
        out, own = np.zeros((*lines.shape, n_classes), np.float32), in_rows(0, len(lines))
        out[..., : len(u)] = np.moveaxis(own / np.maximum(own.sum(axis=0), 1e-30), 0, -1)
        return out.reshape(*labels.shape, n_classes)

    threads.over(len(lines), label_rows, max(1, threads.SPAN // (len(u) * lines.shape[1])))
    return Labelled(labels, areas_of(labels, n_classes), 0.0, memberships)


def enlarged(
    frames: Sequence[Patches], memberships: Sequence[Array], error: float,
    shape: tuple[int, ...], n_classes: int, defuzzify: str,
) -> Labelled:  # fmt: skip
    """Label the pixels, from planes of memberships for each frame's patches (0 if empty)."""
    labels = np.empty((len(frames), *shape[-2:]), np.uint8)
    chosen = [pick(u, defuzzify) for u in memberships]
    for patches, patch_labels, out in zip(frames, chosen, labels, strict=True):
        _enlarge(patches, patch_labels, out)
    labels = labels.reshape(shape)
    spread = functools.partial(_spread, labels, frames[0].size, chosen, memberships, n_classes)
    return Labelled(labels, areas_of(labels, n_classes), error, spread)


def _enlarge(patches: Patches, patch_labels: Array, out: Array) -> None:
    """Give each pixel its patch's label or, on a border, that of the most alike patch nearby."""
    size, (_, columns, channels) = patches.size, patches.means.shape
    borders = _on_borders(patch_labels) if size > 1 else np.empty(0, np.intp)

    def enlarge_rows(start: int, stop: int) -> None:
        resampling.enlarge(patch_labels, size, start, stop, out)
        own = borders[slice(*np.searchsorted(borders, (start * columns, stop * columns)))]
        if len(own):
            resampling.follow_edges(
                patches.frame, size, patches.frame_origin, patches.means, patch_labels, own,
                _farness(size), np.zeros((3 + channels, size * size), np.float32), out,
            )  # fmt: skip
        if len(patches.keep):
            rows = slice(start * size, stop * size)
            out[rows] |= (1 - patches.keep.reshape(out.shape)[rows]) * np.uint8(LEFT_OUT)

    threads.over(len(patch_labels), enlarge_rows, patches.rows_in_a_job)


def _on_borders(labels: Array) -> Array:
    """The flat indices of the patches that touch another class."""
    differs = np.zeros(labels.shape, bool)
    every, early, late = slice(None), slice(-1), slice(1, None)
    for one, other in (
        ((every, early), (every, late)),
        ((early, every), (late, every)),
        ((early, early), (late, late)),
        ((early, late), (late, early)),
    ):
        unlike = labels[one] != labels[other]
        differs[one] |= unlike
        differs[other] |= unlike
    return np.flatnonzero(differs & (labels != LEFT_OUT))


@functools.lru_cache(8)
def _farness(size: int) -> Array:
    """How much farther each of the nine patches counts as, from each place in the middle one."""
    gaps = (np.arange(size) + 0.5) / size + 0.5 - np.arange(3)[:, None]
    squares = gaps[:, None, :, None] ** 2 + gaps[None, :, None, :] ** 2
    return np.asarray(0.5 + squares, np.float32).reshape(3, 3, -1)


def _spread(
    labels: Array, size: int, chosen: Sequence[Array], memberships: Sequence[Array], n_classes: int
) -> Array:
    frames = labels.reshape(-1, *labels.shape[-2:])
    out = np.zeros((*frames.shape, n_classes), np.float32)

    def spread_rows(job: tuple[int, tuple[int, int]]) -> None:
        i, rows = job
        resampling.spread(frames[i], size, *rows, chosen[i], memberships[i], out[i])

    spans = threads.spans(len(chosen[0]), 64)
    threads.each(spread_rows, [(i, rows) for i in range(len(frames)) for rows in spans])
    return out.reshape(*labels.shape, n_classes)
