"""Find images in folders."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from fcmseg.errors import FileError
from fcmseg.io import formats

_MARK_WORDS = ("mark", "marks", "mask", "truth", "labels", "strokes", "gt")
Skip = Callable[[str], bool]  # given a file's name


def natural_key(name: str) -> tuple[list[list[str | int]], str]:
    """Sorts 2 before 10, whatever the case."""
    parts = [re.split(r"([0-9]+)", part.casefold()) for part in name.split("/")]
    return [
        [int(piece) if i % 2 else piece for i, piece in enumerate(part)] for part in parts
    ], name


def holds_images(path: Path) -> bool:
    """Whether it is a folder to look into, and not one image as a Zarr array is."""
    return path.is_dir() and not formats.folder_format(path)


def walk(
    folder: Path, skip: Skip, unlisted_too: bool = False, above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """Yield images and videos in natural order, without hidden files.

    With `unlisted_too`, a folder that cannot be listed is yielded in place of its error.
    """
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
        if entry.name.startswith(".") or entry.name == "__MACOSX" or skip(entry.name):
            continue
        if entry.is_dir() and holds_images(path):
            yield from walk(path, skip, unlisted_too, above | {real})
        elif entry.is_dir() or (
            formats.has_readable_name(path) and (entry.is_file() or not path.exists())
        ):
            yield path


def pair_with_marks(images: Path, marks: Path, is_output: Skip) -> list[tuple[Path, Path]]:
    """Pair a.jpg with a.png, a.jpg.labels.png, a_mask.png or the like, where there is one."""
    candidates = {
        path.relative_to(marks).with_suffix("").as_posix(): path
        for path in walk(marks, lambda name: False)
    }
    shared = images.resolve() == marks.resolve()
    pairs = []
    for image in walk(images, is_output) if images.is_dir() else [images]:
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
