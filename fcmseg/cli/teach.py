"""fcmseg teach"""

from pathlib import Path
from typing import Annotated

import typer

import fcmseg
from fcmseg.cli import shared
from fcmseg.errors import OptionError
from fcmseg.files.text import printable


def teach(
    images: Annotated[Path, typer.Argument(help="An image, or a folder of them.")],
    marks: Annotated[
        Path, typer.Argument(help="Its marks, or a folder with a.png or a.mask.png for a.jpg.")
    ],
    out: Annotated[Path, typer.Option("-o", "--out", help="The model file to write.")],
    names: shared.Names = None,
    min_size: shared.MinSize = None,
    random_state: shared.Seed = None,
    n_threads: shared.Threads = None,
    max_pixels: shared.MaxPixels = None,
) -> None:
    """Learn classes from masks or painted strokes, for segment --model."""
    options = shared.options_in(locals())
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
    model = fcmseg.teach(images, marks, shared.listed(names), **options)
    model.save(out)
    for i, (size, color) in enumerate(zip(model.class_sizes, model.palette(), strict=False)):
        name = printable(model.names[i]) if model.names else ""
        print(f"{i:>3}  #{bytes(color).hex()}  {size:>12,.0f} pixels marked  {name}".rstrip())
    print(f"Saved {printable(out)}")
