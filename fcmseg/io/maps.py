"""The size on the ground of the pixels of a map."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import rasterio.warp

from fcmseg.io.geometry import Geometry
from fcmseg.io.raster import Array
from fcmseg.lengths import Length

_UNITS = {"metre": "m", "foot": "ft", "US survey foot": "US ft"}
GEOCENTRIC = "EPSG:4978"  # metres from the middle of the Earth
NODES = 33  # on a side. Between them, a map of the whole world is within 0.1%
UNDISTORTED = 0.003  # in area. UTM and national grids are within this, and keep their round sizes


def geometry_of(axes: str, shape: tuple[int, ...], affine: Sequence[float], crs: Any) -> Geometry:
    """`affine` is the six numbers of rasterio's, and `crs` anything that it takes for one."""
    matrix = np.reshape(affine, (2, 3))
    rows = tuple(map(tuple, matrix.tolist()))
    if not crs:
        return Geometry(axes, affine=rows)
    crs = rasterio.CRS.from_user_input(crs)
    name, metres = ("metre", 1.0) if crs.is_geographic else crs.units_factor
    unit, (width, height) = _UNITS.get(name, "map unit"), np.hypot(*matrix[:, :2])
    ground_areas, sides = None, _sides_on_the_ground(shape[-2:], matrix, crs)
    if sides is None and crs.is_geographic:  # of another planet
        return Geometry(axes, affine=rows, crs=crs.to_wkt())
    if sides is not None:
        across, down = sides / metres
        areas = np.linalg.norm(np.cross(across, down), axis=-1)
        on_the_map = abs(np.linalg.det(matrix[:, :2]))
        is_sheared = not math.isclose(width * height, on_the_map, rel_tol=UNDISTORTED)
        if crs.is_geographic or is_sheared or np.abs(areas / on_the_map - 1).max() > UNDISTORTED:
            middle = NODES // 2, NODES // 2
            width, height = np.linalg.norm(across[middle]), np.linalg.norm(down[middle])
            ground_areas = tuple(map(tuple, areas.tolist()))
    spacing = {"Y": Length(float(height), unit), "X": Length(float(width), unit)}
    return Geometry(axes, spacing, rows, crs=crs.to_wkt(), ground_areas=ground_areas)


def _sides_on_the_ground(shape: tuple[int, ...], matrix: Array, crs: Any) -> Array | None:
    """At each node, a pixel's two sides as vectors in metres: (2, NODES, NODES, 3)."""
    if not (crs.is_geographic or crs.is_projected):
        return None
    rows, columns = np.meshgrid(*(np.linspace(0.5, n - 0.5, NODES) for n in shape), indexing="ij")
    # A quarter of a pixel to each side, so as to stay clear of a pole on the image's edge.
    offsets = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)]) / 4
    pixels = np.stack([columns, rows], axis=-1).reshape(-1, 1, 2) + offsets
    points = _geocentric(pixels @ matrix[:, :2].T + matrix[:, 2], crs)
    known = np.isfinite(points).all(axis=(1, 2))
    if not known.any():
        return None
    # A node that is off the Earth, as in the corner of a world map, takes its nearest neighbour's.
    nodes = np.indices((NODES, NODES)).reshape(2, -1).T
    gaps = np.linalg.norm(nodes[~known, None] - nodes[known], axis=-1)
    points[~known] = points[known][gaps.argmin(axis=1)]
    return 2 * np.stack([points[:, 1] - points[:, 0], points[:, 3] - points[:, 2]]).reshape(
        2, NODES, NODES, 3
    )


def _geocentric(nodes: Array, crs: Any) -> Array:
    """From (nodes, points, 2) in the CRS. One point off the Earth fails all that go with it."""
    xs, ys = nodes.reshape(-1, 2).T
    try:
        found = rasterio.warp.transform(crs, GEOCENTRIC, xs, ys, 0 * xs)
    except Exception:  # rasterio has no public name for GDAL's errors
        if len(nodes) == 1:
            return np.full((*nodes.shape[:2], 3), np.inf)
        return np.concatenate([_geocentric(half, crs) for half in np.array_split(nodes, 2)])
    return np.transpose(found).reshape(*nodes.shape[:2], 3)
