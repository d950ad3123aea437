"""fcmseg cluster"""

import itertools
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

import fcmseg
from fcmseg.cli import flags
from fcmseg.cli.flags import flag, say
from fcmseg.engine.methods import METHODS
from fcmseg.errors import OptionError
from fcmseg.io.text import printable

if TYPE_CHECKING:
    from fcmseg.io.tables.columns import Measurements
    from fcmseg.io.tables.table import Table

MOST_LEVELS = 40
MOST_NAMES = 60
ROWS_AT_ONCE = 1 << 14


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
    normalize: flags.Normalize = None,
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
    no_totals: Annotated[
        bool, typer.Option("--no-totals", help="Take no row for a total or a statistic.")
    ] = False,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Give no class to rows with an empty cell.")
    ] = False,
) -> None:
    """Cluster a table's rows, and write them back with class and memberships."""
    options = flags.options_in(locals())
    from fcmseg.io.tables import delimited, saving
    from fcmseg.io.tables import table as tables
    from fcmseg.io.tables.columns import measurements

    if not path.exists():
        raise OptionError(f"{path} does not exist")
    if out and out.exists() and out.samefile(path):
        raise OptionError(f"{out} is the input; choose another name")
    if decimal not in (None, ".", ","):
        raise OptionError(f"decimal must be . or , and not {decimal!r}")
    table = tables.read(path, sheet, encoding, header, not no_totals)
    if out:
        saving.check_free(out, table)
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
    used = data.values if whole.all() else data.values[whole]
    if method == "relation":
        names = list(itertools.compress(_row_names(table, data), whole))
        groups = _by_relation(used, names, similarity, level, options)
        titles, results = ["group"], ([group] for group in groups.tolist())
    else:
        result = fcmseg.cluster(used, **options)
        for i, (center, share) in enumerate(zip(result.centers, result.shares, strict=True)):
            say(f"{i:>3}  {share:6.1%}  centre {', '.join(f'{x:.5g}' for x in center[:12])}")
        titles = ["class", *(f"membership_{i}" for i in range(len(result.centers)))]
        results = _classes_of(used, result.model)
    rows = _rows(table, data, whole, titles, results, typed=bool(out and saving.is_workbook(out)))
    separator = (table.lines.separator or ",").replace(" ", "\t")
    if out:
        saving.write(out, rows, separator, data.decimal)
    elif method != "relation":
        if sys.stdout.isatty():
            rows = ([printable(c) if isinstance(c, str) else c for c in row] for row in rows)
        delimited.write(sys.stdout, rows, separator, data.decimal, "\n")


def _classes_of(rows: Any, model: "fcmseg.Model") -> Generator[list[Any], None, None]:
    """Each row's class and memberships, a few rows at a time, as all may not fit in memory."""
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = model.predict(rows[start : start + ROWS_AT_ONCE])
        for label, u in zip(part.labels.tolist(), part.memberships.round(6).tolist(), strict=True):
            yield [label, *u]


def _tell_reading(table: "Table", data: "Measurements", n_used: int) -> None:
    for note in table.lines.notes:
        say(note)
    used = ", ".join(table.header[i] for i in data.columns[:MOST_NAMES])
    others = ", ".join(
        title or "(unnamed)" for i, title in enumerate(table.header) if i not in data.columns
    )
    say(
        f"Clustering {n_used} of {table.n_rows} rows on {used}"
        + (f"; not on {others}." if others else ".")
    )


def _row_names(table: "Table", data: "Measurements") -> list[str]:
    column = next((i for i in range(len(table.header)) if i not in data.columns), None)
    return [
        str(i if column is None else cells[column]).removesuffix(".0")
        for i, (_, cells) in enumerate(table.rows(), 1)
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
    table: "Table", data: "Measurements", whole: Any, added: list[str],
    results: Iterator[list[Any]], typed: bool,
) -> Iterator[list[Any]]:  # fmt: skip
    """With `typed`, the measurements are numbers, and not the text that they were read from."""
    titles = list(table.header)
    for title in added:
        numbered = (f"{title}_{n}" for n in itertools.count(2))
        titles.append(next(t for t in itertools.chain([title], numbered) if t not in titles))
    yield titles
    for index, ((_, cells), used) in enumerate(zip(table.rows(), whole, strict=True)):
        row = cells + (next(results) if used else [""] * len(added))
        if typed and used:
            for column, value in zip(data.columns, data.values[index].tolist(), strict=True):
                row[column] = value
        yield row
