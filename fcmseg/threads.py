"""Share work between threads that live for one call, so that `fork` and callers' threads are safe.

A public call says `with threads.using(n_threads)`, and everything below it shares work through
`each` and `over`. Outside such a block, and within a shared job, they run on the calling thread.
"""

import collections
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

SPAN = 1 << 18  # samples in a job; long enough to hide Python, short enough for Ctrl-C


class _Current(threading.local):
    block: "using | None" = None


_current = _Current()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class using:
    """Within this block, work is shared between `n_threads`, or by default all cores."""

    def __init__(self, n_threads: int | None) -> None:
        self.size = n_threads or usable_cores()
        self.pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> None:
        self.outer, _current.block = _current.block, self

    def __exit__(self, *error: object) -> None:
        _current.block = self.outer
        if self.pool:
            self.pool.shutdown()


def count() -> int:
    return _current.block.size if _current.block else 1


def each(job: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Return the outcome of `job` for each item, in order."""
    block, helpers = _current.block, min(count(), len(items)) - 1
    if block is None or helpers < 1:
        return [job(item) for item in items]
    outcomes: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work() -> None:
        try:
            for index in waiting:
                outcomes[index] = job(items[index])
        finally:
            collections.deque(waiting, 0)  # after an error or Ctrl-C, the others stop too

    block.pool = block.pool or ThreadPoolExecutor(block.size - 1)
    futures = [block.pool.submit(work) for _ in range(helpers)]
    with using(1):
        work()
    for future in futures:
        if not future.cancel():
            future.result()
    return outcomes


def spans(n: int, longest: int = SPAN) -> list[tuple[int, int]]:
    """Cut range(n) evenly. The cuts depend on n alone, so sums do not depend on the threads."""
    parts = max(1, round(n / longest))
    return [(n * part // parts, n * (part + 1) // parts) for part in range(parts)]


def over(n: int, job: Callable[[int, int], Outcome], longest: int = SPAN) -> list[Outcome]:
    """Run `job(start, stop)` over range(n)."""
    return [job(0, n)] if n <= longest else each(lambda span: job(*span), spans(n, longest))


def submitted(
    submit: Callable[[Item], Any], items: Iterable[Item], ahead: int
) -> Iterator[tuple[Item, Any]]:
    """Yield each item with its future, if `submit` gives one, keeping `ahead` more under way."""
    waiting: collections.deque[tuple[Item, Any]] = collections.deque()
    try:
        for item in items:
            waiting.append((item, submit(item)))
            if len(waiting) > ahead:
                yield waiting.popleft()
        while waiting:
            yield waiting.popleft()
    finally:
        for _, future in waiting:
            if future is not None:
                future.cancel()
