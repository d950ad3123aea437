"""Which of a raster's bands are clustered, and which pixels its alpha and nodata leave out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fcmseg.errors import InputError
from fcmseg.io.raster import Array, Raster

OPAQUE = (1, *((1 << bits) - 1 for bits in (8, 10, 12, 14, 16, 32)))
# Of the pixels that show, alpha leaves far more than this share opaque, and a sensor saturates
# far fewer.
OPAQUE_SHARE = 0.25
EVEN_SHARE = 0.9  # the same for a layer that is evenly translucent
SAMPLE = 1 << 16


class Choice(NamedTuple):
    """It is made once for an image, and holds for each of its blocks."""

    channels: tuple[int, ...] | None
    ends_in_alpha: bool
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        raster: Raster,
        channels: Sequence[int] | None,
        last_band: Callable[[], Array] | None = None,
    ) -> "Choice":
        """If `raster` is not all in memory, `last_band` reads some of that band's values."""
        count, chosen = raster.values.shape[-1], None if channels is None else tuple(channels)
        if chosen and max(chosen) >= count:
            raise InputError(
                f"channels has {max(chosen)}, but the bands of {raster.name} are 0 to {count - 1}"
            )
        if not raster.may_end_in_alpha or count - 1 in (chosen or ()):
            return cls(chosen, False)
        band = last_band() if last_band else raster.values[..., -1]
        sample = band.flat[:: band.size // SAMPLE | 1]
        shown = sample[sample > 0]
        if raster.premultiplied or not len(shown) or sample.min() == sample.max():
            return cls(chosen, True)
        at_top = (shown == shown.max()).mean()
        if at_top >= (OPAQUE_SHARE if shown.max() in OPAQUE else EVEN_SHARE):
            return cls(chosen, True)
        if chosen or raster.nodata or len(shown) == len(sample):
            return cls(chosen, False)
        note = (
            f"the last band of {raster.name} is seldom opaque, so it is clustered as a "
            f"measurement; if it is alpha, pass channels={list(range(count - 1))}"
        )
        return cls(None, False, (note,))

    def applied(self, raster: Raster) -> Raster:
        """Return a raster of the chosen bands, whose `keep` says all. It may hold Dask arrays."""
        values, masked, alpha = raster.values, raster.masked, raster.alpha
        if not (self.channels or self.ends_in_alpha or raster.nodata) and masked is None:
            return raster
        bands: Any = list(self.channels) if self.channels else slice(-self.ends_in_alpha or None)
        values = values[..., bands]
        keeps: list[Any] = [raster.keep]
        if masked is not None:
            keeps.append(~np.any(masked[..., bands], axis=-1))
        keeps += [~_is_nodata(values, value) for value in raster.nodata]
        if self.ends_in_alpha:
            alpha = raster.values[..., -1]
            keeps.append(alpha > 0)
            values = _straight(values, alpha) if raster.premultiplied else values
        keep = None
        for one in (one for one in keeps if one is not None):
            keep = one if keep is None else keep & one
        settled: Any = {"may_end_in_alpha": False, "nodata": (), "masked": None}
        return replace(raster, values=values, keep=keep, alpha=alpha, **settled)


def settled(raster: Raster) -> Raster:
    """With all of its bands."""
    return Choice.of(raster, None).applied(raster)


def _is_nodata(values: Array, nodata: float) -> Array:
    with np.errstate(over="ignore"):
        missing = values == nodata
    # In a photo, one channel of 0 or 255 is part of a colour.
    is_photo = values.dtype == np.uint8 and values.shape[-1] == 3
    combine, found = np.logical_and if is_photo else np.logical_or, missing[..., 0]
    for band in range(1, values.shape[-1]):  # NumPy is slow when its inner loop is this short
        found = combine(found, missing[..., band])
    return found


def _straight(values: Array, alpha: Array) -> Array:
    white = np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1
    gain = np.float32(white) / np.where(alpha > 0, alpha, 1)[..., None]
    return np.minimum(values * gain, white).astype(values.dtype)
