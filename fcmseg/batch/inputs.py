"""List a batch's inputs, and tell whether they have changed."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fcmseg.batch.records import Checksum, Stamp
from fcmseg.errors import FileError, OptionError
from fcmseg.io import folders, formats
from fcmseg.outputs import is_output_name


@dataclass(frozen=True)
class Input:
    name: str  # under the inputs' common folder, with forward slashes; the outputs mirror it
    path: Path

    @property
    def is_video(self) -> bool:
        return formats.is_video(self.path)


def list_inputs(given: Sequence[Path]) -> tuple[list[Input], list[str]]:
    """Return the inputs in natural order, and the folders that they were looked for in."""
    paths, roots, searched = list[Path](), list[Path](), list[str]()
    for path in (Path(os.path.abspath(path)) for path in given):
        if not path.exists():
            raise OptionError(f"{path} does not exist")
        if folders.holds_images(path):
            # A folder that cannot be listed becomes an input, which fails with the reason.
            paths.extend(folders.walk(path, is_output_name, unlisted_too=True))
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


def checksum(content: bytes | Path) -> Checksum:
    """The size and CRC of some bytes, a file, or a Zarr array's folder."""
    if isinstance(content, bytes):
        return len(content), zlib.crc32(content)
    size = crc = 0
    for path in _files(content):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                size, crc = size + len(block), zlib.crc32(block, crc)
    return size, crc


def _times(path: Path) -> tuple[int, int, int]:
    stats = [file.stat() for file in _files(path)]
    size = sum(stat.st_size for stat in stats)
    return size, sum(stat.st_mtime_ns for stat in stats), sum(stat.st_ctime_ns for stat in stats)


def stamp_of(path: Path) -> Stamp:
    return Stamp(_times(path), checksum(path))


def unchanged(path: Path, before: Stamp) -> bool:
    """By its times if they are the same, and else by its content: a copied folder is no change."""
    try:
        return _times(path) == before.times or checksum(path) == before.content
    except OSError:
        return False
