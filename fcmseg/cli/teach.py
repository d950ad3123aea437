"""fcmseg teach"""

import math
from pathlib import Path
from typing import Annotated

import typer

import fcmseg
from fcmseg.cli import flags
from fcmseg.errors import OptionError
from fcmseg.io.text import printable


def teach(
    images: Annotated[Path, typer.Argument(help="An image, or a folder of them.")],
    marks: Annotated[
        Path, typer.Argument(help="Its marks, or a folder with a.png or a.mask.png for a.jpg.")
    ],
    out: Annotated[Path, typer.Option("-o", "--out", help="The model file to write.")],
    names: flags.Names = None,
    unmarked: flags.Unmarked = None,
    channel_axis: flags.ChannelAxis = None,
    channels: flags.Channels = None,
    stack: flags.Stack = None,
    min_size: flags.MinSize = None,
    random_state: flags.Seed = None,
    n_threads: flags.Threads = None,
    max_pixels: flags.MaxPixels = None,
) -> None:
    """Learn classes from masks or painted strokes, for segment --model."""
    options = flags.options_in(locals())
    from fcmseg.palettes import hex_of

    for path in (images, marks, out.parent):
        if not path.exists():
            raise OptionError(f"{path} does not exist")
    if out.exists():
        try:
            fcmseg.load(out)
        except OSError:
            raise OptionError(
                f"{out} exists and is not a model, so it is left alone; choose another name"
            ) from None
    model = fcmseg.teach(images, marks, flags.listed(names), **options)
    model.save(out)
    rows = zip(model.record.sizes, model.palette(), model.record.held_out, strict=False)  # type: ignore[arg-type]
    for i, (size, color, overlap) in enumerate(rows):
        if not size:  # a number that the marks do not use
            continue
        name = printable(model.names[i]) if model.names else ""
        score = "none held out" if math.isnan(overlap) else f"held out {overlap:.2f}"
        print(f"{i:>3}  {hex_of(color)}  {size:>12,.0f} pixels marked  {score}  {name}".rstrip())
    if model.uses_place:
        print("It relies on a pixel's place in the frame, so give it whole, upright frames.")
    print(f"Saved {printable(out)}")
