"""Measure an image's noise, and take off what would mislead the clustering."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.threads import Crew
from fcmseg.images import filters
from fcmseg.images.filters import Tile
from fcmseg.images.pixels import Pixels
from fcmseg.kernels.filters import despeckle
from fcmseg.kernels.jit import Array

PATCHES = {2: (6, 32), 3: (4, 16)}  # by the number of axes: how many along each, and how wide
LAG = 3
IMPULSE_SHARE = 0.005
FAINT_BLUR = 0.25  # a Gaussian this narrow changes no 8-bit value


@dataclass(frozen=True)
class Noise:
    sigma: float = 0.0  # in one channel, in the image's units
    share: float = 0.0  # sigma over the image's own deviation
    roughness: float = 0.0  # the share of the signal's variance that lies within LAG pixels
    impulses: tuple[float, float] | None = None  # the values of pepper and of salt

    @property
    def blur(self) -> float:
        sigma = min(0.7, 0.1 + 0.8 * self.share)
        return sigma if sigma > FAINT_BLUR else 0.0

    @property
    def margin(self) -> int:
        return filters.radius(self.blur) + 2 * bool(self.impulses)


def space_axes(shape: tuple[int, ...], is_volume: bool) -> int:
    return 3 if is_volume and len(shape) == 3 and shape[0] > 1 else 2


def patch_boxes(shape: tuple[int, ...], n_axes: int) -> list[tuple[slice, ...]]:
    """Evenly spread boxes of one size, from which to judge the whole image."""
    count, side = PATCHES[n_axes]
    cuts = []
    for axis, length in enumerate(shape):
        width, most = (min(side, length), count) if axis >= len(shape) - n_axes else (1, 2)
        number = min(most, -(-length // width))
        starts = [(length - width) * (2 * i + 1) // (2 * number) for i in range(number)]
        cuts.append([slice(start, start + width) for start in starts])
    return list(itertools.product(*cuts))


def assess(pixels: Pixels) -> Noise:
    image, n_axes = pixels.image, space_axes(pixels.shape, pixels.is_volume)
    keep = pixels.keep.reshape(pixels.shape) if len(pixels.keep) else None
    if keep is not None:  # a small mask could fall between the patches
        used = [
            np.flatnonzero(keep.any(axis=tuple(set(range(keep.ndim)) - {a})))
            for a in range(keep.ndim)
        ]
        box = tuple(slice(places[0], places[-1] + 1) for places in used)
        image, keep = image[box], keep[box]
    boxes = patch_boxes(image.shape[:-1], n_axes)
    kept = None if keep is None else np.stack([keep[box] for box in boxes]) > 0
    return from_patches(np.stack([image[box] for box in boxes]), kept, n_axes)


def from_patches(patches: Array, keep: Array | None, n_axes: int) -> Noise:
    values = patches.astype(float) if keep is None else np.where(keep[..., None], patches, np.nan)
    values = np.asarray(np.where(np.isfinite(values), values, np.nan), float)
    noise = _measured(values, n_axes)
    if noise.share > 0.1 and (ends := _impulses(values)):
        cleaned = _despeckled(values.astype(np.float32), ends)
        return replace(
            _measured(np.where(np.isnan(values), np.nan, cleaned), n_axes), impulses=ends
        )
    return noise


def _mean(values: Array) -> float:
    valid = values[~np.isnan(values)]
    return float(valid.mean()) if valid.size else 0.0


def _measured(values: Array, n_axes: int) -> Noise:
    axes = [axis for axis in range(-1 - n_axes, -1) if values.shape[axis] > 1]
    variance = float(
        np.mean([_mean((band - _mean(band)) ** 2) for band in np.moveaxis(values, -1, 0)])
    )
    if not variance or not axes:
        return Noise()
    residue = values
    for axis in axes:  # the mixed difference is blind to edges along the axes, and to slopes
        residue = np.diff(residue, axis=axis)
    sigma = _mean(np.abs(residue)) * np.sqrt(np.pi / 2 / 2 ** len(axes))
    white = _mean(residue**2) / 2 ** len(axes)
    apart = [np.moveaxis(values, axis, 0) for axis in axes]
    lagged = np.mean([_mean((line[LAG:] - line[:-LAG]) ** 2) / 2 for line in apart])
    roughness = max(0.0, lagged - white) / max(variance - white, 0.05 * variance)
    return Noise(float(sigma), float(sigma / np.sqrt(variance)), float(roughness))


def _impulses(values: Array) -> tuple[float, float] | None:
    """Find salt and pepper: extreme values that no line through them accounts for."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    rows, columns = values.shape[-3:-1]
    if min(rows, columns) < 3:
        return None

    def shifted(dy: int, dx: int) -> Array:
        return values[..., 1 + dy : rows - 1 + dy, 1 + dx : columns - 1 + dx, :]

    center = shifted(0, 0)
    lone = (center == low) | (center == high)
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        lone &= np.abs(2 * center - shifted(dy, dx) - shifted(-dy, -dx)) > 0.4 * (high - low)
    # Strong Gaussian noise is clipped to the extremes too, but then no two neighbours agree.
    steps = np.abs(np.diff(np.where((values > low) & (values < high), values, np.nan), axis=-2))
    calm = (steps > 0.15 * (high - low)).sum() <= 0.35 * (steps >= 0).sum()
    return (low, high) if calm and lone.sum() > IMPULSE_SHARE * np.isfinite(center).sum() else None


