"""Find images in folders."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fcmseg.errors import FileError
from fcmseg.io import formats
from fcmseg.io.file_sets import FileSet, Source, paths_of
from fcmseg.io.text import in_words, natural_key


def holds_images(path: Path) -> bool:
    """Whether it is a folder to look into, and not one image as a Zarr array is."""
    return path.is_dir() and not formats.folder_format(path)


@dataclass
class Search:
    """Gathers images and videos in natural order. Hidden files are not looked at."""

    skip: Callable[[Path], bool] = lambda path: False
    stack: bool = False  # the files of a folder are the bands of one image
    unlisted_too: bool = False  # a folder that cannot be listed is a source, in place of its error
    sources: list[Source] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)

    def add_folder(self, folder: Path, above: frozenset[Path] = frozenset()) -> "Search":
        if (real := folder.resolve()) in above:  # a link back to a parent
            return self
        try:
            names = sorted(os.listdir(folder), key=natural_key)
        except OSError:
            if not self.unlisted_too:
                raise
            self.sources.append(folder)
            return self
        first, files = len(self.sources), []
        for path in (folder / n for n in names if not n.startswith(".") and n != "__MACOSX"):
            is_folder = os.path.isdir(path)  # which, unlike Path's, raises no error
            if self.skip(path) or not (is_folder or _is_image(path)):
                self.passed_over.append(path)
            elif is_folder and not formats.folder_format(path):
                self.add_folder(path, above | {real})
            else:
                files.append(path)
        self.add_files(files)
        self.sources[first:] = sorted(self.sources[first:], key=_order)
        return self

    def add_files(self, paths: Sequence[Path]) -> None:
        if self.stack:
            self.sources += [FileSet(tuple(paths), as_bands=True)] * bool(paths)
            return
        rows = {path: formats.format_by_name(path) or _by_content(path) for path in paths}
        self.sources += [path for path, row in rows.items() if not (row and row.in_series)]
        for row in {row for row in rows.values() if row and row.in_series}:
            slices = [path for path in rows if rows[path] is row]
            series = row.handler().series_in(slices)
            self.sources += [s[0] if len(s) == 1 else FileSet(tuple(s), False) for s in series]
            taken = {path for one in series for path in one}
            self.passed_over += [path for path in slices if path not in taken]


def _order(source: Source) -> Any:
    return natural_key(paths_of(source)[0].as_posix())


def _is_image(path: Path) -> bool:
    """A broken link with an image's name counts, so that it fails with its cause."""
    if formats.format_by_name(path):
        return os.path.isfile(path) or not os.path.exists(path)
    return _by_content(path) is not None


def _by_content(path: Path) -> formats.Format | None:
    try:
        return formats.recognised(path) if os.path.isfile(path) else None
    except OSError:
        return None


def one_image_in(folder: Path, stack: bool) -> Source:
    """The series of slices, or with `stack` the bands, that a folder holds."""
    found = Search(stack=stack).add_folder(folder).sources
    sets = [source for source in found if isinstance(source, FileSet)]
    if len(found) == len(sets) == 1:
        return sets[0]
    names = [paths_of(source)[0].name for source in found]
    what = f"holds {len(found)} images ({in_words(names)})"
    raise FileError(
        f"{folder} {what if sets else 'is a folder'}, not one image; use segment_folder or fit"
    )
