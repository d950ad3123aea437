"""Run jobs in order, a few ahead, on this machine's threads or on a Dask cluster."""

import collections
import contextlib
import functools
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

    def in_order(
        self, work: Callable[[Job], Outcome], jobs: Iterable[Job], here: Callable[[Job], bool]
    ) -> Iterator[tuple[Job, Outcome | Exception]]:
        """Yield each job with its outcome or its error. Jobs for `here` run on this thread."""
        waiting: collections.deque[tuple[Job, Any]] = collections.deque()

        def finished() -> tuple[Job, Outcome | Exception]:
            job, future = waiting.popleft()
            try:
                return job, _guarded(work, job) if future is None else future.result()
            except Exception as error:  # from the cluster, since the work's own are returned
                if type(error).__name__ == "KilledWorker":
                    return job, MemoryError("each worker that took it died; it may be too large")
                raise ConnectionError(
                    f"Dask dropped the work ({error!r}); run again to resume"
                ) from error

        try:
            for job in jobs:
                waiting.append((job, None if here(job) else self.submit(_guarded, work, job)))
                if len(waiting) > 2 * self.count:
                    yield finished()
            while waiting:
                yield finished()
        finally:
            for _, future in waiting:
                if future is not None:
                    future.cancel()


def _guarded(work: Callable[[Job], Outcome], job: Job) -> Outcome | Exception:
    """One bad file never stops the run. Its error comes back in a plain form that travels."""
    try:
        return work(job)
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            return OSError(error.errno, error.strerror, error.filename)
        return (MemoryError if isinstance(error, MemoryError) else ValueError)(cause_of(error))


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
        yield Workers(
            functools.partial(client.submit, pure=False), max(4, 2 * threads), remote=True
        )
