"""List a batch's inputs, and tell whether they have changed."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fcmseg.errors import FileError, OptionError
from fcmseg.files import folders
from fcmseg.files.reading import TIFF_SUFFIXES, is_tiff, is_video

Stamp = dict[str, Any]


@dataclass(frozen=True)
class Input:
    name: str  # under the inputs' common folder, with forward slashes; the outputs mirror it
    path: Path

    @property
    def is_video(self) -> bool:
        return is_video(self.path)

    @property
    def is_streamed(self) -> bool:
        if self.path.is_dir():
            return folders.is_zarr(self.path)
        if self.path.suffix.lower() not in TIFF_SUFFIXES or not is_tiff(self.path):
            return False
        from fcmseg.files.large import can_stream

        return can_stream(self.path)


def list_inputs(given: Sequence[Path]) -> tuple[list[Input], list[str]]:
    """Return the inputs in natural order, and the folders that they were looked for in."""
    paths, roots, searched = list[Path](), list[Path](), list[str]()
    for path in (Path(os.path.abspath(path)) for path in given):
        if not path.exists():
            raise OptionError(f"{path} does not exist")
        if path.is_dir() and not folders.is_zarr(path):
            # A folder that cannot be listed becomes an input, which fails with the reason.
            paths.extend(folders.walk(path, unlisted_too=True))
            roots.append(path)
            searched.append(str(path))
        else:
            paths.append(path)
            roots.append(path.parent)
    if not paths:
        raise FileError(f"there are no images or videos in {', '.join(searched) or 'the inputs'}")
    root = os.path.commonpath(roots)
    inputs = [Input(path.relative_to(root).as_posix(), path) for path in dict.fromkeys(paths)]
    return sorted(inputs, key=lambda found: folders.natural_key(found.name)), searched


def _files(path: Path) -> list[Path]:
    return sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]


def fingerprint(content: bytes | Path) -> list[int]:
    """The size and CRC of some bytes, a file, or a Zarr array's folder."""
    if isinstance(content, bytes):
        return [len(content), zlib.crc32(content)]
    size = crc = 0
    for path in _files(content):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                size, crc = size + len(block), zlib.crc32(block, crc)
    return [size, crc]


def _times(path: Path) -> list[int]:
    stats = [file.stat() for file in _files(path)]
    return [
        sum(s.st_size for s in stats),
        sum(s.st_mtime_ns for s in stats),
        sum(s.st_ctime_ns for s in stats),
    ]


def stamp(path: Path) -> Stamp:
    return {"times": _times(path), "content": fingerprint(path)}


def unchanged(path: Path, before: Stamp | None) -> bool:
    """By its times if they are the same, and else by its content: a copied folder is no change."""
    try:
        return before is not None and (
            _times(path) == before["times"] or fingerprint(path) == before["content"]
        )
    except OSError:
        return False
