"""TIFF, with its ImageJ and OME kinds. A GeoTIFF is passed on to GDAL."""

import functools
import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from fcmseg.forking import imported
from fcmseg.io.formats import large_files, tiff_geometry, tiff_pieces, tiff_series
from fcmseg.io.formats.handler import Handler
from fcmseg.io.formats.large_files import TILE
from fcmseg.io.formats.tiff_samples import Meaning
from fcmseg.io.layer import Layer
from fcmseg.io.raster import Array, Box, Raster, Request, StoredRaster, check_size, decoding

_GDAL = "fcmseg.io.formats.gdal"
_GEO_TAGS = (33550, 33922, 34264, 34735)  # any of these puts the image on a map


class Tiff(Handler):
    def read(self, path: Path, request: Request) -> Raster:
        with tiff_series.opened(path) as tiff:
            parts = tiff_series.main_series(tiff)
            meaning = Meaning.of(parts, request)
            *shape, bands = meaning.layout.arranged_shape(meaning.shape)
            check_size(path, tuple(shape), bands, request.max_pixels)
            for part in parts:
                tiff_series.check_complete(tiff, part)
            if _is_for_gdal(tiff, parts, path):
                return imported(_GDAL).GeoTiff().read(path, request)
            arrays = [meaning.samples_of(part) for part in parts]
            raster = meaning.raster(arrays[0] if len(arrays) == 1 else np.stack(arrays))
            axes, turned = meaning.layout.axes, meaning.orientation > 4
            geometry = tiff_geometry.read(tiff, parts[0].keyframe, axes, turned)
            if _is_on_a_map(parts[0].keyframe, path):  # a stack of maps
                geometry = replace(imported(_GDAL).geometry_in(path), axes=axes)
            return replace(raster, geometry=geometry, name=str(path))

    def is_large(self, path: Path) -> bool:
        with tiff_series.opened(path) as tiff:
            parts = tiff_series.main_series(tiff)
            page = parts[0].keyframe
            shape, piece = (page.imagelength, page.imagewidth), tiff_pieces.piece_shape(page)
            if not large_files.suit_blocks(shape, piece, page.samplesperpixel):
                return False
            # A file that is nearly all gaps only declares its size; the usual limit then holds.
            filled = 100 * sum(map(bool, page.databytecounts)) > len(page.databytecounts)
            return _is_one_page(parts) and filled and Meaning.of(parts, Request(0)).orientation == 1

    def open_large(self, path: Path, request: Request) -> StoredRaster:
        with tiff_series.opened(path) as tiff:
            parts = tiff_series.main_series(tiff)
            tiff_series.check_complete(tiff, parts[0])
            if _is_for_gdal(tiff, parts, path):
                return imported(_GDAL).GeoTiff().open_large(path, request)
            large_files.check_channel_axis(path, request)
            page, stat = parts[0].keyframe, path.stat()
            version = stat.st_mtime_ns, stat.st_ctime_ns
            meaning = Meaning.of(parts, request._replace(channel_axis="auto"))
            if request.channel_axis != "auto":
                meaning = replace(meaning, alpha=None)
            return StoredRaster(
                functools.partial(_read_box, path.absolute(), version, page.index, meaning),
                (page.imagelength, page.imagewidth),
                tiff_pieces.piece_shape(page),
                page.samplesperpixel,
                tiff_geometry.read(tiff, page, "YX", False),
                str(path),
            )

    def can_hold(self, layer: Layer) -> bool:
        return layer.in_memory or len(layer.geometry.axes) == 2

    def write(self, path: Path, layer: Layer) -> None:
        _write(path, layer)
        if layer.geometry.is_on_a_map:
            imported(_GDAL).describe(path, layer)

    def encode(self, layer: Layer, suffix: str) -> bytes:
        if layer.geometry.is_on_a_map:
            return super().encode(layer, suffix)
        _write(file := io.BytesIO(), layer)
        return file.getvalue()


def _is_one_page(parts: list[Any]) -> bool:
    return (
        len(parts) == 1
        and parts[0].size == parts[0].keyframe.size
        and not parts[0].keyframe.is_volumetric
    )


def _is_on_a_map(page: Any, path: Path) -> bool:
    world_files = map(path.with_suffix, (".tfw", ".TFW", ".tifw", ".wld"))
    if any(code in page.tags for code in _GEO_TAGS) or any(map(Path.exists, world_files)):
        return True
    # GDAL leaves one of these beside any file whose statistics it has worked out.
    notes = Path(f"{path}.aux.xml")
    return notes.is_file() and bool(
        re.search(rb"<(GeoTransform|GCPList|NoDataValue)", notes.read_bytes())
    )


def _is_for_gdal(tiff: tifffile.TiffFile, parts: list[Any], path: Path) -> bool:
    """Whether it has a place or a mask as a GIS writes them. GDAL reads only the first page."""
    if not _is_one_page(parts) or parts[0].keyframe.index != 0:
        return False
    has_mask = (
        any(series.keyframe.is_mask for series in tiff.series) or Path(f"{path}.msk").exists()
    )
    return has_mask or _is_on_a_map(parts[0].keyframe, path)


def _read_box(
    path: Path, version: tuple[int, int], page: int, meaning: Meaning, box: Box
) -> Raster:
    with decoding(path):
        return meaning.colors(tiff_pieces.read(path, version, page, box, meaning.nodata or 0))


def _write(target: Path | io.BytesIO, layer: Layer) -> None:
    values, geometry = layer.values(), layer.geometry
    axes = geometry.axes + "S" * bool(layer.bands)
    arguments = tiff_geometry.arguments(geometry, tiled=not layer.in_memory)
    arguments["photometric"] = "rgb" if layer.bands == "rgb" else "minisblack"
    if geometry.is_on_a_map and geometry.axes != "YX":  # a GIS shows one page, so frames are bands
        if layer.bands:
            values = np.moveaxis(values, -1, -3)
        values, axes = values.reshape(-1, *values.shape[-2:]), "SYX"
        arguments |= {"photometric": "minisblack", "planarconfig": "separate"}
    elif layer.palette is not None and "ome" not in arguments:  # OME keeps colours in its XML
        arguments |= {"photometric": "palette", "colormap": layer.palette.T * np.uint16(257)}
    if not layer.in_memory:
        size = math.prod(values.shape) * values.dtype.itemsize
        arguments |= {"shape": values.shape, "dtype": values.dtype, "tile": (TILE, TILE)}
        arguments |= {"bigtiff": size > 1 << 31, "buffersize": 1 << 25}
        arguments["planarconfig"] = "contig" if layer.bands and values.shape[-1] > 1 else None
        values = _tiles(values)
    elif layer.bands == "floats" and axes.endswith("S"):
        values, axes = np.moveaxis(values, -1, -3), axes[:-3] + "CYX"
        if axes == "CYX" and len(values) > 1 and not {"imagej", "ome"} & set(arguments):
            arguments["planarconfig"], axes = "separate", "SYX"  # one page, as a GIS expects
    arguments["metadata"]["axes"] = axes
    tifffile.imwrite(target, values, compression="zlib", compressionargs={"level": 1}, **arguments)


def _tiles(array: Any) -> Iterator[Array]:
    for _, band in large_files.bands_of_rows(array):
        for y in range(0, len(band), TILE):
            for x in range(0, band.shape[1], TILE):
                yield band[y : y + TILE, x : x + TILE].copy()
