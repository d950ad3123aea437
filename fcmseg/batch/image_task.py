"""One image's work, from its file to the bytes of its outputs. It may run on another machine."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from fcmseg import pipeline
from fcmseg.api.models import Model
from fcmseg.batch import figures, parts, report_pictures, stamps
from fcmseg.batch.jobs import ImageJob
from fcmseg.batch.journal import Content
from fcmseg.batch.records import ImageRecord
from fcmseg.fit_data import Contribution, OneImage, contribution_of
from fcmseg.io import formats, writing
from fcmseg.io.formats.handler import Handler
from fcmseg.io.image import Image
from fcmseg.io.opening import open_image
from fcmseg.io.selection import read_mask
from fcmseg.io.stored_image import Runner, on_threads
from fcmseg.options import Options
from fcmseg.outputs import OUTPUTS, Document
from fcmseg.representations.tally import compacted
from fcmseg.subject import OutputOptions, Subject


@dataclass(frozen=True, eq=False)
class Done:
    record: ImageRecord
    files: dict[str, Content]
    pictures: dict[str, bytes]  # for the report, by their endings


@dataclass(frozen=True, eq=False)
class ImageTask:
    """What to do with every image."""

    options: Options
    model: Model | None = None
    names: tuple[str, ...] | None = None  # for classes of an image's own
    kinds: tuple[str, ...] | None = None  # of output; None for the usual ones
    wanted: OutputOptions = field(default_factory=OutputOptions)
    lists_regions: bool = False  # in regions.csv
    scratch: Path = field(default_factory=Path)

    def kinds_for(self, streamed: bool) -> tuple[str, ...]:
        kinds = self.kinds
        if kinds is None:
            kinds = tuple(
                n for n, k in OUTPUTS.items() if (k.usual_by_blocks if streamed else k.usual)
            )
        kinds = tuple(kind for kind in kinds if kind not in self.kinds_of_sequences)
        return kinds if self.wanted.binary is None or "binary" in kinds else (*kinds, "binary")

    @property
    def kinds_of_sequences(self) -> tuple[str, ...]:
        return tuple(kind for kind in self.kinds or () if not OUTPUTS[kind].make)

    def parts_for(self, key: str) -> list[str]:
        kinds = [parts.ROWS] * self.lists_regions + [parts.LABELS] * bool(self.kinds_of_sequences)
        return [parts.name_of(key, kind) for kind in kinds]

    @property
    def opening(self) -> Options:
        return self.model.opening(self.options) if self.model else self.options

    @property
    def works_by_blocks(self) -> bool:
        if self.wanted.measuring or self.kinds_of_sequences:
            return False
        return self.model.works_by_blocks if self.model else pipeline.works_by_blocks(self.options)

    def contribution(self, job: ImageJob, run: Runner = on_threads) -> Contribution | None:
        """What the job adds to the shared classes."""
        return contribution_of(self._image(job, run), self.options)

    def small_contribution(self, job: ImageJob, run: Runner = on_threads) -> Contribution | None:
        """The same, in a form that is worth sending between machines."""
        part = self.contribution(job, run)
        return part and part._replace(samples=part.samples.map(compacted))

    def check(self, job: ImageJob, run: Runner = on_threads) -> None:
        """Raise if the job could add nothing to the shared classes."""
        if part := self.contribution(job, run):
            part.samples.map(len).reduce(sum)

    def fit_alone(self, job: ImageJob, run: Runner = on_threads) -> tuple[Model, list[str]]:
        """The classes of a batch's only image, just as `segment` finds them."""
        return pipeline.fit(OneImage(self._image(job, run), self.options), self.options, Model)

    def segment(self, signature: str, job: ImageJob, run: Runner = on_threads) -> Done:
        stamp, image = job.stamp or stamps.stamp_of(job.source), self._image(job, run)
        if self.model:
            result, notes = pipeline.apply(self.model, image, 0.0), list[str]()
        else:
            result, notes = pipeline.fit_and_apply(image, self.options, Model, 0.0, self.names)
        geometry, (areas, ground) = image.geometry, figures.areas(result)
        subject, handlers = Subject(result, self.wanted), dict[formats.Format, Handler]()
        files = dict(self._files(subject, job, handlers))
        states_names = geometry.is_on_a_map or any(name.endswith(".zarr") for name in files)
        record = ImageRecord(
            signature,
            stamp,
            job.streamed,
            [
                note.replace(str(job.source.path), job.source.name)
                for note in (*image.notes, *notes)
            ],
            areas=areas.astype(int).tolist(),
            misfit=result.misfit,
            exposure=result.exposure,
            time=job.frame.time if job.frame else None,
            # An area that is summed over slices is no size of anything.
            pixel_size=None if len(image.shape) > 3 and not geometry.depth else result.pixel_size,
            classes=None if self.model else figures.legend_of(result.model),
            probe=figures.probe(result) if self.model and job.probe else None,
            depth=geometry.depth,
            is_scan=geometry.scan is not None,
            ground=ground.tolist() if geometry.ground_areas else None,
            stated_names=(result.names or ()) if states_names else None,
            counts=figures.counts(subject, len(areas)) if self.wanted.measuring else None,
            chosen=subject.chosen or None,
            size=image.shape,
        )
        png = handlers.get(formats.PNG) or formats.PNG.handler()
        return Done(record, files, report_pictures.of(subject, job, png))

    def _image(self, job: ImageJob, run: Runner) -> Image:
        source = job.frame or job.source.source
        options = self.opening
        if job.source.masks is not None:
            mask = read_mask(job.source.mask_of(job.stem), options.max_pixels)
            options = replace(options, mask=replace(mask, may_be_empty=True))
        return open_image(source, options, stream=run if job.streamed else None)

    def _files(
        self, subject: Subject, job: ImageJob, handlers: dict[formats.Format, Handler]
    ) -> Iterator[tuple[str, Content]]:
        """The `handlers` may each share work between the layers."""
        if self.lists_regions:
            yield parts.name_of(job.key, parts.ROWS), parts.rows_of(subject.regions)
        if self.kinds_of_sequences:
            yield parts.name_of(job.key, parts.LABELS), parts.packed(subject.result.labels)
        source = formats.folder_format(job.source.path) if job.source.path.is_dir() else None
        for kind in self.kinds_for(job.streamed):
            make = OUTPUTS[kind].make
            assert make
            if isinstance(layer := make(subject), Document):
                yield f"{job.stem}.{kind}{layer.suffix}", layer.data
                continue
            row = formats.format_for(layer, source)
            handler, suffix = handlers.setdefault(row, row.handler()), row.suffixes[0]
            name = f"{job.stem}.{kind}{suffix}"
            if layer.in_memory and not row.markers:
                yield name, handler.encode(layer, suffix)
            else:
                handler.write(path := self.scratch / writing.partial_name(Path(name)), layer)
                yield name, path
