"""Pair the images of one folder with the marks of another, by their names."""

import collections
import re
from collections.abc import Callable
from pathlib import Path

from fcmseg.errors import FileError, warn
from fcmseg.io import folders, formats
from fcmseg.io.file_sets import Source, paths_of
from fcmseg.io.text import in_words

_JOINT = r"[._ -]"
_MARK_WORDS = r"marks?|masks?|truth|labels?|strokes|scribbles|gt|seg|segmentation|annotations?"
_IMAGE_WORDS = r"image|img|raw"


def pairs_in(
    images: Path, marks: Path, is_output: Callable[[Path], bool], stack: bool
) -> list[tuple[Source, Path]]:
    """Pair a.jpg with a.png, a.jpg.labels.png, a_mask.png or the like, where there is one."""
    shared = images.resolve() == marks.resolve()
    candidates = collections.defaultdict(list)
    for path in (paths_of(found)[0] for found in folders.Search().add_folder(marks).sources):
        stem = _without_suffix(path.relative_to(marks).as_posix())
        if not shared or stem != _without(_MARK_WORDS, stem):
            candidates[_without(_MARK_WORDS, stem)].append(path)
    is_folder, pairs = folders.holds_images(images), []
    sources = folders.Search(is_output, stack).add_folder(images).sources if is_folder else [images]
    for source in sources:
        image = paths_of(source)[0]
        name = image.relative_to(images).as_posix() if is_folder else image.name
        stem = _without_suffix(name)
        keys = dict.fromkeys([name.casefold(), stem, _without(_IMAGE_WORDS, stem)])
        found = [path for key in keys for path in candidates.get(key, ()) if path != image]
        if len(found) > 1:
            raise FileError(
                f"both {found[0]} and {found[1]} could be the marks of {image}; keep one"
            )
        pairs += [(source, path) for path in found]
    if not pairs:
        raise FileError(
            f"{marks} has no marks for {images}; name those of a.jpg a.png or a.mask.png"
        )
    _check_used([path for _, path in pairs], candidates if is_folder else {}, is_output)
    return pairs


def _without_suffix(name: str) -> str:
    name = name.casefold()
    suffix = next((suffix for suffix in formats.SUFFIXES if name.endswith(suffix)), "")
    return name.removesuffix(suffix).removesuffix(".ome")


def _without(words: str, stem: str) -> str:
    """With one of the words taken off the end of a name, or else off its start."""
    shorter = re.sub(rf"(?<=[^/]){_JOINT}({words})$", "", stem)
    return shorter if shorter != stem else re.sub(rf"(^|/)({words}){_JOINT}?(?=\d)", r"\1", stem)


def _check_used(
    paired: list[Path], candidates: dict[str, list[Path]], is_output: Callable[[Path], bool]
) -> None:
    counts = collections.Counter(paired)
    if counts.most_common(1)[0][1] > 1:
        raise FileError(f"{counts.most_common(1)[0][0]} could be the marks of two images; keep one")
    unused = [
        p for paths in candidates.values() for p in paths if not (p in counts or is_output(p))
    ]
    if unused:
        listed = in_words([path.name for path in unused])
        warn(f"no image has the name of these marks, so they are not used: {listed}")
