"""Fuzzy-clustering image segmentation, on Numba."""

import importlib
from typing import TYPE_CHECKING, Any

from fcmseg.errors import ClusteringWarning, FileError, OptionError

if TYPE_CHECKING:
    from fcmseg import estimator as estimator
    from fcmseg import plots as plots
    from fcmseg import reference, relation
    from fcmseg.api.clustering import cluster
    from fcmseg.api.fitting import fit, frames
    from fcmseg.api.model import Model
    from fcmseg.api.results import Clustering, Segmentation
    from fcmseg.api.segmenting import read_labels, segment
    from fcmseg.api.storage import load
    from fcmseg.api.teaching import teach
    from fcmseg.batch.folder import Batch, segment_folder

__version__ = "0.1.0"
__all__ = [
    "Batch", "Clustering", "ClusteringWarning", "FileError", "Model", "OptionError", "Segmentation",
    "cluster", "fit", "frames", "load", "read_labels", "reference", "relation", "segment",
    "segment_folder", "teach",
]  # fmt: skip

# Names load on first use, because Numba is slow to import.
_MODULES = ("estimator", "plots", "reference", "relation")
_HOMES = {
    "api.clustering": ("cluster",),
    "api.fitting": ("fit", "frames"),
    "api.model": ("Model",),
    "api.results": ("Clustering", "Segmentation"),
    "api.segmenting": ("read_labels", "segment"),
    "api.storage": ("load",),
    "api.teaching": ("teach",),
    "batch.folder": ("Batch", "segment_folder"),
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"fcmseg.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(
                name, getattr(importlib.import_module(f"fcmseg.{home}"), name)
            )
    raise AttributeError(f"module 'fcmseg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_MODULES, "__version__"})
