"""A TIFF's samples come raw: their axes, palette, inks and alpha get their meaning here."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from fcmseg.io.axes import UNKNOWN, AxisLayout
from fcmseg.io.raster import ORIENTATION, Array, Raster, Request, upright

NODATA = 42113  # the tag of GDAL
_JPEG_CODECS = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_REFUSED = (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.CFA)
# Of tifffile's letters. Any other, such as a position or a page, is taken for time.
_LETTERS = {"Z": "Z", "Y": "Y", "X": "X", "C": "C", "S": "C", "E": "C", "Q": UNKNOWN}


@dataclass(frozen=True, eq=False)
class Meaning:
    """What a TIFF's raw samples mean."""

    shape: tuple[int, ...]
    layout: AxisLayout
    photometric: int
    bits: int
    colormap: Array | None
    alpha: int | None  # which sample, from the end
    premultiplied: bool
    nodata: float | None
    orientation: int
    lossy: bool
    indices: bool

    @classmethod
    def of(cls, parts: list[Any], request: Request) -> "Meaning":
        """`parts` are tifffile's series: one, or one for each frame."""
        series, page = parts[0], parts[0].keyframe
        shape = (len(parts),) * (len(parts) > 1) + series.shape
        letters = "T" * (len(parts) > 1) + "".join(_LETTERS.get(axis, "T") for axis in series.axes)
        # An array saved with no hints has its bands taken for columns.
        if (
            series.axes == "QYX"
            and series.kind == "shaped"
            and 1 < shape[-1] <= 16 < min(shape[-3:-1])
        ):
            letters = letters[:-3] + "YXC"
        photometric, is_jpeg = page.photometric, page.compression in _JPEG_CODECS
        if photometric == PHOTOMETRIC.YCBCR and is_jpeg:  # tifffile turns that into RGB
            photometric = PHOTOMETRIC.RGB
        if photometric in _REFUSED:
            raise ValueError(
                f"its colours are stored as {PHOTOMETRIC(photometric).name}; save it as RGB"
            )
        if (
            page.is_imagej
        ):  # its palettes, and its inverting one, only tint measurements for display
            photometric = PHOTOMETRIC.MINISBLACK
        extras, kinds = list(page.extrasamples), (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
        alphas = [i - len(extras) for i, kind in enumerate(extras) if kind in kinds]
        nodata = float(page.tags.valueof(NODATA, "nan").replace(",", "."))
        return cls(
            shape=shape,
            layout=AxisLayout.of(shape, request.channel_axis, letters),
            photometric=photometric,
            bits=page.bitspersample,
            colormap=page.colormap if photometric == PHOTOMETRIC.PALETTE else None,
            alpha=alphas[0] if alphas and request.channel_axis == "auto" else None,
            premultiplied=EXTRASAMPLE.ASSOCALPHA in extras,
            nodata=nodata if NODATA in page.tags and _holds(page.dtype, nodata) else None,
            orientation=int(page.tags.valueof(ORIENTATION, 1)),
            lossy=is_jpeg,
            indices=request.indices,
        )

    def samples_of(self, series: Any) -> Array:
        if self.nodata is not None:
            series.keyframe.nodata = self.nodata  # for missing tiles; tifffile loses some values
        return np.asarray(series.asarray())

    def raster(self, raw: Array) -> Raster:
        """From the samples as tifffile gives them."""
        return self.colors(upright(Raster.of(raw, self.layout).values, self.orientation))

    def colors(self, values: Array) -> Raster:
        """From samples with their bands last."""
        nodata: tuple[float, ...] = () if self.nodata is None else (self.nodata,)
        if self.colormap is not None:
            return self._of_palette(values, self.colormap)
        if self.alpha is not None and self.alpha != -1:
            alpha = values[..., [self.alpha]]
            values = np.concatenate([np.delete(values, self.alpha, -1), alpha], -1)
        white = (1 << self.bits) - 1 if values.dtype.kind in "ub" else 1
        if self.bits < 8 and (self.bits == 1 or not self.indices):
            gain = 255 // white
            values, white = values.astype(np.uint8) * np.uint8(gain), 255
            nodata = tuple(gain * value for value in nodata)
        n_colors = values.shape[-1] - (self.alpha is not None)
        if self.photometric == PHOTOMETRIC.MINISWHITE:
            values = np.concatenate([white - values[..., :n_colors], values[..., n_colors:]], -1)
            nodata = tuple(white - value for value in nodata)
        elif self.photometric == PHOTOMETRIC.SEPARATED and n_colors == 4:
            paper = np.float32(1) - values[..., 3:4] / np.float32(white)
            rgb = ((white - values[..., :3]) * paper + 0.5 * (white > 1)).astype(values.dtype)
            values = np.concatenate([rgb, values[..., 4:]], -1)
        return Raster(
            values,
            may_end_in_alpha=self.alpha is not None,
            premultiplied=self.premultiplied,
            nodata=nodata,
            lossy=self.lossy,
        )

    def _of_palette(self, values: Array, colormap: Array) -> Raster:
        palette = (colormap.T >> (8 if colormap.max() > 255 else 0)).astype(np.uint8)
        indices: Array = values[..., 0].astype(
            np.uint8 if self.bits <= 8 else np.uint16, copy=False
        )
        keep = None if self.nodata is None else indices != self.nodata
        if self.alpha is not None:
            keep = values[..., self.alpha] > 0
        raster = Raster(indices[..., None], keep, palette=palette)
        return raster if self.indices else replace(raster, values=palette[indices], palette=None)


def _holds(dtype: np.dtype, value: float) -> bool:
    if dtype.kind not in "iu":
        return dtype.kind == "f"
    return math.isfinite(value) and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
