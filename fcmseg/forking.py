"""Keep `fork` from copying a process whose other threads are compiling or importing.

The child would inherit the compiler's lock, or a module's, with no thread to release it.
"""

# These two have hooks for `fork`. Imported while ours waits, they would run only their later half.
import concurrent.futures.thread  # noqa: F401
import functools
import importlib
import logging  # noqa: F401
import os
import sys
import threading
from types import ModuleType
from typing import Any

no_fork = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release
    )

_imported: dict[str, Any] = {}


def imported(name: str) -> Any:
    """A module, or with "module:name" something in it, which is imported on first use."""
    if name not in _imported:
        module, _, attribute = name.partition(":")
        with no_fork:
            found = importlib.import_module(module)
            _imported[name] = getattr(found, attribute) if attribute else found
    return _imported[name]


def free_properties_after_fork(library: ModuleType) -> None:
    """In Python 3.11 a cached property has one lock for all instances, which a child inherits."""

    def free() -> None:
        for owner in vars(library).values():
            for attribute in vars(owner).values() if isinstance(owner, type) else ():
                if isinstance(attribute, functools.cached_property):
                    vars(attribute)["lock"] = threading.RLock()

    if sys.version_info < (3, 12) and hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=free)
