"""Measure an image's noise, and take off what would mislead the clustering."""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg import filters, threads
from fcmseg.filters import Window
from fcmseg.io import outliers
from fcmseg.io.image import Image, Pixels, boxes_in, whole_box
from fcmseg.kernels.stencils import despeckle
from fcmseg.kernels.views import Array

LAG = 3  # pixels: about the reach of the widest vote
IMPULSE_SHARE = 0.005  # fewer lone extremes than this are outvoted anyway
FAINT_BLUR = 0.25  # a Gaussian this narrow changes no 8-bit value
WIDEST_BLUR = 0.7  # a wider one erases lines of one pixel


@dataclass(frozen=True)
class Noise:
    sigma: float = 0.0  # in one channel, in the image's units
    share: float = 0.0  # sigma over the image's own deviation
    roughness: float = 0.0  # the share of the signal's variance that lies within LAG pixels
    impulses: tuple[float, float] | None = None  # the values of pepper and of salt

    @property
    def blur(self) -> float:
        sigma = min(WIDEST_BLUR, 0.1 + 0.8 * self.share)
        return sigma if sigma > FAINT_BLUR else 0.0

    @property
    def margin(self) -> int:
        return filters.radius(self.blur) + 2 * bool(self.impulses)


def assess(image: Image, scale: Array | float = 1.0) -> Noise:
    """`scale` is how much each band counts; sigma is in the units of one that counts 1."""
    if image.value_range.is_empty:
        return Noise()
    parts = list(map(outliers.clipped, image.parts(boxes_in(image.used_box(), image.n_space_axes))))
    values, n_axes = np.stack([part.array for part in parts], dtype=float), image.n_space_axes
    for own, part in zip(values, parts, strict=True):
        if (kept := part.kept) is not None:
            own[kept == 0] = np.nan
    noise = _measured(values * scale, n_axes)
    if noise.share > 0.1 and (ends := _impulses(values)):
        cleaned = _despeckled(values.astype(np.float32), ends)
        cleaned = np.where(np.isnan(values), np.nan, cleaned)
        return replace(_measured(cleaned * scale, n_axes), impulses=ends)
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
        work = np.empty((3, (columns + 2) * channels), np.float32)
        despeckle(padded.reshape(len(padded), rows + 2, -1), original, *ends, work, out)
    return out.reshape(values.shape)


def reduced(pixels: Pixels, noise: Noise) -> Pixels:
    """Return the pixels without impulses, and lightly blurred. Left-out ones take no part."""
    if not noise.margin:
        return pixels
    image, kept, origin = pixels.array, pixels.kept, pixels.origin
    out, axes = np.empty_like(image), range(-1 - pixels.n_space_axes, -1)
    shifted, blur = bool(np.any(origin)), filters.by_axis(noise.blur, pixels)
    # Bands that lie far apart have no salt and pepper in common.
    impulses = None if np.ndim(origin) else noise.impulses
    impulses = impulses and (impulses[0] - origin, impulses[1] - origin)

    def reduce_window(window: Window) -> None:
        source = image[window.read]
        values = (source - origin if shifted else source).astype(np.float32)
        used = None if kept is None else kept[window.read][..., None] > 0
        if used is None:
            values = _despeckled(values, impulses) if impulses else values
            values = filters.blur(values, blur, axes, np.empty_like(values))
        else:
            if impulses:  # the medians at the mask's edge need stand-ins from nearby
                near = _blurred_within(values, used, 0.4, axes)
                values = _despeckled(np.where(used, values, near), impulses)
            values = _blurred_within(values, used, blur, axes)
        core = np.rint(values[window.core]) if image.dtype.kind in "iu" else values[window.core]
        out[window.write] = core + np.float64(origin) if shifted else core
        if used is not None:
            np.copyto(out[window.write], source[window.core], where=~used[window.core])

    threads.each(reduce_window, filters.windows(pixels, whole_box(pixels.shape), noise.margin))
    return pixels.with_values(out.reshape(pixels.values.shape))


def _blurred_within(values: Array, used: Array, sigma: filters.Sigma, axes: range) -> Array:
    blurred = filters.blur(np.where(used, values, np.float32(0)), sigma, axes)
    return blurred / np.maximum(filters.blur(used.astype(np.float32), sigma, axes), 1e-20)
