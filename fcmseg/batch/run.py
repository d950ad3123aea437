"""One run of a batch: find the shared classes, then do what the records show to be unfinished."""

import errno
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from fcmseg.api import storage
from fcmseg.api.building import Notes
from fcmseg.api.model import Model
from fcmseg.api.pool import Pool
from fcmseg.batch import inputs, report
from fcmseg.batch.inputs import Input
from fcmseg.batch.jobs import Done, Job, Recipe, classes_of, key_of
from fcmseg.batch.records import Output, Record
from fcmseg.batch.summary import Entry
from fcmseg.batch.workers import Workers
from fcmseg.engine.options import Options
from fcmseg.engine.threads import Crew
from fcmseg.files import video, writing
from fcmseg.files.text import cause_of

Progress = Callable[[str, int, int], None]  # the stage, the steps done, and their total

PROBES = 24
_FATAL = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def signature(options: Options, *more: Any) -> str:
    """Changes with whatever a result depends on. Defaults are left out, so new options keep it."""
    chosen = {
        option.name: value
        for option in fields(options)
        if option.name not in ("n_threads", "max_pixels")
        and (
            isinstance(value := getattr(options, option.name), np.ndarray)
            or value != option.default
        )
    }

    def hashed(array: Any) -> Any:
        return np.shape(array), hashlib.sha256(np.asarray(array).tobytes()).hexdigest()

    return hashlib.sha256(
        json.dumps([chosen, *more], sort_keys=True, default=hashed).encode()
    ).hexdigest()[:20]


