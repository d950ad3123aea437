"""Run tasks in order, a few ahead, on this machine's threads or on a Dask cluster."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from fcmseg import threads
from fcmseg.batch.failures import Failure, attempted
from fcmseg.batch.jobs import ImageJob, Job
from fcmseg.errors import OptionError, SetupError
from fcmseg.io.stored_image import Runner, Task, on_threads

Outcome = TypeVar("Outcome")
Work = Callable[[ImageJob, Runner], Outcome]


@dataclass(frozen=True)
class Workers:
    """This machine's threads."""

    submit: Callable[..., Any]
    count: int

    remote = False
    jobs_in_a_task = 1

    def in_order(
        self, work: Work[Outcome], jobs: Iterable[Job], alone: bool
    ) -> Iterator[tuple[Job, Outcome | Failure | None]]:
        """Yield each job with its outcome, which is None unless it is an image.

        A streamed image, and on this machine a batch's only one, is shared among the workers.
        """

        def is_handed_out(job: Job) -> bool:
            return isinstance(job, ImageJob) and not job.streamed and (self.remote or not alone)

        def start(group: list[Any]) -> Any:
            return self.submit(_attempt_each, work, group) if is_handed_out(group[0]) else None

        groups = (
            group
            for handed_out, stretch in itertools.groupby(jobs, is_handed_out)
            for group in _grouped(stretch, self.jobs_in_a_task if handed_out else 1)
        )
        for group, future in threads.submitted(start, groups, 2 * self.count):
            if future is not None:
                yield from zip(group, self.outcomes_of(future, len(group)), strict=True)
            elif isinstance(job := group[0], ImageJob):
                yield job, attempted(work, job, self.run_blocks)
            else:
                yield job, None

    def run_blocks(self, tasks: Iterable[Task]) -> Iterator[Any]:
        return on_threads(tasks)

    def outcomes_of(self, future: Any, count: int) -> list[Any]:
        return future.result()


class _Cluster(Workers):
    remote = True
    jobs_in_a_task = 4  # the scheduler spends some milliseconds on each task

    def run_blocks(self, tasks: Iterable[Task]) -> Iterator[Any]:
        for _, future in threads.submitted(self.submit, tasks, 2 * self.count):
            yield _result(future)

    def outcomes_of(self, future: Any, count: int) -> list[Any]:
        try:
            return _result(future)
        except MemoryError as error:
            return [Failure.of(error)] * count


def _result(future: Any) -> Any:
    from dask.distributed import KilledWorker

    try:
        return future.result()
    except KilledWorker:
        raise MemoryError("each worker died that took it, with the files next to it") from None
    except CancelledError as error:
        raise SetupError(f"Dask dropped the work ({error!r}); run again to resume") from error


def _grouped(jobs: Iterator[Job], size: int) -> Iterator[list[Job]]:
    while group := list(itertools.islice(jobs, size)):
        yield group


def _attempt_each(work: Work[Outcome], group: list[ImageJob]) -> list[Outcome | Failure]:
    return [attempted(work, job, on_threads) for job in group]


@contextlib.contextmanager
def started(client: Any, n_threads: int | None) -> Iterator[Workers]:
    """Within this block, the calling thread shares its own work between `n_threads` too."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(threads.using(n_threads))
        if client is None:
            pool = stack.enter_context(ThreadPoolExecutor(threads.count()))
            yield Workers(pool.submit, threads.count())
            return
        if isinstance(client, str):
            client = stack.enter_context(_connected(client))
        count = max(2, sum(client.nthreads().values()))
        yield _Cluster(functools.partial(client.submit, pure=False), count)


def _connected(address: str) -> Any:
    from dask.distributed import Client

    try:
        return Client(address, timeout=15)
    except ValueError as error:
        raise OptionError(f"{address!r} is not the address of a Dask scheduler: {error}") from None
