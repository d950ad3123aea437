"""Segment a folder: the public call."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from fcmseg import pipeline, storage
from fcmseg.api.models import Model, load
from fcmseg.batch import earlier_runs, region_rows, report, requests, sequences, summary, workers
from fcmseg.batch.inputs import Listing, listing
from fcmseg.batch.journal import Journal
from fcmseg.batch.records import OVERVIEWS
from fcmseg.batch.runner import Progress, Run, Segmenting
from fcmseg.batch.shared_classes import SharedClasses
from fcmseg.batch.summary import Batch, Finished
from fcmseg.errors import OptionError
from fcmseg.io.folders import holds_images
from fcmseg.io.opening import is_path
from fcmseg.io.selection import read_mask
from fcmseg.lengths import lengths_in
from fcmseg.options import (
    FitOptions,
    ReuseOptions,
    parse,
    shows,
)
from fcmseg.output_names import MODEL, REGIONS, REPORT, SUMMARY
from fcmseg.subject import Measuring

Place = str | os.PathLike[str]
BY_IMAGE = "a folder"  # stands for the option `mask` in signatures; each input's stamp has its own
_UNSHOWN = "inputs", "out", "refit", "client", "progress", "options", "n_threads"  # in the report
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
    palette: Any = None,
    regions: Any = None,
    split: bool = False,
    fill_holes: bool = False,
    largest: int | None = None,
    fps: float | None = None,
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
    palette : a colour for each class, for the outputs color, overlay and video
    regions, split, fill_holes, largest
        The classes to measure into regions.csv, and how, as for `Segmentation.regions`.
    fps : frames in a second, for the times of a folder's frames; or in place of a video's own
    client : a Dask client, or its scheduler's address
    progress : called with the stage, the steps done, and their total
    **options
    """
    asked = {name: value for name, value in (locals() | options).items() if name not in _UNSHOWN}
    if each + (model is not None) + refit > 1:
        raise OptionError("each, model and refit exclude each other; pass one")
    if model is not None and n_clusters is not None:
        raise OptionError(f"n_clusters={n_clusters!r} does not apply, as the model has its classes")
    checked = parse(options, FitOptions if model is None else ReuseOptions, n_clusters)
    if is_path(checked.mask) and holds_images(Path(checked.mask)):
        checked = replace(checked, mask=BY_IMAGE)
    elif checked.mask is not None:
        mask = read_mask(checked.mask, checked.max_pixels)
        checked = replace(checked, mask=replace(mask, chosen=mask.__array__()))
    # One length changes no mask, so it is left to the tables, and adding it can be quick.
    size = None
    if checked.pixel_size is not None and len(lengths := lengths_in(checked.pixel_size)) == 1:
        size, checked = lengths[0], replace(checked, pixel_size=None)
    shared = None if model is None else _given_model(model).adjusted(checked, options)
    requests.check_fps(fps)
    measuring = Measuring(regions, split, fill_holes, largest, size)
    task = requests.task_for(checked, shared, names, save, binary, palette, measuring)
    each = each or not (shared or pipeline.shares_classes(checked))
    listed = _listed(inputs, out, checked.stack, options.get("mask"))
    with (
        Journal(Path(out).absolute()).opened() as journal,
        workers.started(client, checked.n_threads) as started,
    ):
        fits = not each and shared is None
        # A model that was passed in is an input, even where it lies in the output folder.
        written = [n for n in OVERVIEWS if n != MODEL or not _is_file(model, journal.folder / n)]
        earlier_runs.check_same_inputs(journal, listed)
        tables = [SUMMARY, REGIONS] if task.lists_regions else [SUMMARY]
        for name in (MODEL, *tables, REPORT) if fits else (*tables, REPORT):
            journal.check_free(name)
        earlier_runs.keep_overviews(journal, listed, written)
        earlier_runs.renew_records(journal, listed, checked)
        run = Run(journal, listed.inputs, started, progress or (lambda *_: None))
        notes: list[str] = []
        task = replace(task, scratch=journal.scratch)
        if fits:
            shared, notes = SharedClasses(run, task, listed.folders).find(refit)
        if shared:
            shared = shared.named(task.names) if task.names else shared
            task = replace(task, model=shared, names=None)
        if MODEL in written and (
            shared or (each and not earlier_runs.has_other_results(journal, listed))
        ):
            journal.commit(MODEL, files={MODEL: storage.dumps(shared).encode()} if shared else {})
        stage = Segmenting(run, task)
        entries = stage.entries()
        if pipeline.shares_classes(checked):  # else the names do not go by brightness
            entries = summary.with_misnamed(entries)
        n_skipped = sum(isinstance(entry, Finished) for entry in entries) - stage.n_done
        batch = Batch(
            Path(out),
            shared,
            sequences.timed(entries, fps),
            n_skipped,
            [*notes],
            size,
            listed.passed_over,
        )
        joined, failed = sequences.Joining(run, task).do(batch.entries)
        batch.files.extend(tables + joined)
        if shared and MODEL in written:
            batch.files.append(MODEL)
        batch.entries.extend(failed)
        if task.lists_regions:
            region_rows.write(batch, path := journal.scratch / REGIONS)
            journal.commit(REGIONS, files={REGIONS: path})
        elif journal.files_of(REGIONS):  # it would pass for this run's
            journal.commit(REGIONS)
        journal.commit(SUMMARY, files={SUMMARY: summary.table(batch)})
        batch.notes.extend([*[UNLIKE] * batch.too_unlike, *journal.notes])
        journal.commit(REPORT, files={REPORT: report.page(batch, listed, asked)})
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
