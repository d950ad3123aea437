"""How a batch names its files, and how they are known again."""

import os
import re
from pathlib import Path

from fcmseg.io.formats import SUFFIXES, WRITTEN_SUFFIXES
from fcmseg.outputs import OUTPUTS

MODEL, SUMMARY, REGIONS, REPORT = "model.json", "summary.csv", "regions.csv", "report.html"
PICTURES = "report.files"  # the folder of the report's
SEQUENCE = "sequence"  # the name of a folder's frames together


_WRITTEN = *WRITTEN_SUFFIXES, ".geojson", ".mp4"
_ENDING = rf"\.(?P<kind>{'|'.join(OUTPUTS)})({'|'.join(map(re.escape, _WRITTEN))})$"
# As b.jpg in b.jpg.labels.png, and clip.mp4.000012 in clip.mp4.000012.color.png
_INPUT_NAME = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})(\.\d{{6,}})?$", re.IGNORECASE)


def is_output(path: Path) -> bool:
    """Whether it is named as a batch names its outputs: after an image, or a file beside it."""
    if not (found := re.search(_ENDING, path.name)) or not (stem := path.name[: found.start()]):
        return is_pictures(path)
    if stem == SEQUENCE and not OUTPUTS[found["kind"]].make:
        return True
    return bool(_INPUT_NAME.search(stem)) or os.path.isfile(path.with_name(stem))


def kind_in(name: str) -> str | None:
    """The kind of a file that a batch wrote."""
    return found["kind"] if (found := re.search(_ENDING, name)) else None


def is_pictures(path: Path) -> bool:
    return path.name == PICTURES
