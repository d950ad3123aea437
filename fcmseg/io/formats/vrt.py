"""GDAL's virtual rasters, which join other files."""

import contextlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from fcmseg.io import formats
from fcmseg.io.formats.gdal import Gdal, check_mask, opened

_SOURCES = ("sourcefilename", "sourcedataset")
_JOINED = (formats.TIFF, formats.JPEG_2000, formats.PNG, formats.PHOTO)
# Each of these would have GDAL open a name that is not among the sources.
_REFUSED = ("rpctransformer", "geoloctransformer", "processingsteps", "dempath")


class Vrt(Gdal):
    def opened(self, path: Path) -> contextlib.AbstractContextManager[Any]:
        sources_of(path)
        return opened(path, "VRT", GDAL_VRT_ENABLE_PYTHON=False)

    def parts_of(self, path: Path) -> list[Path]:
        return sources_of(path)


def sources_of(path: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """The files that a VRT joins. Any other source, such as an address, is refused."""
    if path.resolve() in above:
        raise ValueError(f"{path} is a source of itself")
    found = []
    for element in ElementTree.parse(path).iter():
        # GDAL takes names in any case, and an attribute in place of an element.
        settings = {key.lower(): value for key, value in element.attrib.items()}
        if refused := {element.tag.lower(), *settings} & {*_REFUSED} | {*settings} & {*_SOURCES}:
            raise ValueError(f"fcmseg does not read a VRT with {min(refused)}; use gdal_translate")
        if element.tag.lower() not in _SOURCES:
            continue
        source = Path(text := element.text or "")
        if settings.get("relativetovrt", "0") != "0":
            source = path.parent / source
        is_plain = not text.startswith("/vsi") and ":" not in text[2:] and "<" not in text
        kind = formats.recognised(source) if is_plain and source.is_file() else None
        if kind is formats.VRT:
            found += sources_of(source, above | {path.resolve()})
        elif kind not in _JOINED:
            raise ValueError(f"its source {text} is missing, or not an image on this machine")
        check_mask(source)
        found.append(source)
    return list(dict.fromkeys(found))
