"""A TIFF's samples come raw: palettes, inks, alpha and nodata are applied here."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from fcmseg.io.raster import ORIENTATION, Array

NODATA = 42113  # the tag of GDAL
_JPEG_CODECS = (6, 7, 33007, 34892)  # tifffile turns their YCbCr into RGB


@dataclass(frozen=True, eq=False)
class Meaning:
    """What a TIFF's raw samples mean."""

    axes: str
    photometric: int
    bits: int
    colormap: Array | None
    alpha: int | None  # which sample
    premultiplied: bool
    nodata: float | None
    orientation: int

    @classmethod
    def of(cls, series: Any) -> "Meaning":
        page, axes = series.keyframe, series.axes
        # An array saved with no hints has its bands taken for columns.
        if (
            axes == "QYX"
            and series.kind == "shaped"
            and 1 < series.shape[2] <= 16 < min(series.shape[:2])
        ):
            axes = "YXS"
        photometric = page.photometric
        if photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG_CODECS:
            photometric = PHOTOMETRIC.RGB
        if photometric in (
            PHOTOMETRIC.YCBCR,
            PHOTOMETRIC.CIELAB,
            PHOTOMETRIC.ICCLAB,
            PHOTOMETRIC.CFA,
        ):
            raise ValueError(
                f"its colours are stored as {PHOTOMETRIC(photometric).name}; save it as RGB"
            )
        extras, kinds = list(page.extrasamples), (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
        alphas = [i - len(extras) for i, kind in enumerate(extras) if kind in kinds]
        nodata = page.tags.valueof(NODATA)
        return cls(
            axes=axes,
            photometric=photometric,
            bits=page.bitspersample,
            # ImageJ's palettes only tint measurements for display.
            colormap=page.colormap
            if photometric == PHOTOMETRIC.PALETTE and not page.is_imagej
            else None,
            alpha=alphas[0] if alphas else None,
            premultiplied=EXTRASAMPLE.ASSOCALPHA in extras,
            nodata=None if nodata is None else float(nodata),
            orientation=int(page.tags.valueof(ORIENTATION, 1)),
        )

    def arranged(self, raw: Any) -> Any:
        """Bring raw samples to (frames, rows, columns, channels), without frames if only one."""
        bands = [i for i, axis in enumerate(self.axes) if axis in "SC"]
        plane = [self.axes.index("Y"), self.axes.index("X")]
        frames = [i for i in range(raw.ndim) if i not in bands + plane]
        count, channels = (math.prod(raw.shape[i] for i in axes) for axes in (frames, bands))
        shape = (count,) * (count > 1) + tuple(raw.shape[i] for i in plane) + (channels,)
        return raw.transpose(frames + plane + bands).reshape(shape)

    def colors(self, values: Array) -> tuple[Array, Array | None]:
        """Turn arranged samples into colours or bands, and the pixels to keep."""
        keep = None
        if self.nodata is not None and not math.isnan(self.nodata):
            with np.errstate(over="ignore"):
                missing = values == self.nodata
            # In a photo, a channel of 0 or 255 alone is a colour; elsewhere it is a hole.
            keep = ~(missing.all(-1) if values.dtype.kind == "u" else missing.any(-1))
        white = (1 << self.bits) - 1 if values.dtype.kind in "ub" else 1
        if self.alpha is not None:
            alpha, values = values[..., self.alpha], np.delete(values, self.alpha, -1)
            keep = alpha > 0 if keep is None else keep & (alpha > 0)
            if self.premultiplied:
                gain = np.float32(white) / np.where(alpha > 0, alpha, 1)[..., None]
                values = np.minimum(values * gain, white).astype(values.dtype)
        if self.colormap is not None:
            palette = self.colormap.T >> (8 if self.colormap.max() > 255 else 0)
            return palette.astype(np.uint8)[values[..., 0].astype(np.uint16, copy=False)], keep
        if self.bits < 8:
            values, white = values.astype(np.uint8) * np.uint8(255 // white), 255
        if self.photometric == PHOTOMETRIC.MINISWHITE:
            values = white - values
        elif self.photometric == PHOTOMETRIC.SEPARATED and values.shape[-1] == 4:
            paper = np.float32(1) - values[..., 3:] / np.float32(white)
            values = ((white - values[..., :3]) * paper + 0.5 * (white > 1)).astype(values.dtype)
        return values, keep
