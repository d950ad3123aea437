"""Find the image in a TIFF, and check that all of it is there."""

import contextlib
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from fcmseg.forking import free_properties_after_fork

free_properties_after_fork(tifffile.tifffile)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[tifffile.TiffFile]:
    with tifffile.TiffFile(path) as tiff:
        if not (ignored := _metadata_to_ignore(tiff)):
            yield tiff
            return
    with tifffile.TiffFile(path, **ignored) as tiff:
        yield tiff


def _metadata_to_ignore(tiff: tifffile.TiffFile) -> dict[str, Any]:
    """Those that would pull in other files; and a shape that an editor has copied unchanged."""
    misleads = {"is_mmstack": tiff.is_mmstack, "is_ndtiff": tiff.is_ndtiff}
    misleads["is_ome"] = _spans_files(tiff.ome_metadata)
    if tiff.is_shaped and tiff.series[0].is_truncated:
        misleads["is_shaped"] = '"truncated"' not in tiff.pages.first.description
    return {flag: False for flag, is_set in misleads.items() if is_set}


def _spans_files(ome: str | None) -> bool:
    if not ome or "FileName" not in ome:
        return False
    root = ElementTree.fromstring(ome)
    return any(node.text != root.get("UUID") for node in root.iterfind(".//{*}TiffData/{*}UUID"))


def main_series(tiff: tifffile.TiffFile) -> list[Any]:
    """The first full-size series, with those like it: pages appended one by one are frames."""
    _check_chain(tiff)
    images = [s for s in tiff.series if not s.keyframe.is_mask]
    widest = max(s.keyframe.imagewidth for s in images)
    first = next(s for s in images if 2 * s.keyframe.imagewidth > widest)
    alike = [s for s in images if (s.shape, s.dtype) == (first.shape, first.dtype)]
    parts = alike if first.kind == "shaped" and len(first) == 1 else [first]
    for other in images if first.kind in ("generic", "shaped", "ome") else ():
        page, main = other.keyframe, first.keyframe
        small = 2 * page.imagewidth <= main.imagewidth and 2 * page.imagelength <= main.imagelength
        if not (any(other is part for part in parts) or small or page.is_reduced):
            raise ValueError(
                f"it holds separate images ({first.dtype} {first.shape} and "
                f"{other.dtype} {other.shape}), not frames of one; save them apart"
            )
    return parts


def _check_chain(tiff: tifffile.TiffFile) -> None:
    """Each page points to the next, and the last to 0. tifffile stops quietly at a broken link."""
    file, kind = tiff.filehandle, tiff.tiff
    if not len(tiff.pages):
        raise ValueError("it is cut short or damaged")
    last = tiff.pages[-1]
    if tiff.is_scanimage or tiff.is_ndpi or last.offset is None:  # these do not follow the chain
        return
    try:
        file.seek(last.offset)
        (n_tags,) = struct.unpack(kind.tagnoformat, file.read(kind.tagnosize))
        file.seek(n_tags * kind.tagsize, 1)
        (link,) = struct.unpack(kind.offsetformat, file.read(kind.offsetsize))
    except struct.error:
        n_tags = link = 0
    if link or not n_tags:
        raise ValueError(f"it is cut short or damaged after page {len(tiff.pages)}")


def check_complete(tiff: tifffile.TiffFile, series: Any) -> None:
    size = tiff.filehandle.size
    for page in series.pages:
        ends = [] if page is None else np.add(page.dataoffsets, page.databytecounts)
        if page is None or max(ends, default=0) > size:
            raise ValueError("it is cut short")
        if len(ends) < math.prod(page.keyframe.chunked):
            raise ValueError(f"it holds too little for the {page.shape} that it declares")
    # Beyond 4 GB, ImageJ writes one page with all the frames after it.
    page, stated = series.keyframe, (tiff.imagej_metadata or {}).get("images", 1)
    if stated > 1 and series.size == page.size and size >= 2 * page.nbytes + page.dataoffsets[0]:
        raise ValueError(f"it is cut short of its {stated} frames")
