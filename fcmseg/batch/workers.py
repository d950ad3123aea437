"""Run jobs in order, a few ahead, on this machine's threads or on a Dask cluster."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from fcmseg.engine.threads import usable_cores
from fcmseg.files.text import cause_of

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Any]
    count: int
    remote: bool

    @property
    def group(self) -> int:
        """Jobs in a task. The scheduler spends some milliseconds on each task."""
        return 4 if self.remote else 1

    def in_order(
        self, work: Callable[[Job], Outcome], jobs: Iterable[Job], here: Callable[[Job], bool]
    ) -> Iterator[tuple[Job, Outcome | Exception]]:
        """Yield each job with its outcome or its error. Jobs for `here` run on this thread."""
        waiting: collections.deque[tuple[list[Job], Any]] = collections.deque()
        try:
            for local, stretch in itertools.groupby(jobs, here):
                while group := list(itertools.islice(stretch, 1 if local else self.group)):
                    waiting.append((group, None if local else self.submit(_guarded, work, group)))
                    if len(waiting) > 2 * self.count:
                        yield from _collected(work, *waiting.popleft())
            while waiting:
                yield from _collected(work, *waiting.popleft())
        finally:
            for _, future in waiting:
                if future is not None:
                    future.cancel()


def _collected(
    work: Callable[[Job], Outcome], group: list[Job], future: Any
) -> Iterator[tuple[Job, Outcome | Exception]]:
    try:
        outcomes = _guarded(work, group) if future is None else future.result()
    except Exception as error:  # from the cluster, since the work's own are returned
        if type(error).__name__ != "KilledWorker":
            raise ConnectionError(
                f"Dask dropped the work ({error!r}); run again to resume"
            ) from error
        outcomes = [MemoryError("each worker died that took it, with the files next to it")] * len(
            group
        )
    return zip(group, outcomes, strict=True)


def _guarded(work: Callable[[Job], Outcome], group: list[Job]) -> list[Outcome | Exception]:
    """One bad file never stops the run. Its error comes back in a plain form that travels."""
    outcomes: list[Outcome | Exception] = []
    for job in group:
        try:
            outcomes.append(work(job))
        except Exception as error:
            if isinstance(error, OSError) and error.errno:
                outcomes.append(OSError(error.errno, error.strerror, error.filename))
            else:
                outcomes.append(
                    (MemoryError if isinstance(error, MemoryError) else ValueError)(cause_of(error))
                )
    return outcomes


@contextlib.contextmanager
def hired(client: Any, n_threads: int | None) -> Iterator[Workers]:
    if client is None:
        count = n_threads or usable_cores()
        with ThreadPoolExecutor(count) as pool:
            yield Workers(pool.submit, count, remote=False)
        return
    with contextlib.ExitStack() as stack:
        if isinstance(client, str):
            from dask.distributed import Client

            client = stack.enter_context(Client(client, timeout=15))
        stack.enter_context(client.as_current())
        threads = sum(client.nthreads().values())
        yield Workers(functools.partial(client.submit, pure=False), max(2, threads), remote=True)
