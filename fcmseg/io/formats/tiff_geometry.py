"""Between a `Geometry` and the ways in which a TIFF states its spacing."""

import re
import uuid
from typing import Any

import tifffile
from tifffile import RESUNIT

from fcmseg.io.geometry import Geometry
from fcmseg.lengths import Length

_UNITS: dict[int, str] = {RESUNIT.INCH: "in", RESUNIT.CENTIMETER: "cm"}
# An axis, the keys of its step and unit, and the unit if none is stated: None for that of X
_IMAGEJ_KEYS = (("Z", "spacing", "zunit", None), ("T", "finterval", "tunit", "sec"))
_OME_KEYS = {"X": "PhysicalSizeX", "Y": "PhysicalSizeY", "Z": "PhysicalSizeZ", "T": "TimeIncrement"}


def read(tiff: tifffile.TiffFile, page: Any, axes: str, turned: bool) -> Geometry:
    """`turned` says that the orientation tag swaps rows and columns."""
    imagej = tiff.imagej_metadata or {}
    if "unit" in imagej:
        unit = _imagej_unit(imagej, "unit", "")
        spacing = _from_resolution(page, unit, turned)
        for axis, key, unit_key, usual in _IMAGEJ_KEYS:
            if key in imagej:
                spacing[axis] = Length(imagej[key], _imagej_unit(imagej, unit_key, usual or unit))
        if spacing and "Z" in axes and "slices" in imagej:  # ImageJ leaves out a step of 1
            spacing.setdefault("Z", Length(1.0, _imagej_unit(imagej, "zunit", unit)))
        return Geometry(axes, spacing, convention="ImageJ")
    if "finterval" in imagej or (imagej and axes == "TZYX"):
        step = Length(imagej.get("finterval", 0), _imagej_unit(imagej, "tunit", "sec"))
        return Geometry(axes, {"T": step} if step.value else {}, convention="ImageJ")
    if page.description.endswith("OME>") and (spacing := _from_ome(page.description)):
        return Geometry(axes, spacing, convention="OME")
    if lsm := tiff.lsm_metadata:
        sizes = {axis: lsm.get(f"VoxelSize{axis}") for axis in axes.lstrip("T")}
        spacing = {axis: Length(1e6 * size, "µm") for axis, size in sizes.items() if size}
        return Geometry(axes, spacing, convention="ImageJ")
    spacing = _from_resolution(page, _UNITS.get(page.resolutionunit, ""), turned)
    # Writers put a resolution of 1 where they know none.
    return Geometry(axes, spacing if spacing and spacing["X"].value != 1 else {})


def _imagej_unit(header: dict[str, Any], key: str, usual: str) -> str:
    unit = str(header.get(key, usual))
    return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda found: chr(int(found[1], 16)), unit)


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
    width, height = spacing.get("X"), spacing.get("Y")
    if width and height:
        found["resolution"] = 1 / width.value, 1 / (height.value_in(width.unit) or height.value)
        codes = {unit: code for code, unit in _UNITS.items()}
        found["resolutionunit"] = codes.get(width.unit, RESUNIT.NONE)
    if geometry.convention == "ImageJ" and (spacing or geometry.axes == "TZYX"):
        if width:
            metadata["unit"] = _for_imagej(width.unit)
        for axis, key, unit_key, usual in _IMAGEJ_KEYS:
            if axis in spacing:
                metadata[key], unit = spacing[axis]
                if unit != (usual or (width and width.unit)):
                    metadata[unit_key] = _for_imagej(unit)
        if not tiled:  # ImageJ's own format holds neither tiles nor that much
            found["imagej"] = True
    return found


def _for_imagej(unit: str) -> str:
    """Its header is ASCII, with escapes as in Java."""
    return "".join(letter if letter.isascii() else f"\\u{ord(letter):04X}" for letter in unit)
