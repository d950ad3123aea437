"""Regions as GeoJSON. The outlines run along the pixels' edges, so nothing is lost."""

import collections
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import rasterio
import rasterio.features
from rasterio.control import GroundControlPoint
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import GCPTransformer

from fcmseg.forking import no_fork
from fcmseg.io.geometry import Geometry
from fcmseg.kernels.views import Array


def collection(
    numbers: Array, geometry: Geometry, properties: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """A feature for each region; in a volume, one for each slice of it."""
    features = []
    for frame in np.ndindex(numbers.shape[:-2]):
        where = {"slice": frame[-1]} if geometry.is_volume else {}
        for number, parts in sorted(_outlines(numbers[frame], geometry).items()):
            kind, coordinates = (
                ("Polygon", parts[0]) if len(parts) == 1 else ("MultiPolygon", parts)
            )
            own = {name: _finite(value) for name, value in properties[number - 1].items()}
            shape = {"type": kind, "coordinates": coordinates}
            features.append({"type": "Feature", "properties": own | where, "geometry": shape})
    return {"type": "FeatureCollection", **_crs(geometry), "features": features}


def _outlines(numbers: Array, geometry: Geometry) -> dict[int, list[Any]]:
    """Parts that touch only at a corner are polygons apart, since a valid one has no such point."""
    found, place = collections.defaultdict(list), rasterio.Affine.identity()
    if geometry.affine:
        place = rasterio.Affine(*geometry.affine[0], *geometry.affine[1])
    with no_fork, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        shapes = list(rasterio.features.shapes(numbers, numbers > 0, 4, place))
    for shape, number in shapes:
        found[int(number)].append(shape["coordinates"])
    if geometry.control_points:
        with GCPTransformer(
            [GroundControlPoint(*point) for point in geometry.control_points]
        ) as to:
            for rings in (rings for parts in found.values() for rings in parts):
                rings[:] = [
                    np.transpose(to.xy(*np.transpose(ring)[::-1], offset="ul")).tolist()
                    for ring in rings
                ]
    return found


def _crs(geometry: Geometry) -> dict[str, Any]:
    """As GDAL writes it. Today's standard has no such member, and only longitude and latitude."""
    if not geometry.crs:
        return {}
    authority = rasterio.CRS.from_wkt(geometry.crs).to_authority(100)
    if authority == ("EPSG", "4326"):
        return {}
    name = "urn:ogc:def:crs:{}::{}".format(*authority) if authority else geometry.crs
    return {"crs": {"type": "name", "properties": {"name": name}}}


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
