"""GeoTIFF and JPEG 2000, through rasterio."""

import contextlib
import functools
import glob
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from fcmseg.forking import no_fork
from fcmseg.io import formats, maps
from fcmseg.io.axes import AxisLayout
from fcmseg.io.formats import large_files
from fcmseg.io.formats.handler import Handler
from fcmseg.io.formats.photos import from_pillow
from fcmseg.io.geometry import ControlPoint, Geometry
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array, Box, Raster, Request, StoredRaster, check_size, decoding

_CMYK = re.compile(rb"colr\x01..\0\0\0\x0c", re.DOTALL)  # the box that names a JPEG 2000's colours


class Gdal(Handler):
    driver: str

    def opened(self, path: Path) -> contextlib.AbstractContextManager[Any]:
        return opened(path, self.driver)

    def read(self, path: Path, request: Request) -> Raster:
        with self.opened(path) as file:
            check_size(path, file.shape, file.count, request.max_pixels)
            raster = _read(file, None, request)
            if raster.geometry.axes != "YX" or raster.values.shape[:2] != file.shape:
                return replace(raster, name=str(path))
            return replace(raster, geometry=_geometry(file), name=str(path))

    def is_large(self, path: Path) -> bool:
        with self.opened(path) as file:
            return large_files.suit_blocks(file.shape, file.block_shapes[0], file.count)

    def open_large(self, path: Path, request: Request) -> StoredRaster:
        large_files.check_channel_axis(path, request)
        with self.opened(path) as file:
            read = functools.partial(_read_box, self, path.absolute(), request)
            piece = file.block_shapes[0]
            return StoredRaster(read, file.shape, piece, file.count, _geometry(file), str(path))


class GeoTiff(Gdal):
    driver = "GTiff"


class Jpeg2000(Gdal):
    driver = "JP2OpenJPEG"

    def read(self, path: Path, request: Request) -> Raster:
        with path.open("rb") as file:
            if not _CMYK.search(file.read(1 << 12)):
                return super().read(path, request)
            file.seek(0)  # GDAL would give the four inks as bands
            return from_pillow(Jpeg2KImageFile(file, str(path)), request)


@contextlib.contextmanager
def opened(path: Path, driver: str, mode: str = "r", **settings: Any) -> Iterator[Any]:
    check_mask(path)
    # Listing a large folder for each of its files would be slow.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=True, **settings), _in_unicode(path) as name:
        # The filters are the whole process's, so threads take turns.
        with no_fork, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            file = rasterio.open(name, mode, driver=driver)
        with file:
            yield file


def check_mask(path: Path) -> None:
    """GDAL opens the mask beside a file as whatever it holds, which could name an address."""
    for mask in (Path(f"{path}.msk"), Path(f"{path}.MSK")):
        if mask.exists() and formats.recognised(mask) is not formats.TIFF:
            raise ValueError(f"its mask {mask.name} is not a TIFF")


