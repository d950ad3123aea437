"""Pair images with the marks, masks or truths of another folder, by their names."""

import collections
import re
from collections.abc import Callable
from pathlib import Path

from fcmseg.errors import FileError, warn
from fcmseg.io import folders, formats
from fcmseg.io.file_sets import Source, paths_of
from fcmseg.io.text import in_words

_JOINT = r"[._ -]"
_MARK_WORDS = (
    r"marks?|masks?|binary|truth|labels?|strokes|scribbles|gt|seg|segmentation|annotations?"
)
_IMAGE_WORDS = r"image|img|raw"


class Partners:
    """The files of a folder that each belong to an image, as a.png or a_mask.png does to a.jpg."""

    def __init__(
        self, folder: Path, noun: str, skip: Callable[[Path], bool], holds_the_images: bool = False
    ) -> None:
        self.noun = noun
        self.by_key: dict[str, list[Path]] = collections.defaultdict(list)
        for path in (
            paths_of(found)[0] for found in folders.Search(skip).add_folder(folder).sources
        ):
            stem = _without_suffix(path.relative_to(folder).as_posix())
            if not holds_the_images or stem != _without(_MARK_WORDS, stem):
                self.by_key[_without(_MARK_WORDS, stem)].append(path)

    def all_of(self, name: str) -> list[Path]:
        """`name` is the image's path within its own folder."""
        stem = _without_suffix(name)
        keys = dict.fromkeys([name.casefold(), stem, _without(_IMAGE_WORDS, stem)])
        found = [path for key in keys for path in self.by_key.get(key, ())]
        # A batch saves both. Its binary mask is the better mask, and its labels the better marks.
        wanted = ".binary." if self.noun == "mask" else ".labels."
        return [path for path in found if wanted in path.name] or found

    def of(self, name: str, image: Path | None = None) -> Path | None:
        found = [path for path in self.all_of(name) if path != image]
        if len(found) > 1:
            raise FileError(
                f"both {found[0]} and {found[1]} could be the {self.noun} of {image or name}; "
                "keep one"
            )
        return found[0] if found else None

    def check_used(self, paired: list[Path], may_be_unused: Callable[[Path], bool]) -> None:
        counts = collections.Counter(paired)
        if counts.most_common(1)[0][1] > 1:
            raise FileError(
                f"{counts.most_common(1)[0][0]} could be the {self.noun} of two images; keep one"
            )
        every = (path for paths in self.by_key.values() for path in paths)
        if unused := [path.name for path in every if not (path in counts or may_be_unused(path))]:
            warn(
                f"no image has the name of these {self.noun}, so they are not used: "
                + in_words(unused)
            )


def pairs_in(
    images: Path, marks: Path, is_output: Callable[[Path], bool], stack: bool
) -> list[tuple[Source, Path]]:
    """The images that have marks, each with those."""
    partners = Partners(
        marks,
        "marks",
        lambda path: path.is_dir() and is_output(path),
        images.resolve() == marks.resolve(),
    )
    is_folder, pairs = folders.holds_images(images), []
    sources = folders.Search(is_output, stack).add_folder(images).sources if is_folder else [images]
    for source in sources:
        image = paths_of(source)[0]
        name = image.relative_to(images).as_posix() if is_folder else image.name
        if path := partners.of(name, image):
            pairs.append((source, path))
    if not pairs:
        raise FileError(
            f"{marks} has no marks for {images}; name those of a.jpg a.png or a.mask.png"
        )
    partners.check_used([path for _, path in pairs], lambda path: not is_folder or is_output(path))
    return pairs


def _without_suffix(name: str) -> str:
    name = name.casefold()
    suffix = next((suffix for suffix in formats.SUFFIXES if name.endswith(suffix)), "")
    return name.removesuffix(suffix).removesuffix(".ome")


def _without(words: str, stem: str) -> str:
    """With one of the words taken off the end of a name, or else off its start."""
    shorter = re.sub(rf"(?<=[^/]){_JOINT}({words})$", "", stem)
    return shorter if shorter != stem else re.sub(rf"(^|/)({words}){_JOINT}?(?=\d)", r"\1", stem)
