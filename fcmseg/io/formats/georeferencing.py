"""A GeoTIFF's place on the map, through rasterio."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import rasterio
from rasterio.control import GroundControlPoint
from rasterio.errors import NotGeoreferencedWarning

from fcmseg.io.geometry import ControlPoint, Geometry, Length

_UNITS = {"metre": "m", "foot": "ft", "US survey foot": "US ft"}


def read(path: Path, axes: str) -> Geometry:
    with _opened(path, "r") as file:
        points, points_crs = file.gcps
        crs, transform = file.crs or points_crs, file.transform
    wkt = crs.to_wkt() if crs else None
    if transform.is_identity:
        listed = tuple(ControlPoint(p.row, p.col, p.x, p.y, p.z or 0.0) for p in points)
        return Geometry(axes, control_points=listed, crs=wkt)
    spacing = {}
    if crs and not crs.is_geographic:  # degrees are no length
        unit = _UNITS.get(crs.units_factor[0], "map unit")
        across, down, _ = transform.column_vectors
        spacing = {"Y": Length(math.hypot(*down), unit), "X": Length(math.hypot(*across), unit)}
    return Geometry(axes, spacing, (tuple(transform[:3]), tuple(transform[3:6])), crs=wkt)


def write(path: Path, geometry: Geometry, nodata: int | None) -> None:
    """Put a TIFF that is already written in its place."""
    crs = rasterio.CRS.from_wkt(geometry.crs) if geometry.crs else rasterio.CRS()
    with _opened(path, "r+") as file:
        if geometry.control_points:
            file.gcps = [GroundControlPoint(*point) for point in geometry.control_points], crs
        else:
            file.crs = crs
        if geometry.affine:
            file.transform = rasterio.Affine(*geometry.affine[0], *geometry.affine[1])
        file.nodata = nodata


@contextlib.contextmanager
def _opened(path: Path, mode: str) -> Iterator[Any]:
    """GDAL gets this one file under a plain name, so it follows no address and reads no sidecar."""
    alias = f"{id(path)}.tif"

    def opener(name: str, mode: str = "rb") -> IO[bytes]:
        if name != alias:
            raise FileNotFoundError(name)
        return path.open(mode)

    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        file = rasterio.open(alias, mode, driver="GTiff", opener=opener)
    with file:
        yield file
