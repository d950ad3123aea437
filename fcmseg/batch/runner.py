"""One run of a batch: hand out the jobs that the journal shows to be unfinished, and keep them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fcmseg import storage
from fcmseg.batch import stamps
from fcmseg.batch.failures import Failure, attempted
from fcmseg.batch.figures import legend_of
from fcmseg.batch.image_task import Done, ImageTask
from fcmseg.batch.inputs import Input
from fcmseg.batch.jobs import ImageJob, Job, Jobs, Unreadable, VideoEnd
from fcmseg.batch.journal import SMALL, Journal
from fcmseg.batch.records import (
    ImageRecord,
    Legend,
    Stamp,
    Stamped,
    VideoRecord,
    frame_keys,
    key_of,
)
from fcmseg.batch.signatures import signature
from fcmseg.batch.summary import Failed, Finished
from fcmseg.batch.workers import Work, Workers
from fcmseg.caching import cached_property
from fcmseg.output_names import kind_in

Outcome = TypeVar("Outcome")
Progress = Callable[[str, int, int], None]  # the stage, the steps done, and their total


@dataclass
class Run:
    journal: Journal
    sources: list[Input]
    workers: Workers
    progress: Progress

    @property
    def alone(self) -> bool:
        return len(self.sources) == 1 and not self.sources[0].is_video

    def outcomes(
        self, stage: str, work: Work[Outcome], jobs: Jobs
    ) -> Iterator[tuple[Job, Outcome | Failure | None]]:
        self.progress(stage, 0, jobs.expected)
        for done, outcome in enumerate(self.workers.in_order(work, jobs, self.alone), 1):
            yield outcome
            self.progress(stage, done, max(done, jobs.expected))


@dataclass
class Segmenting:
    """The stage that writes each image's outputs."""

    run: Run
    task: ImageTask
    n_done: int = 0
    _causes: dict[str, str] = field(default_factory=dict)  # of the failures, by key
    _n_frames: dict[str, int] = field(default_factory=dict)  # taken of each video, in this run

    @cached_property
    def signature(self) -> str:
        task, model = self.task, self.task.model
        wanted = task.wanted
        more = [wanted.palette, wanted.measuring] if wanted.palette or wanted.measuring else []
        # Names do not change a mask, unless classes are picked by them.
        by_names = wanted.binary or wanted.measuring
        text = model and storage.dumps(model if by_names else replace(model, names=None))
        return signature(task.options, text, task.names, wanted.binary, *more)

    def entries(self) -> list[Finished | Failed]:
        """Do what is unfinished, and return how every input stands."""
        task = self.task
        waiting = [source for source in self.run.sources if not self._all_finished(source)]
        jobs = Jobs(waiting, task.options, task.works_by_blocks, self._frame_is_finished)
        work = functools.partial(task.segment, self.signature)
        failed = []
        for job, outcome in self.run.outcomes("Segmenting", work, jobs):
            if failure := self._keep(job, outcome):
                key = job.key if isinstance(job, ImageJob) else key_of(job.source.name)
                self._causes[key] = failure.cause.replace(str(job.source.path), job.source.name)
                failed.append((key, job.source, job.stamp))
        entries = [entry for source in self.run.sources for entry in self._entries_of(source)]
        # If every input fails, and is as it was, an option is mistyped: that must cost no masks.
        any_finished = any(isinstance(entry, Finished) for entry in entries)
        for key, source, stamp in failed:
            record = self.run.journal.get(key_of(source.name), Stamped)
            if any_finished or not (record and stamps.unchanged(source, record.stamp)):
                self._forget(key, source, stamp)
        return entries

    def _keep(self, job: Job, outcome: Done | Failure | None) -> Failure | None:
        if isinstance(job, ImageJob):
            return (
                attempted(self._keep_image, job, outcome) if isinstance(outcome, Done) else outcome
            )
        self._n_frames[job.source.name] = job.n_frames
        return job.failure if isinstance(job, Unreadable) else attempted(self._end_video, job)

    def _keep_image(self, job: ImageJob, done: Done) -> None:
        journal, kept = self.run.journal, {}
        before = journal.get(job.key, ImageRecord)
        same_names = before and before.stated_names == done.record.stated_names
        if same_names and self._is_current(job.key, done.record.stamp):  # other kinds of output
            earlier = journal.files_of(job.key).items()
            kept = {name: mark for name, mark in earlier if journal.holds({name: mark})}
        journal.picture_path(job.key, SMALL).unlink(missing_ok=True)
        journal.commit(job.key, done.record, done.files, kept)
        journal.replace_pictures(job.key, done.pictures)
        self.n_done += 1

    def _end_video(self, job: VideoEnd) -> None:
        self._forget_frames(job.source, job.stamp)
        record = VideoRecord(self.signature, job.stamp, job.n_frames)
        self.run.journal.commit(key_of(job.source.name), record)

    def _forget(self, key: str, source: Input, stamp: Stamp | None) -> None:
        """Remove the outputs of an input that has failed: they would pass for this run's."""
        if source.is_video and key == key_of(source.name):
            self._forget_frames(source, stamp)
        if self.run.journal.get(key, Stamped) or self.run.journal.files_of(key):
            self.run.journal.replace_pictures(key, {})
            self.run.journal.commit(key)

    def _forget_frames(self, video: Input, stamp: Stamp | None) -> None:
        """Those of other content or other options."""
        journal = self.run.journal
        for key in journal.keys_under(frame_keys(video.name)):
            if journal.files_of(key) and not (stamp and self._is_current(key, stamp)):
                journal.replace_pictures(key, {})
                journal.commit(key)

    def _is_current(self, key: str, stamp: Stamp) -> bool:
        """Whether a record is of this content, and of these options and classes."""
        record = self.run.journal.get(key, Stamped)
        return bool(
            record and (record.signature, record.stamp.content) == (self.signature, stamp.content)
        )

    def _is_finished(self, key: str, stamp: Stamp) -> bool:
        journal = self.run.journal
        record = journal.get(key, ImageRecord)
        if not record or not self._is_current(key, stamp):
            return False
        if not self.task.model and not record.classes:
            return False
        if self.task.model and record.stated_names not in (None, self.task.model.names or ()):
            return False
        kinds, own = self.task.kinds_for(record.streamed), self.task.parts_for(key)
        files = {
            name: mark
            for name, mark in journal.files_of(key).items()
            if kind_in(name) in kinds or name in own
        }
        is_whole = len(files) == len(kinds) + len(own) and journal.picture_path(key, SMALL).exists()
        return is_whole and journal.holds(files)

    def _frame_is_finished(self, job: ImageJob) -> bool:
        return job.stamp is not None and self._is_finished(job.key, job.stamp)

    def _all_finished(self, source: Input) -> bool:
        key = key_of(source.name)
        record = self.run.journal.get(key, Stamped)
        if not record or record.signature != self.signature:
            return False
        if not stamps.unchanged(source, record.stamp):
            return False
        frames = self._frames(source) if source.is_video else [None]
        return bool(frames) and all(
            self._is_finished(key_of(source.name, n), record.stamp) for n in frames
        )

    def _frames(self, video: Input) -> list[int | None]:
        record, every = (
            self.run.journal.get(key_of(video.name), VideoRecord),
            self.task.options.every,
        )
        count = self._n_frames.get(video.name, record.frames if record else 0)
        return list(range(0, count * every, every))

    def _entries_of(self, source: Input) -> Iterator[Finished | Failed]:
        frames: list[int | None] = [None]
        if source.is_video:
            frames = self._frames(source) + [None] * (key_of(source.name) in self._causes)
        for frame in frames:
            key = key_of(source.name, frame)
            if key in self._causes:
                yield Failed(source.name, frame, self._causes[key])
                continue
            record = self.run.journal.get(key, ImageRecord)
            legend = self._shared_legend or (record and record.classes)
            assert record and legend
            files = sorted(name for name in self.run.journal.files_of(key) if kind_in(name))
            yield Finished(source.name, frame, record, legend, files)

    @cached_property
    def _shared_legend(self) -> Legend | None:
        return legend_of(self.task.model) if self.task.model else None
