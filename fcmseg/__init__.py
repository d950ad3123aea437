"""Fuzzy-clustering image segmentation, on Numba."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, because Numba is slow to import.
__getattr__, __dir__, _lazy_names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _lazy_names if name not in ("estimator", "plots")]  # those need extras
