"""Segment a folder: the public call."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fcmseg.api import storage
from fcmseg.api.model import FOR_A_MODEL, Model
from fcmseg.batch import report, summary, workers
from fcmseg.batch.inputs import list_inputs
from fcmseg.batch.jobs import Recipe
from fcmseg.batch.records import Output
from fcmseg.batch.run import Progress, Run
from fcmseg.batch.summary import Batch
from fcmseg.engine.options import FOR_IMAGES, Options, is_number, is_whole, parse
from fcmseg.errors import OptionError
from fcmseg.files.folders import OUTPUT_KINDS
from fcmseg.images.pictures import rgb_of
from fcmseg.images.pixels import read_mask

__all__ = ["Batch", "segment_folder"]

Place = str | os.PathLike[str]
MODEL, SUMMARY, REPORT = "model.json", "summary.csv", "report.html"
UNLIKE = (
    "These images are too unlike to share classes. "
    "Use --each to give every image classes of its own; or, if the classes are from an earlier "
    "run or scene, --refit."
)


def segment_folder(
    inputs: Place | Sequence[Place],
    out: Place,
    n_clusters: int | str | None = None,
    *,
    each: bool = False,
    model: Model | Place | None = None,
    refit: bool = False,
    names: Sequence[str] | None = None,
    save: str | Sequence[str] | None = None,
    binary: Any = None,
    pixel_size: float | str | None = None,
    client: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Batch:
    """Segment files, folders and videos into `out`, resuming whatever an earlier run began.

    Parameters
    ----------
    each, model, refit
        By default all images share classes, which are fitted once and kept for later runs;
        `refit` fits them again. `each` gives every image its own, and `model` uses saved ones.
    names : a name for each class, darkest first
    save : of "labels", "color", "binary", "overlay", "memberships", "uncertainty"; or "none"
    binary : the classes of a black and white mask, as for `Segmentation.binary`, or "#rrggbb"
    pixel_size : a pixel's side, such as 0.5 or "0.5 mm", for areas in real units
    client : a Dask client, or its scheduler's address
    progress : called with the stage, the steps done, and their total
    **options
        Those of `segment`, and `every` for every Nth frame of a video.

    A file that fails does not raise: see the result's `failures`.
    """
    if each + (model is not None) + refit > 1:
        raise OptionError("each, model and refit exclude each other; pass one")
    given = {"n_clusters": n_clusters, **options}
    checked = parse(given, (*(FOR_IMAGES if model is None else FOR_A_MODEL), "every"))
    if checked.mask is not None:
        checked = replace(checked, mask=read_mask(checked.mask, checked.max_pixels))
    shared = None if model is None else _given_model(model, checked, options)
    recipe = Recipe(
        checked, names=_names(names, checked, shared), kinds=_kinds(save), binary=binary
    )
    _check_binary(recipe, shared)
    size = _pixel_size(pixel_size)
    sources, folders = list_inputs(
        [Path(path) for path in ([inputs] if isinstance(inputs, (str, os.PathLike)) else inputs)]
    )
    # As seen from the output, so that both can be moved together.
    folders = [
        os.path.relpath(folder, out) if Path(folder).drive == Path(out).absolute().drive else folder
        for folder in folders
    ]
    if isinstance(mask := options.get("mask"), (str, os.PathLike)):
        sources = [
            source for source in sources if source.path != Path(os.path.abspath(mask))
        ] or sources
    if Path(out).exists() and not Path(out).is_dir():
        raise OptionError(f"{out} is a file; the output must be a folder")
    with (
        Output(Path(out).absolute()).opened() as output,
        workers.hired(client, checked.n_threads) as crew,
    ):
        # A model that was passed in is an input, even where it lies in the output folder.
        is_input = (
            isinstance(model, (str, os.PathLike))
            and Path(model).resolve() == (output.folder / MODEL).resolve()
        )
        for name in (SUMMARY, REPORT, *[MODEL] * (not each and model is None)):
            output.check_free(name)
        run = Run(output, sources, crew, checked, progress or (lambda *_: None))
        recipe = replace(
            recipe,
            n_threads=checked.n_threads if run.alone else 1,
            scratch=output.scratch,
            remote=crew.remote,
        )
        if not each and shared is None:
            shared = run.saved_model(folders, refit) or run.fit(recipe, folders)
        if shared and recipe.names:
            shared = shared.named(recipe.names)
        if shared:
            recipe = replace(recipe, model=shared, names=None)
        if not is_input:
            output.commit(MODEL, {}, {MODEL: storage.dumps(shared).encode()} if shared else {})
        entries = run.segment(recipe)
        batch = Batch(Path(out), shared, entries, run.n_skipped, run.notes, size)
        if batch.too_unlike:
            batch.notes.append(UNLIKE)
        output.commit(SUMMARY, {}, {SUMMARY: summary.table(batch)})
        output.commit(REPORT, {}, {REPORT: report.page(batch)})
    return batch


def _given_model(model: Model | Place, checked: Options, options: dict[str, Any]) -> Model:
    loaded = model if isinstance(model, Model) else storage.load(model)
    _ = loaded.image_space
    return loaded.adjusted(checked, options)


def _names(
    names: Sequence[str] | None, options: Options, model: Model | None
) -> tuple[str, ...] | None:
    if names is None:
        return None
    count = model.n_classes if model else options.n_clusters
    if count == "auto":
        raise OptionError('names need a number of classes, not n_clusters="auto"')
    return Model.checked_names(names, count)


def _kinds(save: str | Sequence[str] | None) -> tuple[str, ...] | None:
    if save is None:
        return None
    kinds = [
        str(kind).strip().replace("colour", "color")
        for kind in (save.split(",") if isinstance(save, str) else save)
    ]
    if kinds == ["none"]:
        return ()
    if unknown := [kind for kind in kinds if kind not in OUTPUT_KINDS]:
        raise OptionError(f"save takes {', '.join(OUTPUT_KINDS)} or none, not {unknown[0]!r}")
    return tuple(dict.fromkeys(kinds))


def _check_binary(recipe: Recipe, model: Model | None) -> None:
    """Refuse a class that cannot exist now, and not after thousands of images."""
    binary, names = recipe.binary, recipe.names or (model and model.names) or ()
    count = len(set(names)) or (model.n_classes if model else recipe.options.n_clusters)
    if isinstance(binary, str) and binary.startswith("#") and binary not in names:
        rgb_of(binary)
        return
    for one in binary if isinstance(binary, (list, tuple)) else [] if binary is None else [binary]:
        if not (
            is_whole(one, 0, 254 if count == "auto" else count - 1)
            or one in ("brightest", "darkest", *names)
        ):
            raise OptionError(
                f'binary must be class numbers or names, "brightest", "darkest" or a colour like '
                f'"#ff8c00", not {one!r}'
            )


def _pixel_size(pixel_size: float | str | None) -> tuple[float, float, str] | None:
    if pixel_size is None:
        return None
    found = re.fullmatch(r"\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*([^\W\d]*)\s*", str(pixel_size))
    if not found or not is_number(side := float(found[1]), 1e-100, 1e100):
        raise OptionError(
            f'pixel_size must be a length above 0, such as 0.5 or "0.5 mm", not {pixel_size!r}'
        )
    return side, side, found[2]
