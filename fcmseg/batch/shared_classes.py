"""The classes that a batch's images share: those of an earlier run, or newly fitted ones."""

import contextlib
import os
from dataclasses import dataclass

from fcmseg import pipeline, storage
from fcmseg.api.models import Model
from fcmseg.batch import stamps
from fcmseg.batch.failures import Failure, attempted
from fcmseg.batch.image_task import ImageTask
from fcmseg.batch.inputs import Input
from fcmseg.batch.jobs import Jobs, Unreadable
from fcmseg.batch.records import FIT_KEY, FinishedFit, FitPlan, Stamped, key_of
from fcmseg.batch.runner import Run
from fcmseg.batch.signatures import signature
from fcmseg.errors import FileError
from fcmseg.fit_data import Pool

STAGE = "Finding classes"
NOTED_INPUTS = 32  # by which a run that stopped right after its fit knows its inputs again


@dataclass
class SharedClasses:
    run: Run
    task: ImageTask
    folders: list[str]  # that the inputs were looked for in

    def find(self, refit: bool) -> tuple[Model | None, list[str]]:
        """Return the model and the fit's warnings. There is none if no input could be read."""
        journal, wanted = self.run.journal, signature(self.task.options)
        saved = journal.get(FIT_KEY, FinishedFit)
        if saved and saved.signature == wanted and not refit and self._still_applies(saved):
            with contextlib.suppress(FileError):  # a damaged record
                return storage.loads(saved.model, str(journal.folder), Model), saved.notes
        # Should this run stop, the next must still know of a file that has meanwhile vanished.
        names, earlier = {source.name for source in self.run.sources}, journal.get(FIT_KEY, FitPlan)
        planned = names.union(earlier.planned if earlier and earlier.signature == wanted else ())
        journal.commit(FIT_KEY, FitPlan(wanted, sorted(planned)))
        missed = planned - names
        model, notes = self._fit_alone() if self.run.alone else self._fit_all(missed)
        if model:
            noted = self.run.sources[:: 1 + len(names) // NOTED_INPUTS if self.folders else 1]
            times = {source.name: _size_and_time(source) for source in noted}
            text = storage.dumps(model)
            journal.commit(
                FIT_KEY, FinishedFit(wanted, text, self.folders, times, sorted(missed), notes)
            )
        return model, notes

    def _still_applies(self, saved: FinishedFit) -> bool:
        """The inputs include a known file, and none that the fit missed and that is now whole."""
        sources = self.run.sources
        labelled = self.run.journal.keys_after(FIT_KEY)
        if not any(self._is_known(source, saved, labelled) for source in sources):
            return False
        return not any(self._is_whole(source) for source in sources if source.name in saved.missed)

    def _is_whole(self, source: Input) -> bool:
        jobs = Jobs([source], self.task.options, self.task.works_by_blocks)
        outcomes = self.run.workers.in_order(self.task.check, jobs, alone=True)
        return not any(isinstance(job, Unreadable) or failure for job, failure in outcomes)

    def _is_known(self, source: Input, saved: FinishedFit, labelled: set[str]) -> bool:
        """Whether these classes were fitted on it, or have been given to it."""
        record = self.run.journal.get(key_of(source.name), Stamped)
        if record and key_of(source.name) in labelled and stamps.unchanged(source, record.stamp):
            return True
        times = saved.planned_times
        return source.name in times and _size_and_time(source) == times[source.name]

    def _jobs(self) -> Jobs:
        return Jobs(self.run.sources, self.task.options, self.task.works_by_blocks)

    def _fit_alone(self) -> tuple[Model | None, list[str]]:
        ((_, outcome),) = self.run.outcomes(STAGE, self.task.fit_alone, self._jobs())
        return outcome if isinstance(outcome, tuple) else (None, [])

    def _fit_all(self, missed: set[str]) -> tuple[Model | None, list[str]]:
        """A file that fails is passed over, since the next stage reports it. It is `missed`."""
        task, pool = self.task, Pool(self.task.options, strict=False)
        work = task.small_contribution if self.run.workers.remote else task.contribution
        for job, part in self.run.outcomes(STAGE, work, self._jobs()):
            if isinstance(job, Unreadable):
                part = job.failure
            failure = part if isinstance(part, Failure) else attempted(pool.add, part)
            if failure:
                missed.add(job.source.name)
        return pipeline.fit(pool, task.options, Model) if pool.n_images else (None, [])


def _size_and_time(source: Input) -> tuple[int, int] | None:
    if not os.path.exists(source.path):
        return None
    stat = source.path.stat()
    return stat.st_size, stat.st_mtime_ns
