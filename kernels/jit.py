"""The compiler's flags, and a disk cache that cannot give a stale or broken kernel."""

import contextlib
import functools
import hashlib
import logging
import os
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Step = Callable[..., Any]
Function = TypeVar("Function", bound=Step)

# Without "nnan" and "ninf": NaN marks pixels that are left out.
FLAGS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
# A call that stays a call is bound to whichever copy was loaded first, and the copies round
# differently: a kernel from the cache would give other bits than a fresh one.
INLINED: Any = {**FLAGS, "forceinline": True}

_lock = threading.RLock()
# A child must not inherit the lock from a thread that is compiling.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def step(function: Function) -> Function:
    """Mark a function that kernels call. It cannot allocate, so its slices count no references."""
    return register_jitable(_nrt=False, **INLINED)(function)


def allocating_step(function: Function) -> Function:
    """Mark a function that kernels call and that makes arrays."""
    return register_jitable(_nrt=True, **INLINED)(function)


def jit(function: Function) -> Function:
    """Make a kernel that Python calls. Each mix of dtypes compiles on its first use."""
    variants: dict[tuple[Any, ...], Step] = {}

    @functools.wraps(function)
    def kernel(*arguments: Any) -> Any:
        key = tuple([a.dtype for a in arguments if isinstance(a, np.ndarray)])
        if key not in variants:
            with _lock:
                if key not in variants:
                    variants[key] = _load(function, tuple(map(numba.typeof, arguments)))
        return variants[key](*arguments)

    return cast(Function, kernel)


def compile_fresh(function: Step, signature: tuple[Any, ...]) -> Any:
    """Compile without the disk cache, which also keeps the assembly open to inspection."""
    compiled = numba.njit(nogil=True, **FLAGS)(function)
    compiled.compile(signature)
    return compiled


def _load(function: Any, signature: tuple[Any, ...]) -> Any:
    # Numba's cache misses edits to callees in other files, and processes that add different
    # signatures to one index can swap their files. A name for each variant cures both.
    steps = [cell.cell_contents.__name__ for cell in function.__closure__ or ()]
    identity = repr((_fingerprint(), steps, [str(kind) for kind in signature]))
    named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    named.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    try:
        return _load_cached(named, signature)
    except (OSError, RuntimeError):  # no folder that we may write to
        _say_why_we_wait()
        return compile_fresh(named, signature)


def _load_cached(function: Step, signature: tuple[Any, ...]) -> Any:
    compiled = numba.njit(nogil=True, cache=True, **FLAGS)(function)
    folder, pattern = Path(compiled.stats.cache_path), f"*.{function.__qualname__}-*.nb[ic]"
    seal = folder / f"{function.__qualname__}.crc"

    def checksum() -> bytes:
        files = sorted(folder.glob(pattern))
        return b"%d" % zlib.crc32(b"".join(path.read_bytes() for path in files))

    # Damaged machine code would crash the process, so it is checked before it is loaded.
    if not seal.exists() or seal.read_bytes() != checksum():
        _say_why_we_wait()
        for path in folder.glob(pattern):
            path.unlink(missing_ok=True)
    compiled.compile(signature)
    if compiled.stats.cache_misses or not seal.exists():
        with contextlib.suppress(OSError):
            seal.write_bytes(checksum())
    return compiled


@functools.cache
def _fingerprint() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    machine = llvmlite.binding.get_host_cpu_name() + numba.__version__ + np.__version__
    return hashlib.sha256(sources + machine.encode()).hexdigest()


@functools.cache
def _say_why_we_wait() -> None:
    logging.getLogger("fcmseg").warning(
        "fcmseg is compiling its kernels for this machine. "
        "That takes some seconds; later runs reuse them."
    )
