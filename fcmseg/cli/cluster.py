"""fcmseg cluster"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

import fcmseg
from fcmseg.cli import flags
from fcmseg.cli.flags import flag, say
from fcmseg.engine.methods import METHODS
from fcmseg.engine.settings import NORMALIZATIONS
from fcmseg.errors import OptionError
from fcmseg.io.text import printable

if TYPE_CHECKING:
    from fcmseg.io.tables.columns import Measurements
    from fcmseg.io.tables.sheets import Table

MOST_LEVELS = 40
MOST_NAMES = 60


def cluster(
    path: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV or xlsx.")],
    n_clusters: flags.Count = None,
    out: Annotated[
        Path | None,
        typer.Option("-o", "--out", help="Write to this .csv or .xlsx, and not to the terminal."),
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            help="The columns to cluster on, by name or from 1: a,b,c. By default, all "
            "measurements."
        ),
    ] = None,
    normalize: Annotated[str | None, flag("normalize", f"{', '.join(NORMALIZATIONS)}.")] = None,
    weights: Annotated[
        str | None, typer.Option(help="The column that holds the rows' weights.")
    ] = None,
    method: Annotated[str | None, flag("method", f"{', '.join(METHODS)}, or relation.")] = None,
    similarity: Annotated[
        str,
        typer.Option(
            help="For relation: max-min, cosine, correlation, euclidean, manhattan, chebyshev; or "
            "given, if the table is a similarity matrix."
        ),
    ] = "max-min",
    level: Annotated[
        float | None, typer.Option(help="For relation: the λ to cut at. By default, the best.")
    ] = None,
    m: flags.M = None,
    eta: flags.Eta = None,
    init: flags.Init = None,
    n_init: flags.NInit = None,
    max_iter: flags.MaxIter = None,
    tol: flags.Tol = None,
    defuzzify: flags.Defuzzify = None,
    random_state: flags.Seed = None,
    n_threads: flags.Threads = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The text's encoding, such as cp1250.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    header: Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header", help="Whether a first row of numbers names the columns."
        ),
    ] = None,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Give no class to rows with an empty cell.")
    ] = False,
) -> None:
    """Cluster a table's rows, and write them back with class and memberships."""
    options = flags.options_in(locals())
    from fcmseg.io.tables import sheets
    from fcmseg.io.tables.columns import measurements

    if not path.exists():
        raise OptionError(f"{path} does not exist")
    if out and out.exists() and out.samefile(path):
        raise OptionError(f"{out} is the input; choose another name")
    if decimal not in (None, ".", ","):
        raise OptionError(f"decimal must be . or , and not {decimal!r}")
    table = sheets.read(path, sheet, encoding, header)
    weighing = measurements(table, [weights], decimal, skip_missing) if weights else None
    data = measurements(
        table, flags.listed(columns), decimal, skip_missing, weighing.columns if weighing else ()
    )
    whole: Any = ~np.isnan(data.values).any(axis=1)
    if weighing:
        whole &= ~np.isnan(weighing.values[:, 0])
    _tell_reading(table, data, int(whole.sum()))
    if weighing:
        options["sample_weight"] = weighing.values[whole, 0]
    if method == "relation":
        names = list(itertools.compress(_row_names(table, data), whole))
        added = {"group": _by_relation(data.values[whole], names, similarity, level, options)}
    else:
        result = fcmseg.cluster(data.values[whole], **options)
        for i, (center, share) in enumerate(zip(result.centers, result.shares, strict=True)):
            say(f"{i:>3}  {share:6.1%}  centre {', '.join(f'{x:.5g}' for x in center[:12])}")
        added = {"class": result.labels} | {
            f"membership_{i}": u.round(6) for i, u in enumerate(result.memberships.T)
        }
    typed = bool(out and out.suffix.lower() == ".xlsx")
    rows, separator = (
        _rows(table, data, whole, added, typed),
        (table.separator or ",").replace(" ", "\t"),
    )
    if out:
        sheets.write(out, rows, separator, data.decimal)
    elif method != "relation":
        text = sheets.as_csv(rows, separator, data.decimal).replace("\r\n", "\n")
        if sys.stdout.isatty():
            text = "\n".join(
                "\t".join(map(printable, line.split("\t"))) for line in text.split("\n")
            )
        sys.stdout.buffer.write(text.encode())


def _tell_reading(table: "Table", data: "Measurements", n_used: int) -> None:
    for note in table.notes:
        say(note)
    used = ", ".join(table.header[i] for i in data.columns[:MOST_NAMES])
    others = ", ".join(
        title or "(unnamed)" for i, title in enumerate(table.header) if i not in data.columns
    )
    say(
        f"Clustering {n_used} of {len(table.lines)} rows on {used}"
        + (f"; not on {others}." if others else ".")
    )


def _row_names(table: "Table", data: "Measurements") -> list[str]:
    column = next((i for i in range(len(table.header)) if i not in data.columns), None)
    return [
        str(i if column is None else cells[column]).removesuffix(".0")
        for i, (_, cells) in enumerate(table.lines, 1)
    ]


def _by_relation(
    rows: Any, names: list[str], kind: str, level: float | None, options: dict[str, Any]
) -> Any:
    """Print the groups at each λ, and return those at the chosen one."""
    from fcmseg import relation

    if unused := set(options) - {"method", "normalize", "n_clusters"}:
        raise OptionError(f"{unused.pop()} does not apply to --method relation")
    rows = relation.normalize(rows, options.get("normalize"))
    tree = relation.Tree(rows if kind == "given" else relation.similarity(rows, kind))
    count = None if options.get("n_clusters") == "auto" else options.get("n_clusters")
    groups = tree.cut(tree.best_level(rows) if level is None and count is None else level, count)
    for value, n_groups in zip(tree.levels, tree.counts, strict=True):
        chosen = n_groups == groups.max() + 1
        if n_groups > MOST_LEVELS and not chosen:
            continue
        cut = tree.cut(n_groups=n_groups)
        members = [np.flatnonzero(cut == group) for group in range(n_groups)]
        if len(names) <= MOST_NAMES:
            text = " ".join("{" + ", ".join(names[i] for i in group) + "}" for group in members)
        else:
            text = "sizes " + " ".join(str(len(group)) for group in members[:MOST_NAMES])
        print(
            f"{'*' if chosen else ' '} λ = {value:.{tree.digits}f}  {n_groups:>3}  "
            f"{printable(text)}"
        )
    if tree.counts[-1] > MOST_LEVELS:
        say(f"Levels with over {MOST_LEVELS} groups are not shown; -c N or --level cuts at any.")
    return groups


def _rows(
    table: "Table", data: "Measurements", whole: Any, added: dict[str, Any], typed: bool
) -> Iterator[list[Any]]:
    titles = list(table.header)
    for title in added:
        titles.append(
            next(
                t
                for t in (title, *(f"{title}_{n}" for n in range(2, len(titles) + 3)))
                if t not in titles
            )
        )
    yield titles
    results = zip(*(column.tolist() for column in added.values()), strict=True)
    for (_, cells), values, used in zip(table.lines, data.values.tolist(), whole, strict=True):
        row = list(cells)
        for column, value in zip(data.columns, values, strict=True) if typed and used else ():
            row[column] = value
        yield row + (list(next(results)) if used else [""] * len(added))
