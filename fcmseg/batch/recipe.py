"""One image's work, from its file to the bytes of its outputs. It may run on another machine."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from fcmseg import pipeline, threads
from fcmseg.api.models import Model
from fcmseg.batch import inputs, parts
from fcmseg.batch.jobs import ImageJob
from fcmseg.batch.journal import IMAGE, MASK, SMALL, Content
from fcmseg.batch.records import ImageRecord, Legend
from fcmseg.fit_data import Contribution, OneImage, contribution_of
from fcmseg.io import formats, writing
from fcmseg.io.formats.handler import Handler
from fcmseg.io.formats.photos import encode_jpeg
from fcmseg.io.geometry import Geometry
from fcmseg.io.image import Image
from fcmseg.io.layer import Layer
from fcmseg.io.opening import open_image
from fcmseg.io.selection import read_mask
from fcmseg.io.stored_image import Runner, on_threads
from fcmseg.kernels.views import Array
from fcmseg.measure import frame_areas
from fcmseg.options import Options
from fcmseg.outputs import OUTPUTS, Document, Subject, Wishes
from fcmseg.palettes import distinct_palette, hex_of
from fcmseg.prepared import LabelledBlock
from fcmseg.previews import thinned, thinning
from fcmseg.representations.plain import Plain
from fcmseg.representations.tally import compacted
from fcmseg.results import Segmentation

# Pixels on a side, at most, in the report: of a card; of the large picture; and of that where a
# browser can show the input itself
CARD, LARGE, BESIDE_THE_INPUT = 200, 2048, 1024
PROBE = 160  # pixels on a side: enough to fit classes in a millisecond, and judge them


@dataclass(frozen=True, eq=False)
class Done:
    record: ImageRecord
    files: dict[str, Content]
    pictures: dict[str, bytes]  # for the report, by their endings


@dataclass(frozen=True, eq=False)
class Recipe:
    """What to do with every image."""

    options: Options
    model: Model | None = None
    names: tuple[str, ...] | None = None  # for classes of an image's own
    kinds: tuple[str, ...] | None = None  # of output; None for the usual ones
    wishes: Wishes = field(default_factory=Wishes)
    lists_regions: bool = False  # in regions.csv
    scratch: Path = field(default_factory=Path)

    def kinds_for(self, streamed: bool) -> tuple[str, ...]:
        kinds = self.kinds
        if kinds is None:
            kinds = tuple(
                n for n, k in OUTPUTS.items() if (k.usual_by_blocks if streamed else k.usual)
            )
        kinds = tuple(kind for kind in kinds if kind not in self.kinds_of_sequences)
        return kinds if self.wishes.binary is None or "binary" in kinds else (*kinds, "binary")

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
        if self.wishes.measuring or self.kinds_of_sequences:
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
        stamp, image = job.stamp or inputs.stamp_of(job.source), self._image(job, run)
        if self.model:
            result, notes = pipeline.apply(self.model, image, 0.0), list[str]()
        else:
            result, notes = pipeline.fit_and_apply(image, self.options, Model, 0.0, self.names)
        geometry, (areas, ground) = image.geometry, _areas(result)
        subject, handlers = Subject(result, self.wishes), dict[formats.Format, Handler]()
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
            classes=None if self.model else legend_of(result.model),
            probe=_probe(result) if self.model and job.probe else None,
            depth=geometry.depth,
            is_scan=geometry.scan is not None,
            ground=ground.tolist() if geometry.ground_areas else None,
            stated_names=(result.names or ()) if states_names else None,
            counts=_counts(subject, len(areas)) if self.wishes.measuring else None,
            chosen=subject.chosen or None,
            size=image.shape,
        )
        png = handlers.get(formats.PNG) or formats.PNG.handler()
        return Done(record, files, _pictures(subject, job, png))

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


def _pictures(subject: Subject, job: ImageJob, png: Handler) -> dict[str, bytes]:
    result = subject.result
    large, layer = thinned(result.labelled, LARGE), result.label_layer()
    if not (png.can_hold(layer) and large.labels.shape == result.image.shape):
        indexed = large.labels, distinct_palette()
        layer = Layer(lambda: large.labels, Geometry(), True, lambda: None, indexed=indexed)
    is_shown = not job.frame and is_for_browsers(job.source.name)
    rgb = large.picture(BESIDE_THE_INPUT if is_shown else LARGE)
    card = large.side_by_side(result.model.palette(subject.wishes.palette), CARD)
    return {SMALL: encode_jpeg(card), IMAGE: encode_jpeg(rgb), MASK: png.encode(layer, ".png")}


def is_for_browsers(name: str) -> bool:
    return name.lower().endswith((".jpg", ".jpeg"))


def _counts(subject: Subject, n_frames: int) -> list[list[int | None]]:
    """Of each class's regions, in each frame."""
    regions, count = subject.regions, subject.result.model.n_classes
    frames = regions["box"][:, 0] if n_frames > 1 else 0
    found = np.bincount(frames * count + regions["class"].astype(int), minlength=n_frames * count)
    measured = subject.measured
    return [
        [n if i in measured else None for i, n in enumerate(own)]
        for own in found.reshape(-1, count).tolist()
    ]


def _areas(result: Segmentation[Model]) -> Array:
    """As `frame_areas.in_block`. The slices of a volume count as frames if its depth is unknown."""
    image, geometry = result.image, result.image.geometry
    by_frame = "T" in geometry.axes or (
        geometry.is_volume and not geometry.depth and image.in_memory
    )
    if not by_frame and not geometry.ground_areas:
        return np.array([[result.areas]] * 2)
    job = functools.partial(_areas_in, result.model.n_classes, by_frame)
    return result.labelled.blocks.map(job).reduce(functools.partial(np.sum, axis=0))


def _areas_in(n_classes: int, by_frame: bool, block: LabelledBlock) -> Array:
    return frame_areas.in_block(block.labelled.labels, block.pixels, n_classes, by_frame)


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
    if not model.representation.by_color or not result.image.in_memory or space.normalize:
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