@dataclass
class Run:
    output: Output
    sources: list[Input]
    workers: Workers
    options: Options
    progress: Progress
    notes: list[str] = field(default_factory=list)
    n_skipped: int = 0
    _lengths: dict[str, int] = field(default_factory=dict)

    @property
    def alone(self) -> bool:
        return len(self.sources) == 1 and not self.sources[0].is_video

    def saved_model(self, folders: list[str], refit: bool) -> Model | None:
        """The classes of an earlier run, if they still apply. If not, note what is to be fitted."""
        wanted, saved = signature(self.options), self.output.get("fit") or {}
        names = {source.name for source in self.sources}
        if saved.get("signature") != wanted:
            saved = {}
        if saved.get("model") and not refit:
            same = (folders and folders == saved["folders"]) or any(
                inputs.unchanged(
                    source.path, (self.output.get(key_of(source.name, None)) or {}).get("stamp")
                )
                or (
                    source.name in saved["planned_times"]
                    and _times(source) == saved["planned_times"][source.name]
                )
                for source in self.sources
            )
            returned = any(s.name in saved["missed"] and _readable(s) for s in self.sources)
            if same and not returned:
                self.notes += saved["notes"]
                return storage.loads(saved["model"], str(self.output.folder))
        # Should this run stop, the next must still know of a file that has meanwhile vanished.
        unfinished = [] if saved.get("model") else saved.get("planned", [])
        self.output.commit(
            "fit", {"signature": wanted, "planned": sorted({*unfinished, *names})}, {}
        )
        return None

    def fit(self, recipe: Recipe, folders: list[str]) -> Model | None:
        """Return the shared classes, or None if no input could be read."""
        stage, jobs = "Finding classes", self._jobs(self.sources)
        model, notes, missed = None, Notes(), set()
        if self.alone:
            for _, outcome in self._outcomes(stage, recipe.fit_alone, jobs):
                model, notes = (None, notes) if isinstance(outcome, Exception) else outcome
        else:
            pool = Pool(self.options, strict=False)
            for job, digests in self._outcomes(stage, recipe.digest, jobs):
                try:
                    for digest in _unless_failed(digests):
                        pool.add(digest, Crew())
                except ValueError:  # the next stage reports it
                    continue
                except (OSError, MemoryError):  # the content is not at fault, so it may return
                    missed.add(job.source.name)
            with Crew(self.options.n_threads) as crew:
                model = pool.fit(crew, notes) if pool.n_images else None
        if model:
            self._keep_model(model, folders, notes, missed)
        return model

    def _keep_model(
        self, model: Model, folders: list[str], notes: list[str], missed: set[str]
    ) -> None:
        plan = self.output.get("fit") or {}
        missed = missed | (set(plan["planned"]) - {source.name for source in self.sources})
        times = {} if folders else {source.name: _times(source) for source in self.sources}
        record = {
            "folders": folders,
            "planned_times": times,
            "missed": sorted(missed),
            "notes": notes,
        }
        self.output.commit(
            "fit", {"signature": plan["signature"], "model": storage.dumps(model), **record}, {}
        )
        self.notes += notes

    def segment(self, recipe: Recipe) -> list[Entry]:
        wanted, errors = self._wanted(recipe), {}
        waiting = [
            source for source in self.sources if not self._all_finished(source, recipe, wanted)
        ]
        jobs = self._jobs(waiting, lambda job: self._finished(job.key, job.stamp, recipe, wanted))
        n_done = 0
        for job, done in self._outcomes("Segmenting", recipe.segment, jobs):
            try:
                self._keep(job, _unless_failed(done), wanted)
                n_done += done is not None
            except (OSError, ValueError, MemoryError) as error:
                if isinstance(error, OSError) and error.errno in _FATAL:
                    raise
                errors[job.key] = cause_of(error).replace(str(job.source.path), job.source.name)
        shared = recipe.model and classes_of(recipe.model)
        entries = [
            entry for source in self.sources for entry in self._entries(source, errors, shared)
        ]
        self.n_skipped = sum(entry.error is None for entry in entries) - n_done
        return entries

    def _wanted(self, recipe: Recipe) -> str:
        # Names do not change a mask, unless `binary` picks by them.
        model = recipe.model and storage.dumps(
            recipe.model if recipe.binary else replace(recipe.model, names=None)
        )
        return signature(self.options, model, recipe.names, recipe.binary)

    def _keep(self, job: Job, done: Done | None, wanted: str) -> None:
        if done is None:
            for key in self.output.keys_under(key_of(job.source.name, 0).removesuffix("0")):
                old = self.output.get(key) or {}
                if old["files"] and (old["signature"], old["stamp"]["content"]) != (
                    wanted,
                    (job.stamp or {})["content"],
                ):
                    self.output.commit(
                        key, {"signature": None}, {}
                    )  # a frame that is no longer taken
            self.output.commit(
                job.key, {"signature": wanted, "stamp": job.stamp, "frames": job.ended}, {}
            )
            return
        record, before, kept = {"signature": wanted, **done.record}, self.output.get(job.key), {}
        if (
            before
            and before["signature"] == wanted
            and before["stamp"]["content"] == record["stamp"]["content"]
        ):
            kept = {
                name: mark
                for name, mark in before["files"].items()
                if self.output.holds({name: mark})
            }
        writing.write_bytes(
            self.output.previews / report.preview_name(job.key), done.preview, self.output.scratch
        )
        self.output.commit(job.key, record, done.files, kept)

    def _finished(self, key: str, stamp: Any, recipe: Recipe, wanted: str) -> bool:
        record = self.output.get(key)
        if (
            not record
            or record["signature"] != wanted
            or record["stamp"]["content"] != stamp["content"]
        ):
            return False
        kinds = recipe.kinds_for(record["streamed"])
        files = {
            name: mark for name, mark in record["files"].items() if name.split(".")[-2] in kinds
        }
        shown = (self.output.previews / report.preview_name(key)).exists()
        return shown and len(files) == len(kinds) and self.output.holds(files)

    def _all_finished(self, source: Input, recipe: Recipe, wanted: str) -> bool:
        record = self.output.get(key_of(source.name, None))
        if (
            not record
            or record["signature"] != wanted
            or not inputs.unchanged(source.path, record["stamp"])
        ):
            return False
        frames = self._frames(record["frames"]) if source.is_video else [None]
        return all(
            self._finished(key_of(source.name, frame), record["stamp"], recipe, wanted)
            for frame in frames
        )

    def _frames(self, count: int) -> list[Any]:
        return list(range(0, count * self.options.every, self.options.every))

    def _entries(self, source: Input, errors: dict[str, str], shared: Any) -> Iterator[Entry]:
        frames: list[Any] = [None]
        if source.is_video:
            whole: Record = self.output.get(key_of(source.name, None)) or {}
            frames = self._frames(
                self._lengths[source.name]
                if source.name in self._lengths
                else whole.get("frames", 0)
            )
            frames += [None] * (key_of(source.name, None) in errors)
        for frame in frames:
            key = key_of(source.name, frame)
            if key in errors:
                yield Entry(source.name, frame, error=errors[key])
            else:
                record = self.output.get(key) or {}
                yield Entry(source.name, frame, record, shared or record["classes"])

    def _jobs(
        self, sources: list[Input], skip: Callable[[Job], bool] | None = None
    ) -> tuple[Iterator[Job], int]:
        """Return the jobs, which are made as they are taken, and about how many there will be."""
        counts = [self._count(source) for source in sources]
        gap = max(1, sum(counts) // PROBES)

        def jobs() -> Iterator[Job]:
            for index, source in enumerate(sources):
                try:
                    if source.is_video:
                        yield from self._frame_jobs(source, gap, skip)
                    else:
                        yield Job(source, probe=index % gap == 0, streamed=source.is_streamed)
                except (OSError, ValueError) as error:
                    yield Job(source, error=error)

        return jobs(), sum(counts)

    def _frame_jobs(
        self, source: Input, gap: int, skip: Callable[[Job], bool] | None
    ) -> Iterator[Job]:
        self._lengths[source.name] = 0
        stamp = inputs.stamp(source.path)
        for count, frame in enumerate(
            video.read_frames(source.path, self.options.every, self.options.max_pixels)
        ):
            self._lengths[source.name] = count + 1
            job = Job(source, frame, stamp, probe=count % gap == 0)
            if not (skip and skip(job)):
                yield job
        yield Job(source, stamp=stamp, ended=self._lengths[source.name])

    def _count(self, source: Input) -> int:
        try:
            return (
                1 + -(-video.count_frames(source.path) // self.options.every)
                if source.is_video
                else 1
            )
        except (OSError, ValueError):
            return 1

    def _outcomes(
        self, stage: str, work: Callable[[Job], Any], planned: tuple[Iterator[Job], int]
    ) -> Iterator[tuple[Job, Any]]:
        jobs, total = planned
        self.progress(stage, 0, total)
        for done, outcome in enumerate(
            self.workers.in_order(
                work, jobs, lambda job: job.stays_here or (self.alone and not self.workers.remote)
            ),
            1,
        ):
            yield outcome
            self.progress(stage, done, max(done, total))


def _unless_failed(outcome: Any) -> Any:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _times(source: Input) -> list[int] | None:
    return (
        [(stat := source.path.stat()).st_size, stat.st_mtime_ns] if source.path.exists() else None
    )


def _readable(source: Input) -> bool:
    return source.path.exists() and os.access(source.path, os.R_OK)
