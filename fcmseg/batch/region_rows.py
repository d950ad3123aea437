"""Join the images' rows of regions into regions.csv."""

import csv
from pathlib import Path

from fcmseg.batch import parts
from fcmseg.batch.summary import Batch
from fcmseg.io.text import for_a_cell


def write(batch: Batch, path: Path) -> None:
    """As summary.csv, but a row at a time. The images may differ in their columns."""
    files = [batch.out / parts.name_of(entry.key, parts.ROWS) for entry in batch.finished]
    columns = dict.fromkeys(["file", "frame", "time"])
    for file in files:
        columns |= dict.fromkeys(next(parts.rows_in(file)))
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as out:
        writer = csv.DictWriter(out, list(columns))
        writer.writeheader()
        for entry, file in zip(batch.finished, files, strict=True):
            header = next(rows := parts.rows_in(file))
            for cells in rows:
                row = dict(zip(header, cells, strict=True))
                time = entry.time_at(int(row.get("frame", 0)))
                row["name"] = row["name"] if entry.name_of(int(row["class"])) else ""
                writer.writerow(
                    {"file": for_a_cell(entry.file), "frame": entry.frame, "time": time} | row
                )
