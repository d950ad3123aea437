"""The page that shows at a glance whether a batch worked."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fcmseg.batch.journal import preview_name
from fcmseg.batch.records import key_of
from fcmseg.batch.summary import MISFIT, Batch, Finished, shares_of
from fcmseg.io.text import printable

SECTION = 120  # cards; a closed section costs the browser next to nothing
CHART_POINTS = 1000
CHART_WIDTH, CHART_HEIGHT = 900, 200


def page(batch: Batch) -> bytes:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["printable"] = printable
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    done = batch.finished
    return template.render(
        batch=batch,
        failures=batch.failures,
        misfits=sorted((e for e in done if e.is_misfit), key=lambda e: -e.record.misfit),
        others=[entry for entry in done if not entry.is_misfit],
        chart=_chart(done) if batch.model and done else None,
        preview=lambda entry: preview_name(key_of(entry.file, entry.frame)),
        section=SECTION,
        limit=MISFIT,
    ).encode(errors="backslashreplace")


def _chart(entries: list[Finished]) -> dict[str, Any] | None:
    shares = np.array([shares_of(areas) for entry in entries for areas in entry.record.areas])
    if len(shares) < 2:
        return None
    top = min(1.0, np.ceil(shares.max() * 10) / 10) or 1.0
    lines = []
    for column in shares.T:
        # Each stretch keeps its highest and lowest, so that a single odd frame still shows.
        parts = np.array_split(np.arange(len(column)), min(len(column), CHART_POINTS // 2))
        shown = sorted(
            {int(part[pick(column[part])]) for part in parts for pick in (np.argmin, np.argmax)}
        )
        xs, ys = (
            np.array(shown) * CHART_WIDTH / (len(column) - 1),
            (1 - column[shown] / top) * CHART_HEIGHT,
        )
        lines.append(" ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True)))
    return {
        "lines": lines,
        "top": top,
        "first": entries[0],
        "last": entries[-1],
        "means": shares.mean(axis=0).tolist(),
        "width": CHART_WIDTH,
        "height": CHART_HEIGHT,
    }
