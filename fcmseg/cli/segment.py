"""fcmseg segment"""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fcmseg
from fcmseg.cli import flags
from fcmseg.cli.flags import flag, say
from fcmseg.engine.methods import METHODS
from fcmseg.io.text import in_words, printable
from fcmseg.options import COLOR_SPACES, THINGS
from fcmseg.output_names import REGIONS
from fcmseg.outputs import OUTPUTS

if TYPE_CHECKING:
    from fcmseg.batch.summary import Batch

MOST_LISTED = 10
USUAL_OUTPUTS = ",".join(name for name, kind in OUTPUTS.items() if kind.usual)
Switch = typer.Option


def segment(
    inputs: Annotated[
        list[Path], typer.Argument(help="Images, scans, maps, videos, Zarr arrays or folders.")
    ],
    out: Annotated[Path, typer.Option("-o", "--out", help="The folder to write to.")],
    n_clusters: flags.Count = None,
    find: Annotated[
        str | None, flag("find", f"Find one thing, with no settings: {', '.join(THINGS)}.")
    ] = None,
    each: Annotated[bool, Switch("--each", help="Give each image classes of its own.")] = False,
    model: Annotated[Path | None, typer.Option(help="Use the classes of a saved model.")] = None,
    refit: Annotated[bool, Switch("--refit", help="Fit the shared classes again.")] = False,
    names: flags.Names = None,
    save: Annotated[
        str | None,
        typer.Option(help=f"Of {', '.join(OUTPUTS)}; or none. [default: {USUAL_OUTPUTS}]"),
    ] = None,
    binary: Annotated[
        str | None,
        typer.Option(
            help="Also write a black and white mask of: brightest, darkest, class numbers or "
            "names, or #rrggbb."
        ),
    ] = None,
    palette: Annotated[
        str | None, typer.Option(help="A colour for each class, for color, overlay and video.")
    ] = None,
    regions: Annotated[
        str | None,
        typer.Option(
            help="Measure the regions of these classes, or all, into regions.csv.",
            metavar="CLASSES",
        ),
    ] = None,
    split: Annotated[bool, Switch("--split", help="Part regions that touch.")] = False,
    fill_holes: Annotated[bool, Switch("--fill-holes", help="Fill the regions' holes.")] = False,
    largest: Annotated[
        int | None, typer.Option(help="Keep the N largest regions of each class.", metavar="N")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="Frames in a second, to give each its time.")
    ] = None,
    color_space: Annotated[str | None, flag("color_space", f"{', '.join(COLOR_SPACES)}.")] = None,
    smooth: Annotated[
        str | None,
        flag("smooth", "For noise: the reach of the neighbours' vote in pixels, or auto."),
    ] = None,
    superpixels: Annotated[
        str | None,
        flag("superpixels", "For photos: cluster about N superpixels, or auto.", metavar="N"),
    ] = None,
    flatten: Annotated[
        str | None,
        flag("flatten", "For uneven light: the finest shading to remove in pixels, or auto."),
    ] = None,
    min_size: flags.MinSize = None,
    mask: Annotated[
        Path | None,
        flag("mask", "An image that is white at the pixels to use; or a folder with one for each."),
    ] = None,
    roi: Annotated[str | None, flag("roi", "The box to use: top,left,bottom,right.")] = None,
    every: Annotated[int | None, flag("every", "Take every Nth frame of a video.")] = None,
    pixel_size: Annotated[
        str | None,
        flag("pixel_size", "A pixel's side, such as 0.5mm; or each axis's: 2,0.5,0.5mm."),
    ] = None,
    method: Annotated[str | None, flag("method", f"{', '.join(METHODS)}.")] = None,
    m: flags.M = None,
    eta: flags.Eta = None,
    init: flags.Init = None,
    n_init: flags.NInit = None,
    max_iter: flags.MaxIter = None,
    tol: flags.Tol = None,
    defuzzify: flags.Defuzzify = None,
    random_state: flags.Seed = None,
    n_threads: flags.Threads = None,
    max_pixels: flags.MaxPixels = None,
    channel_axis: flags.ChannelAxis = None,
    channels: flags.Channels = None,
    stack: flags.Stack = None,
    normalize: flags.Normalize = None,
    scheduler: Annotated[
        str | None, typer.Option(help="Run on the Dask scheduler at this address.")
    ] = None,
    as_json: Annotated[bool, Switch("--json", help="Print the outcome as JSON.")] = False,
) -> None:
    """Segment images into masks, a table and a report. A rerun resumes."""
    options = flags.options_in(
        locals() | {"superpixels": "true" if superpixels == "auto" else superpixels}
    )
    with _progress_bar() as progress:
        batch = fcmseg.segment_folder(
            flags.expanded(inputs), out, each=each, model=model, refit=refit, save=save,
            names=flags.listed(names), binary=_classes(binary, flags.listed(names) or []),
            palette=flags.listed(palette), regions=_classes(regions, flags.listed(names) or []),
            split=split, fill_holes=fill_holes, largest=largest, fps=fps,
            client=scheduler, progress=progress, **options,
        )  # fmt: skip
    _tell_troubles(batch)
    print(json.dumps(_outcome(batch)) if as_json else _overview(batch))
    raise typer.Exit(1 if batch.failures else 0)


