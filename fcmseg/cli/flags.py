"""The flags that several commands take. An unset flag leaves the option's one default in force."""

import csv
import glob
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fcmseg.engine.settings import DEFUZZIFIERS, NORMALIZATIONS, STARTS
from fcmseg.errors import OptionError
from fcmseg.io.text import natural_key, printable
from fcmseg.options import Options

_NUMBERS_OR_WORDS = (
    *("n_clusters", "n_init", "smooth", "superpixels", "flatten", "channel_axis", "unmarked"),
)


def flag(name: str, text: str, *names: str, metavar: str | None = None) -> Any:
    default = getattr(Options, name)
    return typer.Option(
        *names, help=text + (f" [default: {default}]" if default else ""), metavar=metavar
    )


Count = Annotated[
    str | None, flag("n_clusters", "Number of classes, or auto.", "-c", "--n-clusters", metavar="N")
]
M = Annotated[
    float | None,
    flag("m", "Fuzziness, above 1. By default 2, lowered if centres collapse.", "-m", "--m"),
]
Eta = Annotated[str | None, flag("eta", "For pcm: fixed or update.")]
Init = Annotated[str | None, flag("init", f"{', '.join(STARTS)}, or centres as '0,0,0;255,128,0'.")]
NInit = Annotated[str | None, flag("n_init", "Number of starts.", metavar="N")]
MaxIter = Annotated[int | None, flag("max_iter", "Most iterations.")]
Tol = Annotated[
    float | None, flag("tol", "Shift that counts as none, relative to the data's spread.")
]
Defuzzify = Annotated[str | None, flag("defuzzify", f"{', '.join(DEFUZZIFIERS)}.")]
Seed = Annotated[
    int | None,
    flag("random_state", "Seed of the starts. By default 0.", "--random-state", "--seed"),
]
Threads = Annotated[
    int | None, flag("n_threads", "Threads. By default, all cores.", "--n-threads", "-j")
]
MinSize = Annotated[
    int | None, flag("min_size", "Regions below this many pixels join their neighbours.")
]
MaxPixels = Annotated[int | None, flag("max_pixels", "Refuse larger images.")]
ChannelAxis = Annotated[str | None, flag("channel_axis", "Where a file has its bands; or none.")]
Channels = Annotated[str | None, flag("channels", "The bands to use, from 0: 3,2,1.")]
Stack = Annotated[
    bool | None,
    flag("stack", "The files, or each folder's, are the bands of one image.", "--stack"),
]
Normalize = Annotated[str | None, flag("normalize", f"{', '.join(NORMALIZATIONS)}.")]
Unmarked = Annotated[
    str | None, flag("unmarked", "The number or colour where nothing is marked; or none.")
]
Names = Annotated[str | None, typer.Option(help="The classes' names, in their order: a,b,c.")]


def options_in(flags: dict[str, Any]) -> dict[str, Any]:
    """Pick the flags that are options and were set, as the Python calls take them."""
    given = {
        name: value for name, value in flags.items() if hasattr(Options, name) and value is not None
    }
    for name in _NUMBERS_OR_WORDS:
        if name in given:
            given[name] = number_or_word(given[name])
    for name in {"roi", "channels"} & set(given):
        given[name] = tuple(map(number_or_word, given[name].split(",")))
    if any(character.isdigit() for character in given.get("init", "")):
        given["init"] = [
            list(map(number_or_word, row.split(","))) for row in given["init"].split(";")
        ]
    return given


def number_or_word(text: str) -> Any:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def listed(text: str | None) -> list[str] | None:
    """Split at commas; a name that holds one goes in double quotes."""
    try:
        return (
            None
            if text is None
            else [part.strip() for part in next(csv.reader([text], skipinitialspace=True))]
        )
    except csv.Error as error:
        raise OptionError(f"cannot split {text!r} at its commas: {error}") from None


def expanded(paths: list[Path]) -> list[Path]:
    """Windows' shells pass wildcards on as they are. A file that has such a name is that file."""
    found = []
    for path in paths:
        folder = next(part for part in (path, *path.parents) if part.exists())
        pattern = str(path.relative_to(folder))
        matches = [] if folder == path else glob.glob(pattern, root_dir=folder, recursive=True)
        found += [folder / match for match in sorted(matches, key=natural_key)] or [path]
    return found


def say(text: object) -> None:
    """Tell the user something, apart from the output that a script reads."""
    print(printable(text), file=sys.stderr)
