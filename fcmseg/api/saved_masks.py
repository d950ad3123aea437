"""Find the masks in a folder, what a batch says of their classes, and their truths."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from fcmseg.errors import FileError, OptionError, warn
from fcmseg.io import folders
from fcmseg.io.file_sets import paths_of
from fcmseg.io.pairing import Partners
from fcmseg.io.text import in_words
from fcmseg.output_names import SUMMARY, is_output, is_pictures, kind_in
from fcmseg.representations.finding.recipes import RECIPES


class Known(NamedTuple):
    """What a result, or a batch's summary, says of its classes."""

    names: tuple[str, ...] | None = None
    live: frozenset[int] | None = None  # the numbers that can occur
    is_on_white: bool = False  # class 1 is saved as black


def in_folder(out: Path) -> tuple[dict[str, Path], Known]:
    """A batch's labels, or else its binary masks, or else every picture."""
    paths = [paths_of(source)[0] for source in folders.Search(is_pictures).add_folder(out).sources]
    known = _in_summary(out / SUMMARY)
    on_white = [(own.rest, name) for name, own in RECIPES.items() if own.is_on_white]
    kinds = {"labels": known, "binary": Known(is_on_white=known.names in on_white), None: Known()}
    for kind, own_known in kinds.items():
        if own := [path for path in paths if kind_in(path.name) == kind]:
            return by_image(own, out), own_known
    raise FileError(f"{out} has no labels to score")


def by_image(paths: Iterable[Path], folder: Path | None = None) -> dict[str, Path]:
    """a.jpg.labels.png is of a.jpg."""
    found: dict[str, Path] = {}
    for path in paths:
        name = path.relative_to(folder).as_posix() if folder else path.name
        name = name.rpartition(f".{kind_in(name)}.")[0] or name
        if found.setdefault(name, path) != path:
            raise FileError(f"both {found[name]} and {path} are masks of {name}; keep one")
    return found


def with_truths(masks: dict[str, Path], truth: Any) -> dict[str, tuple[Any, Any]]:
    if not isinstance(truth, (str, os.PathLike)) or not os.path.exists(truth):
        raise OptionError(f"the truth must be a folder or a file that exists, not {truth!r:.200}")
    if not folders.holds_images(folder := Path(truth)):
        if len(masks) != 1:
            raise OptionError(f"there are {len(masks)} masks, so the truth must be a folder")
        return {name: (path, truth) for name, path in masks.items()}
    # The truths may lie among the images that they are of.
    among_images = all((folder / name).exists() for name in masks)
    partners = Partners(folder, "truths", is_pictures, among_images)
    if among_images and not any(map(partners.all_of, masks)):
        partners = Partners(folder, "truths", is_pictures)
    pairs = {name: (path, own) for name, path in masks.items() if (own := partners.of(name))}
    if not pairs:
        raise FileError(
            f"{truth} has no truth for the masks; name that of a.jpg a.png or a.truth.png"
        )
    partners.check_used([own for _, own in pairs.values()], is_output)
    if lacking := [name for name in masks if name not in pairs]:
        warn(f"these have no truth, so they are not scored: {in_words(lacking)}")
    return pairs


def _in_summary(path: Path) -> Known:
    if not path.is_file():
        return Known()
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [row for row in csv.DictReader(file) if (row.get("class") or "").isdecimal()]
    named = {int(row["class"]): row["name"] for row in rows if row.get("name")}
    live = frozenset(int(row["class"]) for row in rows if row.get("center"))
    return Known(
        tuple(named.get(i, str(i)) for i in range(max(named, default=-1) + 1)) or None, live
    )
