"""fcmseg score"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fcmseg
from fcmseg.cli import flags
from fcmseg.errors import OptionError
from fcmseg.io.text import printable

if TYPE_CHECKING:
    from fcmseg.measure.scores import Score

WORST = 5
MATCHING_GAINS = 0.2  # of the accuracy, from which it is advised


def score(
    out: Annotated[Path, typer.Argument(help="A batch's output folder, or one mask.")],
    truth: Annotated[
        Path, typer.Argument(help="Its truth, or a folder with a.png or a.truth.png for a.jpg.")
    ],
    match: Annotated[
        bool, typer.Option("--match", help="Pair the classes with the truth's, one to one.")
    ] = False,
    match_each: Annotated[
        bool, typer.Option("--match-each", help="The same in each image alone, as after --each.")
    ] = False,
    unmarked: flags.Unmarked = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Compare masks with the truth, class by class, and name the worst images."""
    options = flags.options_in({"unmarked": unmarked})
    if missing := [path for path in (out, truth) if not path.exists()]:
        raise OptionError(f"{missing[0]} does not exist")
    found = fcmseg.score(out, truth, match="each" if match_each else match, **options)
    print(json.dumps(_outcome(found)) if as_json else _table(found))
    from fcmseg.measure import scores

    best = scores.matched(found.confusion, scores.best_matching(found.confusion))
    if best.trace() / best.sum() > found.accuracy + MATCHING_GAINS:
        flags.say("Warning: the truth seems to number its classes otherwise; try --match")


def _rows(found: "Score") -> list[dict[str, Any]]:
    columns = {
        name: getattr(found, name).tolist() for name in ("iou", "dice", "recall", "area_error")
    }
    return [
        {"class": i, "name": found.names and found.names[i]}
        | {name: own[i] if math.isfinite(own[i]) else None for name, own in columns.items()}
        for i, overlap in enumerate(found.iou)
        if not math.isnan(overlap)
    ]


def _outcome(found: "Score") -> dict[str, Any]:
    return {
        "accuracy": found.accuracy,
        "kappa": found.kappa,
        "classes": _rows(found),
        "matching": None if found.matching is None else found.matching.tolist(),
        "worst": [{"file": name, "iou": overlap} for name, overlap in found.worst],
    }


def _table(found: "Score") -> str:
    lines = ["class  overlap   Dice    recall  area error"]
    for row in _rows(found):
        recall = "" if row["recall"] is None else f"{row['recall']:.3f}"
        error = "not true" if row["area_error"] is None else f"{row['area_error']:+.1%}"
        name = printable(row["name"] or "")
        if found.matching is not None:
            name = f"found as class {found.matching.tolist().index(row['class'])}"
        overlaps = f"{row['iou']:7.3f}  {row['dice']:.3f}"
        lines.append(f"{row['class']:>5}  {overlaps}  {recall:>8}  {error:>10}  {name}".rstrip())
    images = f"{len(found.images)} images" if len(found.images) > 1 else "1 image"
    lines.append(f"{found.accuracy:.1%} of the pixels are right, in {images}.")
    if len(found.images) > 1:
        lines.append("The lowest mean overlaps:")
        lines += [f"  {overlap:.3f}  {printable(name)}" for name, overlap in found.worst[:WORST]]
    return "\n".join(lines)
