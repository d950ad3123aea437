"""List a batch's inputs."""

import collections
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from fcmseg.batch.records import OVERVIEWS
from fcmseg.errors import FileError, OptionError
from fcmseg.io import folders, formats
from fcmseg.io.file_sets import Source, paths_of
from fcmseg.io.pairing import Partners
from fcmseg.io.raster import decoding
from fcmseg.io.text import in_words, natural_key
from fcmseg.output_names import PICTURES, is_output, is_pictures, kind_in


@dataclass(frozen=True)
class Input:
    name: str  # under the inputs' common folder, with forward slashes; the outputs mirror it
    source: Source
    place: str  # its path from the output folder, so that the two can move together
    # With a folder of masks: the files that could be its own, or each frame's, by their stems
    masks: Mapping[str, list[Path]] | None = field(default=None, compare=False)

    @property
    def path(self) -> Path:
        """Of several files, the first."""
        return paths_of(self.source)[0]

    @property
    def is_video(self) -> bool:
        return isinstance(self.source, Path) and formats.is_video(self.source)

    def files(self) -> list[Path]:
        """All that it is read from."""
        found = [file for path in paths_of(self.source) for file in files_in(path)]
        if (row := formats.format_by_name(self.path)) and row.joins_files:
            with decoding(self.path):
                found += row.handler().parts_of(self.path)
        return found + [
            file for own in (self.masks or {}).values() for path in own for file in files_in(path)
        ]

    def mask_of(self, stem: str) -> Path:
        """A video's frame may have its own, or else takes that of the whole video."""
        assert self.masks is not None
        found = self.masks.get(stem) or self.masks[self.name]
        if len(found) == 1:
            return found[0]
        if found:
            raise FileError(f"both {found[0]} and {found[1]} could be its mask; keep one")
        raise FileError(f"the folder of masks has none for it; name one {stem}.mask.png")


class Listing(NamedTuple):
    inputs: list[Input]  # in natural order
    folders: list[str]  # that were searched, as seen from the output folder
    passed_over: list[str]  # the files in them that are no inputs, but for this batch's outputs


def listing(given: Sequence[Path], out: Path, stack: bool, mask: Path | None) -> Listing:
    out, *paths = (Path(os.path.abspath(path)) for path in (out, *given))
    if missing := [path for path in paths if not os.path.exists(path)]:
        raise OptionError(f"{missing[0]} does not exist")
    searched = [path for path in dict.fromkeys(paths) if folders.holds_images(path)]
    named = [path for path in dict.fromkeys(paths) if path not in searched]
    holds_only_outputs = not any(folder.is_relative_to(out) for folder in searched)

    mask = mask and Path(os.path.abspath(mask))
    masks = mask if mask and folders.holds_images(mask) else None

    def is_ours(path: Path) -> bool:
        if path == masks or path == out / PICTURES:
            return True
        if kind_in(path.name):
            return path.is_relative_to(out) and (holds_only_outputs or is_output(path))
        return path.parent == out and path.name.endswith(OVERVIEWS)

    # A folder that cannot be listed becomes an input, which fails with the reason.
    search = folders.Search(lambda p: is_output(p) or is_ours(p), stack, unlisted_too=True)
    search.add_files(named)
    for folder in searched:
        search.add_folder(folder)
    sources = list(dict.fromkeys(search.sources))
    partners = masks and Partners(
        masks, "mask", is_pictures, masks in {path.parent for path in named} | {*searched}
    )
    taken = {path for own in partners.by_key.values() for path in own} if partners else {mask}
    sources = [one for one in sources if one not in taken] or sources
    if not sources:
        where = ", ".join(map(str, searched)) or "the inputs"
        only = f", only {in_words(list(map(_described, search.passed_over)))}" * bool(
            search.passed_over
        )
        raise FileError(f"there are no images or videos in {where}{only}")
    root = Path(os.path.commonpath([*searched, *(path.parent for path in named)]))
    inputs = _named(sources, root, out)
    inputs = _with_masks(inputs, partners) if partners else inputs
    passed_over = [
        _described(p, root) for p in search.passed_over if not is_ours(p) and p not in named
    ]
    return Listing(inputs, [_seen_from(out, folder) for folder in searched], passed_over)


def _named(sources: list[Source], root: Path, out: Path) -> list[Input]:
    seen, inputs = _seen_from(out, root), []
    for source in sources:
        name = paths_of(source)[0].relative_to(root).as_posix()
        inputs.append(Input(name, source, os.path.normpath(f"{seen}/{name}")))
    # A slice that is named beside its folder is also the first of its series.
    by_name = {one.name: one for one in inputs}
    return sorted(by_name.values(), key=lambda found: natural_key(found.name))


def _with_masks(inputs: list[Input], partners: Partners) -> list[Input]:
    frames = collections.defaultdict(list)  # the numbers, as in clip.mp4.000012, for each video
    for key in partners.by_key:
        if (parts := key.rpartition("."))[2].isdecimal():
            frames[parts[0]].append(parts[2])

    def with_own(one: Input) -> Input:
        stems = one.name, *(f"{one.name}.{number}" for number in frames[one.name.casefold()])
        return replace(one, masks={stem: partners.all_of(stem) for stem in stems})

    return list(map(with_own, inputs))


def _seen_from(out: Path, path: Path) -> str:
    return os.path.relpath(path, out) if path.drive == out.drive else str(path)


def _described(path: Path, root: Path | None = None) -> str:
    name = path.relative_to(root).as_posix() if root else path.name
    kind = "named as an output" if is_output(path) else formats.unread_name(path)
    return f"{name} ({kind})" if kind else name


def files_in(path: Path) -> list[Path]:
    return sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