@contextlib.contextmanager
def _in_unicode(path: Path) -> Iterator[Path]:
    """GDAL takes no other name, so such a file and its sidecars are reached through links."""
    path = path.absolute()
    if os.fsencode(path).decode(errors="replace") == str(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in path.parent.glob(f"{glob.escape(path.stem)}*"):
            Path(folder, f"image{ascii(file.name.removeprefix(path.stem))[1:-1]}").symlink_to(file)
        yield Path(folder, f"image{ascii(path.suffix)[1:-1]}")


def _read_box(handler: Gdal, path: Path, request: Request, box: Box) -> Raster:
    with decoding(path), handler.opened(path) as file:
        return _read(file, Window.from_slices(*box), request)


def _read(file: Any, window: Any, request: Request) -> Raster:
    shape = (window.height, window.width) if window else file.shape
    values, kinds = np.empty((*shape, file.count), np.result_type(*file.dtypes)), file.colorinterp
    try:
        if len(set(file.dtypes)) == 1:
            file.read(out=np.moveaxis(values, -1, 0), window=window)
        else:
            for band in file.indexes:
                values[..., band - 1] = file.read(band, window=window)
    except rasterio.RasterioIOError as error:
        raise ValueError("it is cut short or damaged") from error
    # GDAL also makes masks of alpha and nodata, but which bands count is settled later.
    has_mask = tuple(file.mask_flag_enums[0]) == (MaskFlags.per_dataset,)
    keep = file.read_masks(1, window=window) > 0 if has_mask else None
    if request.channel_axis not in ("auto", -1, 2):
        array = values if file.count > 1 else values[..., 0]
        return Raster.of(array, AxisLayout.of(array.shape, request.channel_axis, None))
    raster = Raster.of(values, AxisLayout.of(values.shape, -1, None))
    may_be_alpha = kinds[-1] == ColorInterp.alpha and request.channel_axis == "auto"
    raster = replace(raster, keep=keep, may_end_in_alpha=may_be_alpha and file.count > 1)
    raster = replace(raster, lossy=file.profile.get("compress") == "jpeg", **_nodata(file, values))
    return _with_palette(raster, file, request) if kinds[0] == ColorInterp.palette else raster


def _nodata(file: Any, values: Array) -> dict[str, Any]:
    declared = np.array([np.nan if value is None else value for value in file.nodatavals])
    if (declared == declared[0]).all():
        return {"nodata": (float(declared[0]),)}
    return {} if np.isnan(declared).all() else {"masked": values == declared}


def _with_palette(raster: Raster, file: Any, request: Request) -> Raster:
    table, indices = np.array(list(file.colormap(1).values()), np.uint8), raster.values[..., 0]
    keep = (table[:, 3] > 0)[indices] & (indices != file.nodata)
    keep = keep if raster.keep is None else keep & raster.keep
    if request.indices:
        return Raster(indices[..., None], keep, palette=table[:, :3])
    return Raster(table[:, :3][indices], keep)


def _geometry(file: Any) -> Geometry:
    points, points_crs = file.gcps
    crs = file.crs or points_crs
    if not file.transform.is_identity:
        return maps.geometry_of("YX", file.shape, file.transform[:6], crs)
    listed = tuple(ControlPoint(p.row, p.col, p.x, p.y, p.z or 0.0) for p in points)
    return Geometry(control_points=listed, crs=crs.to_wkt() if crs else None)


def geometry_in(path: Path) -> Geometry:
    with opened(path, GeoTiff.driver) as file:
        return _geometry(file)


def describe(path: Path, layer: Layer) -> None:
    """Give a TIFF that is already written its place, its nodata and the names of its classes."""
    geometry = layer.geometry
    crs = rasterio.CRS.from_wkt(geometry.crs) if geometry.crs else rasterio.CRS()
    # Without a sidecar, which would not be moved into place with the file.
    with opened(path, "GTiff", "r+", GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False) as file:
        if geometry.control_points:
            file.gcps = [GroundControlPoint(*point) for point in geometry.control_points], crs
        else:
            file.crs = crs
        if geometry.affine:
            file.transform = rasterio.Affine(*geometry.affine[0], *geometry.affine[1])
        if layer.nodata is not None:
            file.nodata = layer.nodata
            file.update_tags(1, **{f"CLASS_{i}": name for i, name in enumerate(layer.classes)})
            return
        if layer.classes and len(layer.classes) == file.count:
            file.descriptions = layer.classes
        if (used := layer.used()) is None:
            return
        if len(used.shape) > 2:  # GDAL's mask is flat, and serves all bands
            used = np.asarray(used).reshape(-1, *file.shape).any(axis=0)
        for top, rows in large_files.bands_of_rows(used):
            file.write_mask(rows, Window(0, top, file.width, len(rows)))


def check_jpeg(path: Path) -> None:
    """Raise if libjpeg finds the data corrupt. Other libraries only pass over its warnings."""
    with opened(path, "JPEG", GDAL_ERROR_ON_LIBJPEG_WARNING=True) as file:
        _read(file, None, Request(0))
