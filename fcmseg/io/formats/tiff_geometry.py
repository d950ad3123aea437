"""Between a `Geometry` and the ways in which a TIFF states its spacing."""

import uuid
from pathlib import Path
from typing import Any

import tifffile
from tifffile import RESUNIT

from fcmseg.io.geometry import Geometry, Length

_GEO_TAGS = (33550, 33922, 34264, 34735)  # any of these puts the image on a map
_UNITS: dict[int, str] = {RESUNIT.INCH: "in", RESUNIT.CENTIMETER: "cm"}
_IMAGEJ_MICRO = "\\u00B5"  # ImageJ's header is ASCII
# An axis, the keys of its step and unit, and the unit if none is stated: None for that of X
_IMAGEJ_KEYS = (("Z", "spacing", "zunit", None), ("T", "finterval", "tunit", "sec"))
_OME_KEYS = {"X": "PhysicalSizeX", "Y": "PhysicalSizeY", "Z": "PhysicalSizeZ", "T": "TimeIncrement"}


def read(tiff: tifffile.TiffFile, path: Path, axes: str, turned: bool) -> Geometry:
    """`turned` says that the orientation tag swaps rows and columns."""
    page = tiff.series[0].keyframe
    if any(code in page.tags for code in _GEO_TAGS):
        from fcmseg.io.formats import georeferencing

        return georeferencing.read(path, axes)
    imagej = tiff.imagej_metadata or {}
    if "unit" in imagej:
        unit = _imagej_unit(imagej, "unit", "")
        spacing = _from_resolution(page, unit, turned)
        for axis, key, unit_key, usual in _IMAGEJ_KEYS:
            if key in imagej:
                spacing[axis] = Length(imagej[key], _imagej_unit(imagej, unit_key, usual or unit))
        return Geometry(axes, spacing, convention="ImageJ")
    if tiff.is_ome and (spacing := _from_ome(tiff.ome_metadata or "")):
        return Geometry(axes, spacing, convention="OME")
    spacing = _from_resolution(page, _UNITS.get(page.resolutionunit, ""), turned)
    # Writers put a resolution of 1 where they know none.
    return Geometry(axes, spacing if spacing and spacing["X"].value != 1 else {})


def _imagej_unit(header: dict[str, Any], key: str, usual: str) -> str:
    return str(header.get(key, usual)).replace(_IMAGEJ_MICRO, "µ")


def _from_resolution(page: Any, unit: str, turned: bool) -> dict[str, Length]:
    fractions = [page.tags.valueof(name, (1, 1)) for name in ("XResolution", "YResolution")]
    if not all(part for fraction in fractions for part in fraction):
        return {}
    lengths = [Length(units / pixels, unit) for pixels, units in fractions]
    return dict(zip("YX" if turned else "XY", lengths, strict=True))


def _from_ome(xml: str) -> dict[str, Length]:
    image = tifffile.xml2dict(xml).get("OME", {}).get("Image", {})
    pixels = (image[0] if isinstance(image, list) else image).get("Pixels", {})
    spacing = {
        axis: Length(pixels[key], pixels.get(f"{key}Unit", "s" if axis == "T" else "µm"))
        for axis, key in _OME_KEYS.items()
        if key in pixels
    }
    return spacing if "X" in spacing else {}


def arguments(geometry: Geometry, tiled: bool) -> dict[str, Any]:
    """Return those of `tifffile.imwrite` that state the spacing. They include `metadata`."""
    spacing = {} if geometry.is_on_a_map else geometry.spacing  # there the affine states it
    metadata: dict[str, Any] = {}
    if geometry.convention == "OME":
        for axis, length in spacing.items():
            metadata |= {_OME_KEYS[axis]: length.value, f"{_OME_KEYS[axis]}Unit": length.unit}
        # It would otherwise get a new UUID, and so other bytes, each time.
        return {"ome": True, "metadata": metadata | {"UUID": str(uuid.UUID(int=0))}}
    found: dict[str, Any] = {"metadata": metadata}
    if "X" not in spacing:
        return found
    width, height = spacing["X"], spacing["Y"]
    found["resolution"] = 1 / width.value, 1 / height.value
    codes = {unit: code for code, unit in _UNITS.items()}
    found["resolutionunit"] = codes.get(width.unit, RESUNIT.NONE)
    if geometry.convention == "ImageJ":
        metadata["unit"] = width.unit.replace("µ", _IMAGEJ_MICRO)
        for axis, key, unit_key, usual in _IMAGEJ_KEYS:
            if axis in spacing:
                metadata[key], unit = spacing[axis]
                if unit != (usual or width.unit):
                    metadata[unit_key] = unit.replace("µ", _IMAGEJ_MICRO)
        if not tiled:  # ImageJ's own format holds neither tiles nor that much
            found["imagej"] = True
    return found
