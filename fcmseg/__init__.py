"""Fuzzy-clustering image segmentation, on Numba."""

import lazy_loader

from fcmseg.forking import no_fork as _no_fork

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, because Numba is slow to import.
_load, __dir__, _lazy_names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _lazy_names if name not in ("estimator", "plots")]  # those need extras


def __getattr__(name: str) -> object:
    if name not in _lazy_names:  # as for `from fcmseg import pipeline`, which must take no lock
        raise AttributeError(f"module 'fcmseg' has no attribute {name!r}")
    with _no_fork:
        globals()[name] = found = _load(name)
    return found
