"""Find images in folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fcmseg.errors import FileError
from fcmseg.files.reading import IMAGE_SUFFIXES, VIDEO_SUFFIXES

RECORDS = ".fcmseg"  # the folder that marks a batch's output
OUTPUT_KINDS = ("labels", "color", "binary", "overlay", "memberships", "uncertainty")
_READABLE = IMAGE_SUFFIXES | VIDEO_SUFFIXES
# As in b.jpg.labels.png, and in clip.mp4.000012.color.png
_OUTPUT_NAME = re.compile(rf"\.\w+(\.\d{{6,}})?\.({'|'.join(OUTPUT_KINDS)})\.(png|tif|zarr)$")
_MARK_WORDS = ("mark", "marks", "mask", "truth", "labels", "strokes", "gt")


def natural_key(name: str) -> tuple[list[list[str | int]], str]:
    """Sorts 2 before 10, whatever the case."""
    parts = [re.split(r"([0-9]+)", part.casefold()) for part in name.split("/")]
    return [
        [int(piece) if i % 2 else piece for i, piece in enumerate(part)] for part in parts
    ], name


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def walk(
    folder: Path,
    outputs_too: bool = False,
    unlisted_too: bool = False,
    above: frozenset[Path] = frozenset(),
) -> Iterator[Path]:
    """Yield images and videos in natural order, without hidden files or fcmseg's own outputs."""
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name))
    except OSError:
        if not unlisted_too:
            raise
        yield folder
        return
    for entry in entries:
        path = Path(entry.path)
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if not outputs_too and _OUTPUT_NAME.search(entry.name):
            continue
        if entry.is_dir() and not is_zarr(path):
            yield from walk(path, outputs_too, unlisted_too, above | {real})
        elif entry.is_dir() or (
            path.suffix.lower() in _READABLE and (entry.is_file() or not path.exists())
        ):
            yield path


def pair_with_marks(images: Path, marks: Path) -> list[tuple[Path, Path]]:
    """Pair a.jpg with a.png, a.jpg.labels.png, a_mask.png or the like, where there is one."""
    candidates = {
        path.relative_to(marks).with_suffix("").as_posix(): path for path in walk(marks, True)
    }
    shared = images.resolve() == marks.resolve()
    pairs = []
    for image in walk(images) if images.is_dir() else [images]:
        name = image.relative_to(images) if images.is_dir() else Path(image.name)
        stems = name.as_posix(), name.with_suffix("").as_posix()
        keys = [f"{stem}{joint}{word}" for stem in stems for joint in "._-" for word in _MARK_WORDS]
        found = [candidates[key] for key in (*keys, *stems * (not shared)) if key in candidates]
        found = [path for path in found if not path.samefile(image)]
        if len(found) > 1:
            raise FileError(
                f"both {found[0]} and {found[1]} could be the marks of {image}; keep one"
            )
        pairs += [(image, path) for path in found]
    if not pairs:
        raise FileError(
            f"{marks} has no marks for {images}; name those of a.jpg a.png or a.mask.png"
        )
    return pairs
