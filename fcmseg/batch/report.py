"""The page by which a run is judged. Its data are JSON, which report.js shows as text alone."""

import base64
import hashlib
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from fcmseg.batch.inputs import Listing
from fcmseg.batch.journal import digest_of
from fcmseg.batch.report_pictures import is_for_browsers
from fcmseg.batch.signatures import is_left_out
from fcmseg.batch.summary import EXPOSURE, MISFIT, Batch, Finished, shares_of
from fcmseg.io.text import printable
from fcmseg.output_names import PICTURES
from fcmseg.palettes import distinct_palette, hex_of


def page(batch: Batch, listing: Listing, asked: Mapping[str, Any]) -> bytes:
    """`asked` are the arguments of the call."""
    html, style, script = (
        Path(__file__).with_name(f"report.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"printable": printable, "link": _link}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    places = {source.name: source.place for source in listing.inputs}
    images = [_image(entry, places[entry.file], batch.model is None) for entry in batch.finished]
    return (
        environment.from_string(html)
        .render(
            batch=batch,
            data={
                "folder": PICTURES,
                "classes": _classes(batch),
                "shared": batch.shares_classes,
                "images": images,
            },
            inputs=listing.folders or [source.place for source in listing.inputs],
            options={
                name: _shown(value)
                for name, value in sorted(asked.items())
                if _is_given(name, value)
            },
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        .encode(errors="backslashreplace")
    )


def _link(name: str) -> str:
    return "./" + quote(os.fsencode(name.replace(os.sep, "/")))


def _is_given(name: str, value: Any) -> bool:
    return value is not None and value is not False and not is_left_out(name, value)


def _shown(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    is_large = hasattr(value, "shape") and math.prod(value.shape) > 60
    if is_large or not isinstance(
        value, (str, int, float, list, tuple, range, np.ndarray, np.generic)
    ):
        return f"given in Python ({type(value).__name__})"
    return ", ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)


def _classes(batch: Batch) -> list[dict[str, Any]]:
    legend = max(
        (entry.legend for entry in batch.finished), key=lambda own: len(own.colors), default=None
    )
    if legend is None:
        return []
    return [
        {
            "name": printable(legend.names[i] if legend.names else f"class {i}"),
            "line": hex_of(distinct_palette()[i]),
            "color": legend.colors[i] if batch.model and center else None,
            "center": " ".join(f"{value:.4g}" for value in center[:8])
            if batch.model and center
            else "",
        }
        for i, center in enumerate(legend.centers)
    ]


def _image(entry: Finished, place: str, has_own_classes: bool) -> dict[str, Any]:
    """Keys that would be empty are left out, since there may be very many images."""
    record, stem = entry.record, entry.file
    times = [entry.time_at(i) for i in range(len(record.areas))]
    found = {
        "title": printable(entry.title),
        "id": digest_of(entry.key),
        "version": entry.version,
        "size": record.size,
        "shares": [[float(f"{share:.4g}") for share in shares_of(own)] for own in record.areas],
        "counts": record.counts,
        "times": times[0] is not None and times,
        "colors": has_own_classes and entry.legend.colors,
        "input": _link(place),
        "viewable": entry.frame is None and is_for_browsers(entry.file),
        "stem": entry.files and _link(stem),
        "files": [quote(name.removeprefix(stem)) for name in entry.files],
        "trouble": entry.is_misfit and round(_trouble(entry), 3),
        "cause": printable(_cause(entry)),
        "notes": list(map(printable, record.notes)),
    }
    return {key: value for key, value in found.items() if value}


def _trouble(entry: Finished) -> float:
    """How far it is from the others, where 1 is just enough to be flagged."""
    misfit, exposure = (
        math.log(min(max(x, 1e-9), 1e9)) for x in (entry.record.misfit, entry.record.exposure)
    )
    return max(
        misfit / math.log(MISFIT), abs(exposure) / math.log(EXPOSURE), len(entry.misnamed), 1
    )


def _cause(entry: Finished) -> str:
    record, causes = entry.record, []
    if entry.exposure_side:
        how = (
            f"{1 - record.exposure:.0%} darker"
            if entry.exposure_side < 0
            else f"{record.exposure - 1:.0%} brighter"
        )
        causes.append(f"It is {how} than the images that the classes come from.")
    if record.misfit > MISFIT:
        guess = "" if causes else ": something new may be in view"
        causes.append(
            f"It lies {record.misfit:.1f} times as far from the classes as is usual{guess}."
        )
    if entry.misnamed and entry.legend.names:
        names = ", ".join(entry.legend.names[i] for i in entry.misnamed)
        causes.append(
            f"It is unlike the other images in {names}, so the summary gives that no name."
        )
    return " ".join(causes)
