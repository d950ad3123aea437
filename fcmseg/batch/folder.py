"""Segment a folder: the public call."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fcmseg import pipeline, storage
from fcmseg.api.models import Model, load
from fcmseg.batch import earlier_runs, report, summary, workers
from fcmseg.batch.inputs import Listing, listing
from fcmseg.batch.journal import Journal
from fcmseg.batch.recipe import Recipe
from fcmseg.batch.records import MODEL, OVERVIEWS, REPORT, SUMMARY
from fcmseg.batch.runner import Progress, Run, Segmenting
from fcmseg.batch.shared_classes import SharedClasses
from fcmseg.batch.summary import Batch, Finished
from fcmseg.errors import OptionError
from fcmseg.io.opening import is_path
from fcmseg.io.selection import read_mask
from fcmseg.lengths import lengths_in
from fcmseg.model import checked_names
from fcmseg.options import (
    MOST_IMAGE_CLASSES,
    FitOptions,
    Options,
    ReuseOptions,
    is_whole,
    parse,
    shows,
)
from fcmseg.outputs import OUTPUTS, is_color
from fcmseg.palettes import rgb_of
from fcmseg.representations import catalog
from fcmseg.representations.representation import Spec

Place = str | os.PathLike[str]
UNLIKE = (
    "These images are too unlike to share classes. "
    "Use --each to give every image classes of its own; or, if the classes are from an earlier "
    "run or scene, --refit."
)


@shows(FitOptions)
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
    client: Any = None,
    progress: Progress | None = None,
    **options: Unpack[FitOptions],
) -> Batch:
    """Segment files, folders and videos into `out`, resuming whatever an earlier run began.

    A file that fails does not raise: see the result's `failures`.

    Parameters
    ----------
    inputs : a path, or several
    out : the folder to write to
    n_clusters : int or "auto"; default 3, or as many as `init` has
    each, model, refit
        By default all images share classes, which are fitted once and kept for later runs;
        `refit` fits them again. `each` gives every image its own, and `model` uses saved ones.
    names : a name for each class, darkest first
    save : kinds of output, such as "labels,overlay", as `fcmseg segment --help` lists; or "none"
    binary : the classes of a black and white mask, as for `Segmentation.binary`, or "#rrggbb"
    client : a Dask client, or its scheduler's address
    progress : called with the stage, the steps done, and their total
    **options
    """
    if each + (model is not None) + refit > 1:
        raise OptionError("each, model and refit exclude each other; pass one")
    if model is not None and n_clusters is not None:
        raise OptionError(f"n_clusters={n_clusters!r} does not apply, as the model has its classes")
    checked = parse(options, FitOptions if model is None else ReuseOptions, n_clusters)
    if checked.mask is not None:
        mask = read_mask(checked.mask, checked.max_pixels)
        checked = replace(checked, mask=replace(mask, chosen=mask.__array__()))
    # One length changes no mask, so it is left to the summary, and a rerun with it is quick.
    size = None
    if checked.pixel_size is not None and len(lengths := lengths_in(checked.pixel_size)) == 1:
        size, checked = lengths[0], replace(checked, pixel_size=None)
    shared = None if model is None else _given_model(model).adjusted(checked, options)
    spec = (shared.representation if shared else catalog.from_options(checked)).spec
    each = each or not (shared or pipeline.shares_classes(checked))
    if spec.find and binary is None and save is None:
        binary = 1
    recipe = Recipe(checked, None, _names(names, checked, shared), _kinds(save, spec), binary)
    _check_binary(recipe, shared)
    listed = _listed(inputs, out, checked.stack, options.get("mask"))
    with (
        Journal(Path(out).absolute()).opened() as journal,
        workers.started(client, checked.n_threads) as started,
    ):
        fits = not each and shared is None
        # A model that was passed in is an input, even where it lies in the output folder.
        written = [n for n in OVERVIEWS if n != MODEL or not _is_file(model, journal.folder / n)]
        earlier_runs.check_same_inputs(journal, listed)
        for name in OVERVIEWS if fits else (SUMMARY, REPORT):
            journal.check_free(name)
        earlier_runs.keep_overviews(journal, listed, written)
        earlier_runs.renew_records(journal, listed, checked)
        run, notes = (
            Run(journal, listed.inputs, started, progress or (lambda *_: None)),
            list[str](),
        )
        recipe = replace(recipe, scratch=journal.scratch)
        if fits:
            shared, notes = SharedClasses(run, recipe, listed.folders).find(refit)
        if shared:
            shared = shared.named(recipe.names) if recipe.names else shared
            recipe = replace(recipe, model=shared, names=None)
        if MODEL in written and (
            shared or (each and not earlier_runs.has_other_results(journal, listed))
        ):
            journal.commit(MODEL, files={MODEL: storage.dumps(shared).encode()} if shared else {})
        stage = Segmenting(run, recipe)
        entries = stage.entries()
        if not spec.find:  # whose names are not given by brightness
            entries = summary.with_misnamed(entries)
        n_skipped = sum(isinstance(entry, Finished) for entry in entries) - stage.n_done
        batch = Batch(Path(out), shared, entries, n_skipped, [*notes], size, listed.passed_over)
        journal.commit(SUMMARY, files={SUMMARY: summary.table(batch)})
        batch.notes.extend([*[UNLIKE] * batch.too_unlike, *journal.notes])
        journal.commit(REPORT, files={REPORT: report.page(batch)})
    return batch


def _is_file(given: Any, path: Path) -> bool:
    return is_path(given) and Path(given).resolve() == path.resolve()


def _listed(inputs: Any, out: Place, stack: bool, mask: Any) -> Listing:
    if Path(out).exists() and not Path(out).is_dir():
        raise OptionError(f"{out} is a file; the output must be a folder")
    given = [Path(path) for path in ([inputs] if is_path(inputs) else inputs)]
    return listing(given, Path(out), stack, Path(mask) if is_path(mask) else None)


def _given_model(model: Model | Place) -> Model:
    loaded = model if isinstance(model, Model) else load(model)
    _ = loaded.image_space  # refuses a table's
    return loaded


def _names(
    names: Sequence[str] | None, options: Options, model: Model | None
) -> tuple[str, ...] | None:
    if names is None:
        return None
    count = model.n_classes if model else options.n_clusters
    if count == "auto":
        raise OptionError('names need a number of classes, not n_clusters="auto"')
    return checked_names(names, count)


def _kinds(save: str | Sequence[str] | None, spec: Spec) -> tuple[str, ...] | None:
    if save is None:
        return None
    kinds = [
        str(kind).strip().replace("colour", "color")
        for kind in (save.split(",") if isinstance(save, str) else save)
    ]
    if kinds == ["none"]:
        return ()
    if unknown := [kind for kind in kinds if kind not in OUTPUTS]:
        raise OptionError(f"save takes {', '.join(OUTPUTS)} or none, not {unknown[0]!r}")
    for kind in kinds:
        if (needed := OUTPUTS[kind].needs) and not getattr(spec, needed):
            raise OptionError(f"save={kind!r} needs the option {needed}")
    return tuple(dict.fromkeys(kinds))


def _check_binary(recipe: Recipe, model: Model | None) -> None:
    """Refuse a class that cannot exist now, and not after thousands of images."""
    own = model.names if model else catalog.from_options(recipe.options).names
    binary, names = recipe.binary, recipe.names or own or ()
    count = len(set(names)) or (model.n_classes if model else recipe.options.n_clusters)
    if is_color(binary, names):
        rgb_of(binary)
        return
    for one in binary if isinstance(binary, (list, tuple)) else [] if binary is None else [binary]:
        if not (
            is_whole(one, 0, (MOST_IMAGE_CLASSES if count == "auto" else count) - 1)
            or one in ("brightest", "darkest", *names)
        ):
            raise OptionError(
                f'binary must be class numbers or names, "brightest", "darkest" or a colour like '
                f'"#ff8c00", not {one!r}'
            )
