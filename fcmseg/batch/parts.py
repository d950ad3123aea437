"""What each image leaves in the hidden folder, for the outputs that are made of many images.

They are files of its record like any other, so they survive a stop, and need no memory.
"""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np

from fcmseg.batch.journal import OWN_FOLDER, digest_of
from fcmseg.io.text import for_a_cell
from fcmseg.kernels.views import Array
from fcmseg.measure.region_table import Regions

ROWS, LABELS = "csv", "npy.zst"


def name_of(key: str, kind: str) -> str:
    return f"{OWN_FOLDER}/parts/{digest_of(key)}.{kind}"


def rows_of(regions: Regions) -> bytes:
    columns = {name: _cells(column) for name, column in regions.columns().items()}
    columns["unit"] = [for_a_cell(regions.unit)] * regions.count
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    return text.getvalue().encode(errors="backslashreplace")


def _cells(column: Array) -> list[object]:
    if column.dtype.kind == "f":
        return [format(value + 0.0, ".0f" if value > 1e6 else ".7g") for value in column.tolist()]
    return (
        list(map(for_a_cell, column))
        if column.dtype == object
        else list(column.astype(int).tolist())
    )


def rows_in(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.reader(file)


def packed(labels: Array) -> bytes:
    np.save(file := io.BytesIO(), labels)
    return bytes(imagecodecs.zstd_encode(file.getvalue(), level=1))


def labels_in(path: Path) -> Array:
    return np.asarray(np.load(io.BytesIO(imagecodecs.zstd_decode(path.read_bytes()))))
