"""Read TIFF, whose samples come raw: palettes, inks, alpha and nodata are applied here."""

import contextlib
import logging
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from fcmseg.files.raster import NODATA, ORIENTATION, Array, Raster, check_size, upright

PIXEL_SCALE = 33550
GEO_TAGS = (PIXEL_SCALE, 33922, 34264, 34735, 34736, 34737)
_JPEG_CODECS = (6, 7, 33007, 34892)  # tifffile turns their YCbCr into RGB
_RESOLUTION_UNITS = {2: "in", 3: "cm"}
_GEO_UNITS = {9001: "m", 9002: "ft", 9003: "US ft"}


class _Damage(logging.Handler):
    """tifffile logs a broken chain of pages, and carries on with those before it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.local = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.ERROR or "missing" in message or "failed to read" in message:
            getattr(self.local, "found", []).append(message.partition("> ")[2] or message)


_damage = _Damage()
logging.getLogger("tifffile").addHandler(_damage)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[tifffile.TiffFile]:
    found: list[str] = []
    _damage.local.found = found
    # An OME file's metadata could pull in other files; tifffile has only this private switch.
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        yield tiff
    if found:
        raise ValueError(f"it is cut short or damaged ({found[0]})")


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

    def colours(self, values: Array) -> tuple[Array, Array | None]:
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


def main_series(tiff: tifffile.TiffFile) -> list[Any]:
    """The first series, with those like it: pages that were appended one by one are frames."""
    first = tiff.series[0]
    alike = [s for s in tiff.series if (s.shape, s.dtype) == (first.shape, first.dtype)]
    parts = alike if first.kind == "shaped" and len(first) == 1 else [first]
    for other in tiff.series if first.kind in ("generic", "shaped", "ome") else ():
        page, main = other.keyframe, first.keyframe
        small = 2 * page.imagewidth <= main.imagewidth and 2 * page.imagelength <= main.imagelength
        if not (any(other is part for part in parts) or small or page.is_reduced or page.is_mask):
            raise ValueError(
                f"it holds separate images ({first.dtype} {first.shape} and "
                f"{other.dtype} {other.shape}), not frames of one; save them apart"
            )
    return parts


def check_complete(tiff: tifffile.TiffFile, series: Any) -> None:
    for page in series.pages:
        ends = [] if page is None else np.add(page.dataoffsets, page.databytecounts)
        if page is None or max(ends, default=0) > tiff.filehandle.size:
            raise ValueError("it is cut short")
        if len(ends) < math.prod(page.keyframe.chunked):
            raise ValueError(f"it holds too little for the {page.shape} that it declares")


def read_tiff(path: Path, max_pixels: int) -> Raster:
    with opened(path) as tiff:
        parts = main_series(tiff)
        meaning = Meaning.of(parts[0])
        *shape, bands = meaning.arranged(np.broadcast_to(0, parts[0].shape)).shape
        check_size(path, (len(parts),) * (len(parts) > 1) + tuple(shape), bands, max_pixels)
        for part in parts:
            check_complete(tiff, part)
        arrays = [meaning.arranged(part.asarray()) for part in parts]
        raw = arrays[0] if len(arrays) == 1 else np.stack(arrays)
        values, keep = meaning.colours(upright(raw, meaning.orientation))
        is_volume = values.ndim == 4 and len(parts) == 1 and not set(meaning.axes) & set("TI")
        return Raster(values, keep, is_volume, *placement(tiff, meaning), name=str(path))


def placement(
    tiff: tifffile.TiffFile, meaning: Meaning
) -> tuple[dict[str, Any], tuple[float, float, str] | None]:
    """Return the arguments that give a mask the same place and pixel size, and that size."""
    page = tiff.series[0].keyframe
    kept: dict[str, Any] = {}
    size = None
    across, down = (page.tags.valueof(code, (1, 1)) for code in (282, 283))
    if meaning.orientation > 4:
        across, down = down, across
    imagej = tiff.imagej_metadata or {}
    unit = imagej.get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit)
    if all((*across, *down)) and (across[0] != across[1] or "unit" in imagej):
        kept |= {"resolution": (across, down), "resolutionunit": page.resolutionunit}
        # Dots per inch describe a print, not the scene.
        if unit and unit != "in":
            size = down[1] / down[0], across[1] / across[0], unit.replace("\\u00B5", "µ")
    if "unit" in imagej:
        kept |= {
            "imagej": True,
            "metadata": {k: imagej[k] for k in ("unit", "spacing") if k in imagej},
        }
    elif tiff.is_ome and (sizes := _ome_sizes(tiff.ome_metadata or "")):
        kept |= {"ome": True, "metadata": sizes}
        width = sizes["PhysicalSizeX"]
        size = sizes.get("PhysicalSizeY", width), width, sizes.get("PhysicalSizeXUnit", "µm")
    if geo := [page.tags[code] for code in GEO_TAGS if code in page.tags]:
        kept["extratags"] = [(tag.code, int(tag.dtype), tag.count, tag.value, True) for tag in geo]
        kept["extratags"].append((NODATA, "s", 0, "255", True))
        keys, scale = tiff.geotiff_metadata or {}, page.tags.valueof(PIXEL_SCALE)
        if scale is not None and keys.get("GTModelTypeGeoKey") == 1:  # projected, so not in degrees
            size = (
                scale[1],
                scale[0],
                _GEO_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 0), "map unit"),
            )
    return kept, size


def _ome_sizes(xml: str) -> dict[str, Any]:
    image = tifffile.xml2dict(xml).get("OME", {}).get("Image", {})
    pixels = (image[0] if isinstance(image, list) else image).get("Pixels", {})
    sizes = {key: value for key, value in pixels.items() if key.startswith("PhysicalSize")}
    return sizes if "PhysicalSizeX" in sizes else {}
