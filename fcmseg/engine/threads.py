"""Threads that live for one call, so that `fork` and callers' own threads are safe."""

import collections
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CHUNK = 1 << 18  # samples; long enough to hide Python, short enough for Ctrl-C


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(n: int, longest: int = CHUNK) -> list[tuple[int, int]]:
    """Cut range(n) evenly. The cuts depend on n alone, so sums do not depend on the threads."""
    count = max(1, round(n / longest))
    return [(n * part // count, n * (part + 1) // count) for part in range(count)]


class Crew:
    """Shares a list of jobs between the calling thread and its helpers."""

    def __init__(self, n_threads: int | None = 1) -> None:
        self.size = n_threads or usable_cores()
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def map(self, job: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        helpers = min(self.size, len(items)) - 1
        if helpers < 1:
            return [job(item) for item in items]
        outcomes: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def work() -> None:
            try:
                for index in waiting:
                    outcomes[index] = job(items[index])
            finally:
                collections.deque(waiting, 0)  # after an error or Ctrl-C, the others stop too

        self._pool = self._pool or ThreadPoolExecutor(self.size - 1)
        futures = [self._pool.submit(work) for _ in range(helpers)]
        work()
        for future in futures:
            if not future.cancel():
                future.result()
        return outcomes

    def over(
        self, n: int, job: Callable[[int, int], Outcome], longest: int = CHUNK
    ) -> list[Outcome]:
        """Run `job(start, stop)` over range(n)."""
        return self.map(lambda span: job(*span), spans(n, longest))
