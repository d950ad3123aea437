"""Compile on first use, through a disk cache that cannot give stale or broken code."""

import contextlib
import functools
import gc
import hashlib
import inspect
import logging
import os
import signal
import threading
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from fcmseg.errors import SetupError
from fcmseg.forking import no_fork
from fcmseg.kernels.views import View, ViewType

Function = TypeVar("Function", bound=Callable[..., Any])

# Without "nnan" and "ninf": NaN marks pixels that are left out.
FLAGS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "no_rewrites": True,  # they serve array expressions, which kernels do not have
}
# A call that stays a call is bound to whichever copy was loaded first, and the copies round
# differently: a kernel from the cache would give other bits than a fresh one.
INLINED: Any = {**FLAGS, "forceinline": True}

_KERNEL: Any = {**FLAGS, "nogil": True, "no_cfunc_wrapper": True}
_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


def inline(function: Function) -> Function:
    """Mark a small function that kernels and steps call. It is compiled into each of them."""
    return register_jitable(**INLINED)(function)


def kernel(function: Function) -> Function:
    """Make a function that Python calls with numbers and contiguous arrays, without the GIL.

    The arguments' annotations say which is which. Each mix of dtypes compiles on its first use.
    """
    annotations = [p.annotation for p in inspect.signature(function).parameters.values()]
    arrays = [i for i, annotation in enumerate(annotations) if annotation not in _NUMBERS]
    variants: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        key = tuple([((a := arguments[i]).dtype, a.ndim, a.flags.c_contiguous) for i in arrays])
        if key not in variants:
            signature = tuple(map(_numba_type, annotations, arguments))
            variants[key] = _compiled(_as_kernel, function, signature)
        return variants[key](*arguments)

    return cast(Function, call)


def _numba_type(annotation: Any, argument: Any) -> Any:
    if annotation in _NUMBERS:
        return _NUMBERS[annotation]
    if not argument.flags.c_contiguous:
        raise TypeError(f"a kernel needs contiguous arrays, not strides of {argument.strides}")
    dtype = numba.from_dtype(argument.dtype)
    return ViewType(dtype, argument.ndim) if annotation == View else annotation.numba_type(dtype)


def c_function(function: Callable[..., None], argument_type: Any) -> Any:
    """Compile a function of one argument, which other compiled code calls by its `address`."""
    return _compiled(_as_c_function, function, (argument_type,))


def _as_kernel(function: Any, signature: tuple[Any, ...], cache: bool) -> Any:
    dispatcher = numba.njit(cache=cache, **_KERNEL)(function)
    # The entry point itself, since the dispatcher would take the arrays for Numba's own.
    entry_point = dispatcher.compile(signature)
    _loaded.append(dispatcher)
    return entry_point


def _as_c_function(function: Any, signature: tuple[Any, ...], cache: bool) -> Any:
    return numba.cfunc(types.void(*signature), cache=cache, **FLAGS)(function)


_loaded: list[Any] = []  # an entry point's code lasts only as long as its dispatcher


@functools.cache
def _compile_once(build: Any, function: Any, signature: tuple[Any, ...]) -> Any:
    # Numba's cache misses edits to callees in other files, and processes that add different
    # signatures to one index can swap their files. A name for each variant cures both.
    identity = repr((_fingerprint(), function.__module__, [str(kind) for kind in signature]))
    named = FunctionType(function.__code__, function.__globals__)
    named.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    try:
        with _checked_cache(named.__qualname__):
            return build(named, signature, cache=True)
    except (OSError, RuntimeError):  # no folder that we may write to
        _say_why_we_wait()
        return build(named, signature, cache=False)


def _compiled(build: Any, function: Any, signature: tuple[Any, ...]) -> Any:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise SetupError(
            "fcmseg's kernels run only when compiled, so unset NUMBA_DISABLE_JIT; "
            "fcmseg.reference has the same methods in plain NumPy"
        )
    with no_fork, _interrupts_delayed(), _collector_paused():
        return _compile_once(build, function, signature)


@contextlib.contextmanager
def _interrupts_delayed() -> Iterator[None]:
    """Hold Ctrl-C back until one function is compiled: inside LLVM's callbacks it would be lost."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    received: list[Any] = []
    signal.signal(signal.SIGINT, lambda *details: received.append(details))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(*received[0])


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes so many objects that collecting among them is a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _checked_cache(name: str) -> Iterator[None]:
    """Damaged machine code would crash the process, so it is checked before it is loaded."""
    folder = _cache_folder()
    seal = folder / f"{name}.crc"

    def files() -> list[Path]:
        return sorted(folder / file for file in os.listdir(folder) if f".{name}-" in file)

    def checksum() -> bytes:
        return b"%d" % zlib.crc32(b"".join(path.read_bytes() for path in files()))

    if not seal.exists() or seal.read_bytes() != checksum():
        _say_why_we_wait()
        for path in files():
            path.unlink(missing_ok=True)
    yield
    # Even after a good seal, Numba compiles again if the source file's time has changed.
    with contextlib.suppress(OSError):
        if (found := checksum()) != (seal.read_bytes() if seal.exists() else None):
            seal.write_bytes(found)


@functools.cache
def _cache_folder() -> Path:
    return Path(str(numba.njit(cache=True)(inline).stats.cache_path))


@functools.cache
def _fingerprint() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    machine = llvmlite.binding.get_host_cpu_name() + numba.__version__ + np.__version__
    return hashlib.sha256(sources + machine.encode()).hexdigest()


@functools.cache
def _say_why_we_wait() -> None:
    logging.getLogger("fcmseg").warning(
        "fcmseg is compiling its kernels for this machine. "
        "That takes a few seconds; later runs reuse them."
    )