def _despeckled(values: Array, ends: tuple[float, float]) -> Array:
    """Twice, so that the second median sees clusters of impulses already thinned."""
    rows, columns, channels = values.shape[-3:]
    original, out = values.reshape(-1, rows, columns * channels), values
    for _ in range(2):
        padded = np.pad(
            out.reshape(-1, rows, columns, channels), ((0, 0), (1, 1), (1, 1), (0, 0)), "edge"
        )
        out = np.empty_like(original)
        despeckle(padded.reshape(len(padded), rows + 2, -1), original, *ends, out)
    return out.reshape(values.shape)


def treated(pixels: Pixels, smooth: object, crew: Crew) -> tuple[Pixels, Noise]:
    """Return the image as it is clustered under the option `smooth`, and its noise."""
    found = assess(pixels) if smooth and not pixels.is_empty else Noise()
    return reduced(pixels, found, crew), found


def reduced(pixels: Pixels, noise: Noise, crew: Crew) -> Pixels:
    """Return the image without impulses, and lightly blurred. Left-out pixels take no part."""
    if not noise.margin:
        return pixels
    image, n_axes = pixels.image, space_axes(pixels.shape, pixels.is_volume)
    out, axes = np.empty_like(image), range(-1 - n_axes, -1)
    whole = image.dtype.kind in "iu"
    origin = min(max(0.0, pixels.low), pixels.high) if image.dtype == np.float64 else 0.0

    def reduce_tile(tile: Tile) -> None:
        source = image[tile.read]
        values = (source - origin if origin else source).astype(np.float32)
        kept = (
            pixels.keep.reshape(pixels.shape)[tile.read][..., None] > 0
            if len(pixels.keep)
            else None
        )
        if kept is not None:
            values, cover = np.where(kept, values, np.float32(0)), kept.astype(np.float32)
        if noise.impulses:
            if kept is not None:  # stand-ins from nearby, for the medians at the mask's edge
                near = filters.blur(values, 0.4, axes) / np.maximum(
                    filters.blur(cover, 0.4, axes), 1e-20
                )
                values = np.where(kept, values, near)
            values = _despeckled(values, (noise.impulses[0] - origin, noise.impulses[1] - origin))
        if kept is None:
            values = filters.blur(values, noise.blur, axes, np.empty_like(values))
        else:
            values = filters.blur(values * cover, noise.blur, axes)
            values /= np.maximum(filters.blur(cover, noise.blur, axes), 1e-20)
        core = np.rint(values[tile.core]) if whole else values[tile.core]
        out[tile.write] = core + np.float64(origin) if origin else core
        if kept is not None:
            np.copyto(out[tile.write], source[tile.core], where=~kept[tile.core])

    crew.map(reduce_tile, filters.tiles(pixels.shape, n_axes, noise.margin))
    return replace(pixels, values=out.reshape(pixels.values.shape))