def _classes(text: str | None, names: list[str]) -> Any:
    parts = [
        int(part) if part.isdecimal() and part not in names else part
        for part in flags.listed(text) or ()
    ]
    return parts[0] if len(parts) == 1 else parts or None


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns: tuple[Any, ...] = (
        *progress.Progress.get_default_columns(),
        "left",
        progress.MofNCompleteColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        tasks: dict[str, progress.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bar.add_task(stage)
            bar.update(tasks[stage], completed=done, total=total)

        yield update


def _tell_troubles(batch: "Batch") -> None:
    failures = [
        cause if name in cause else f"{name}: {cause}" for name, cause in batch.failures.items()
    ]
    remarks = [
        note if entry.file in note else f"{entry.title}: {note}"
        for entry in batch.finished
        for note in entry.record.notes
    ]
    for prefix, lines in (("fcmseg:", failures), ("Warning:", batch.notes + remarks)):
        for line in lines[:MOST_LISTED]:
            say(f"{prefix} {line}")
        if len(lines) > MOST_LISTED:
            say(f"{prefix} and {len(lines) - MOST_LISTED} more, in the report")
    if misfits := batch.misfits:
        trouble = "the classes suit {} of the images badly (misfit)"
        if not batch.model:
            trouble = "in {} of the images, a class is unlike that of its name in the others"
        say(f"Warning: {trouble.format(len(misfits))}, as {misfits[0]}; see the report")
    if batch.passed_over:
        say(f"Passed over {in_words(batch.passed_over)}.")


def _overview(batch: "Batch") -> str:
    lines = []
    done = batch.finished
    if done and batch.shares_classes:
        legend, every = done[0].legend, [entry.shares for entry in done if any(entry.shares)]
        for i, shares in enumerate(zip(*every, strict=True)):
            name = printable(legend.names[i]) if legend.names else ""
            color = legend.colors[i] if legend.centers[i] else "(spare)"
            lines.append(f"{i:>3}  {color}  {sum(shares) / len(shares):6.1%}  {name}".rstrip())
    if counts := [sum(filter(None, own)) for entry in done for own in entry.record.counts or ()]:
        lines.append(f"{sum(counts):,} regions in {printable(batch.out / REGIONS)}")
    skipped = f" ({batch.n_skipped} by an earlier run)" if batch.n_skipped else ""
    lines.append(
        f"{batch.n_images} segmented{skipped}, {len(batch.failures)} failed. See "
        f"{printable(batch.out / 'report.html')}"
    )
    return "\n".join(lines)


def _outcome(batch: "Batch") -> dict[str, Any]:
    return {
        "out": str(batch.out),
        "segmented": batch.n_images,
        "skipped": batch.n_skipped,
        "failures": batch.failures,
        "misfits": batch.misfits,
        "too_unlike": batch.too_unlike,
        "notes": batch.notes,
        "passed_over": batch.passed_over,
        "rows": list(batch.rows()),
    }
