"""Score labels against the truth."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg import threads
from fcmseg.api import saved_masks
from fcmseg.api.saved_masks import Known
from fcmseg.errors import InputError, OptionError, warn
from fcmseg.io import annotations, folders
from fcmseg.io.geometry import Geometry
from fcmseg.io.image import Pixels, pixels_of
from fcmseg.io.opening import is_path
from fcmseg.io.raster import Raster
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.measure import scores
from fcmseg.measure.scores import Score
from fcmseg.options import Options, check
from fcmseg.palettes import hex_of
from fcmseg.results import Segmentation
from fcmseg.teaching import marks, numbering
from fcmseg.teaching.marks import Marks


def score(labels: Any, truth: Any, *, match: bool | str = False, unmarked: Any = "auto") -> Score:
    """Compare labels with the truth, on the pixels that have a class in both.

    Parameters
    ----------
    labels : a result, an array or a file; a list of them; or a batch's output folder
    truth : the same number of truths, or their folder, in any form that marks have
    match : pair the classes with the truth's one to one, so that the most pixels are right
        True does so for all images together, and "each" for each alone.
    unmarked : the truth's number or colour where it says nothing, "auto" or None

    Examples
    --------
    >>> score([[0, 0, 1, 1]], [[0, 1, 1, 1]]).dice.round(2).tolist()
    [0.67, 0.8]
    """
    check("unmarked", unmarked)
    if not isinstance(match, (bool, np.bool_)) and match != "each":
        raise OptionError(f'match must be True, False or "each", not {match!r}')
    pairs, known = _pairs(labels, truth)
    with threads.using(None):
        truths, by_marks = zip(
            *threads.each(functools.partial(_counted, known), list(pairs.values())), strict=True
        )
    numbered = numbering.numbered(truths, unmarked, None)
    ground = _unmarked_ground(truths, numbered.classes, known) if unmarked == "auto" else None
    if ground is not None:
        shown = hex_of(ground) if isinstance(ground, tuple) else ground
        warn(f"the truth's {shown} is taken for unmarked; pass unmarked=None if it is a class")
        numbered = numbering.numbered(truths, ground, None)
    classes = [
        *numbered.classes.values(),
        *(known.live or ()),
        *(own.shape[1] - 1 for own in by_marks),
    ]
    count, tables = max(classes) + 1, {}
    for name, numbers, own in zip(pairs, numbered.numbers, by_marks, strict=True):
        tables[name] = table = np.zeros((count, count), np.int64)
        np.add.at(table[:, : own.shape[1]], numbers[numbers != LEFT_OUT], own[numbers != LEFT_OUT])
    if not any(table.any() for table in tables.values()):
        raise InputError(
            "no pixel has a class in both the labels and the truth; pass unmarked=None if the "
            "truth's 255 is a class"
        )
    if not match:
        return Score(
            tables, known.names and (*known.names, *map(str, range(len(known.names), count)))
        )
    shared = (
        None if match == "each" else scores.best_matching(np.sum(list(tables.values()), axis=0))
    )
    for name, table in tables.items():
        tables[name] = scores.matched(
            table, scores.best_matching(table) if shared is None else shared
        )
    return Score(tables, None, shared)


def _unmarked_ground(truths: Any, classes: dict[Any, int], known: Known) -> Any:
    """What strokes were painted on: 0, black or white, if the labels have every class but that."""
    counts = numbering.counts_in(truths)
    page = counts.most_common(1)[0][0] if counts else None
    if not known.live or page not in numbering.PAGES or page not in classes or len(classes) < 3:
        return None
    is_spare = page == 0 and 0 not in known.live
    return page if is_spare or (page != 0 and len(classes) == len(known.live) + 1) else None


def _counted(known: Known, pair: tuple[Any, Any]) -> tuple[Marks, Array]:
    """Return the truth without its pixels; and for each of its marks, the pixels of each label."""
    found = _labels(pair[0])
    if known.is_on_white:
        found = found.with_values(found.values ^ 1)
    truth, labels = marks.read(pair[1], found, Options.max_pixels, "the truth"), found.values
    table: Array = np.zeros((len(truth.keys) + 1) * 256, np.int64)
    for start, stop in threads.spans(len(labels)):
        cells = truth.places.reshape(-1)[start:stop].astype(np.intp) * 256 + labels[start:stop, 0]
        table += np.bincount(cells, minlength=len(table))
    table = table.reshape(-1, 256)
    used = np.flatnonzero(table[:, :LEFT_OUT].any(axis=0))
    summed = replace(truth, places=np.arange(len(table)), sizes=table.sum(axis=1))
    return summed, table[:, : used.max(initial=0) + 1]


def _labels(given: Any) -> Pixels:
    """Black and white are classes 0 and 1. Elsewhere 255 is left out."""
    if isinstance(given, Segmentation):
        values = np.asarray(given.labels)[..., None]
        return pixels_of(Raster(values, geometry=given.image.geometry, name=given.image.name), None)
    name, raster = "the labels", None
    if is_path(given):
        name = str(given)
        raster = annotations.in_colors_if_on_black(
            annotations.read(given, Options.max_pixels), True
        )
    values = raster.values if raster else np.ma.filled(given, 0)[..., None]
    is_grey = values.ndim > 2 and values.dtype.kind in "buif" and (values == values[..., :1]).all()
    if not is_grey or not values.size or not np.array_equal(values, values.clip(0, 255) // 1):
        raise InputError(
            f"{name} must be an image of class numbers from 0 to 255, or a black and white mask"
        )
    labels = values[..., :1].astype(np.uint8)
    has_nodata = raster and (raster.palette is not None or raster.keep is not None)
    if not has_nodata and np.isin(labels, (0, 255)).all():
        labels &= 1
    if raster and (raster.lossy or marks.is_photo(labels[..., 0], np.unique(labels))):
        raise InputError(f"{name} looks like a photo, and not like labels; pass a batch's output")
    if np.ma.is_masked(given):
        labels[given.mask] = LEFT_OUT
    return pixels_of(
        Raster(labels, geometry=raster.geometry if raster else Geometry(), name=name), None
    )


def _pairs(labels: Any, truth: Any) -> tuple[dict[str, tuple[Any, Any]], Known]:
    if is_path(labels) and folders.holds_images(Path(labels)):
        files, known = saved_masks.in_folder(Path(labels))
        return saved_masks.with_truths(files, truth), known
    is_list = isinstance(labels, (list, tuple)) and all(map(_is_one, labels))
    if is_list and is_path(truth) and all(map(is_path, labels)):
        return saved_masks.with_truths(saved_masks.by_image(map(Path, labels)), truth), Known()
    all_labels, truths = (
        (list(labels), list(truth)) if is_list and not is_path(truth) else ([labels], [truth])
    )
    if len(all_labels) != len(truths) or not truths:
        raise InputError(
            f"there are {len(all_labels)} labels and {len(truths)} truths; each needs its truth"
        )
    names = [str(own) if is_path(own) else str(i) for i, own in enumerate(all_labels)]
    names = (
        names if len(set(names)) == len(names) else [f"{i}: {name}" for i, name in enumerate(names)]
    )
    known = Known()
    if isinstance(first := all_labels[0], Segmentation):
        known = Known(first.names, frozenset(first.model.classes.owners.tolist()))
    return dict(zip(names, zip(all_labels, truths, strict=True), strict=True)), known


def _is_one(labels: Any) -> bool:
    return is_path(labels) or isinstance(labels, Segmentation) or np.ndim(labels) >= 2
