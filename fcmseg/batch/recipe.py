"""One image's work, from its file to the bytes of its outputs. It may run on another machine."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fcmseg import pipeline, threads
from fcmseg.api.models import Model
from fcmseg.batch import inputs
from fcmseg.batch.jobs import ImageJob
from fcmseg.batch.journal import Content
from fcmseg.batch.records import ImageRecord, Legend
from fcmseg.engine.classes import areas_of
from fcmseg.fit_data import Contribution, OneImage, contribution_of
from fcmseg.io import formats, writing
from fcmseg.io.formats.handler import Handler
from fcmseg.io.formats.photos import encode_jpeg
from fcmseg.io.image import Image
from fcmseg.io.opening import open_image
from fcmseg.io.stored_image import Runner, on_threads
from fcmseg.options import Options
from fcmseg.outputs import OUTPUTS
from fcmseg.palettes import hex_of
from fcmseg.previews import thinning
from fcmseg.representations.plain import Plain
from fcmseg.representations.tally import compacted
from fcmseg.results import Segmentation

PREVIEW = 200  # pixels on a side, in the report
PROBE = 160  # pixels on a side: enough to fit classes in a millisecond, and judge them


@dataclass(frozen=True, eq=False)
class Done:
    record: ImageRecord
    files: dict[str, Content]
    preview: bytes


@dataclass(frozen=True, eq=False)
class Recipe:
    """What to do with every image."""

    options: Options
    model: Model | None = None
    names: tuple[str, ...] | None = None  # for classes of an image's own
    kinds: tuple[str, ...] | None = None  # of output; None for the usual ones
    binary: Any = None
    scratch: Path = field(default_factory=Path)

    def kinds_for(self, streamed: bool) -> tuple[str, ...]:
        kinds = self.kinds
        if kinds is None:
            kinds = tuple(
                n for n, k in OUTPUTS.items() if (k.usual_by_blocks if streamed else k.usual)
            )
        return kinds if self.binary is None or "binary" in kinds else (*kinds, "binary")

    @property
    def works_by_blocks(self) -> bool:
        return self.model.works_by_blocks if self.model else pipeline.works_by_blocks(self.options)

    def contribution(self, job: ImageJob, run: Runner = on_threads) -> Contribution | None:
        """What the job adds to the shared classes."""
        return contribution_of(self._image(job, run), self.options)

    def small_contribution(self, job: ImageJob, run: Runner = on_threads) -> Contribution | None:
        """The same, in a form that is worth sending between machines."""
        part = self.contribution(job, run)
        return part and part._replace(samples=part.samples.map(compacted))

    def fit_alone(self, job: ImageJob, run: Runner = on_threads) -> tuple[Model, list[str]]:
        """The classes of a batch's only image, just as `segment` finds them."""
        return pipeline.fit(OneImage(self._image(job, run), self.options), self.options, Model)

    def segment(self, signature: str, job: ImageJob, run: Runner = on_threads) -> Done:
        stamp, image = job.stamp or inputs.stamp_of(job.source.path), self._image(job, run)
        if self.model:
            result, notes = pipeline.apply(self.model, image, 0.0), list[str]()
        else:
            result, notes = pipeline.fit_and_apply(image, self.options, Model, 0.0, self.names)
        by_frame = [result.areas]
        if len(image.shape) > 2 and image.in_memory:
            by_frame = [areas_of(labels, result.model.n_classes) for labels in result.labels]
        record = ImageRecord(
            signature,
            stamp,
            job.streamed,
            notes,
            areas=[areas.tolist() for areas in by_frame],
            misfit=result.misfit,
            exposure=result.exposure,
            time=job.frame.time if job.frame else None,
            pixel_size=result.pixel_size,
            classes=None if self.model else legend_of(result.model),
            probe=_probe(result) if self.model and job.probe else None,
        )
        return Done(record, dict(self._files(result, job)), encode_jpeg(result.preview(PREVIEW)))

    def _image(self, job: ImageJob, run: Runner) -> Image:
        source = job.frame or job.source.path
        return open_image(source, self.options, stream=run if job.streamed else None)

    def _files(self, result: Segmentation[Model], job: ImageJob) -> Iterator[tuple[str, Content]]:
        source = None if job.frame else formats.named_format(job.source.path)
        handlers: dict[formats.Format, Handler] = {}  # each may share work between the layers
        for kind in self.kinds_for(job.streamed):
            layer = OUTPUTS[kind].layer(result, self.binary)
            row = formats.format_for(layer, source)
            handler, suffix = handlers.setdefault(row, row.handler()), row.suffixes[0]
            name = f"{job.stem}.{kind}{suffix}"
            if layer.in_memory and not row.markers:
                yield name, handler.encode(layer, suffix)
            else:
                handler.write(path := self.scratch / writing.partial_name(Path(name)), layer)
                yield name, path


def legend_of(model: Model) -> Legend:
    centers = [
        None if math.isnan(center[0]) else [float(f"{x:.6g}") for x in center]
        for center in model.centers
    ]
    return Legend(centers, [hex_of(rgb) for rgb in model.palette()[: model.n_classes]], model.names)


def _probe(result: Segmentation[Model]) -> tuple[float, float] | None:
    """On a sample of the pixels: the RMS distance to the shared centres, and to its own.

    Both are shares of the range from black to white.
    """
    model, space = result.model, result.model.image_space
    if not model.representation.by_color or not result.image.in_memory:
        return None
    part = result.image.whole("a probe").part(thinning(result.image.shape, PROBE))
    if len(part.keep) and not part.keep.any():
        return None
    small, _ = space.admit(part)
    small = replace(small, value_range=small.value_range._replace(channels=small.channels))
    options = Options(
        len(model.classes.owners), model.method, model.m, color_space=space.color_space
    )
    with threads.using(1):
        own, _ = pipeline.fit(OneImage(small, options), options, Model)
        shared = pipeline.apply(replace(model, representation=Plain(), min_size=0), small, 0.0)
    to_shared = shared.labelled.totals.rms / space.black_to_white
    return to_shared, own.record.rms / own.image_space.black_to_white
