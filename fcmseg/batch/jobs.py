"""One image's work, from its file to the bytes of its outputs. It may run on another machine."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.api import pool
from fcmseg.api.building import Notes
from fcmseg.api.model import Model
from fcmseg.api.pool import Digest
from fcmseg.api.results import Segmentation
from fcmseg.api.segmenting import segment_pixels
from fcmseg.batch import inputs
from fcmseg.batch.inputs import Input, Stamp
from fcmseg.batch.records import Content, Record
from fcmseg.engine.classes import areas_of
from fcmseg.engine.options import Options
from fcmseg.engine.threads import Crew
from fcmseg.errors import OptionError
from fcmseg.files import writing
from fcmseg.files.raster import Raster
from fcmseg.files.video import Frame
from fcmseg.images import pictures
from fcmseg.images.pixels import Pixels, to_pixels
from fcmseg.images.spaces import shown_range
from fcmseg.images.tally import for_transport
from fcmseg.kernels.jit import Array

PREVIEW = 200
PROBE = 160  # pixels on a side, to see what classes of its own would gain
USUAL_KINDS = ("labels", "color")


@dataclass(frozen=True, eq=False)
class Job:
    """A file, or one frame of a video, or the note that a video has ended."""

    source: Input
    frame: Frame | None = None
    stamp: Stamp | None = None
    probe: bool = False
    streamed: bool = False
    ended: int | None = None  # the number of frames taken
    error: Exception | None = None

    @property
    def key(self) -> str:
        return key_of(self.source.name, self.frame.index if self.frame else None)

    @property
    def stem(self) -> str:
        return self.source.name + (f".{self.frame.index:06}" if self.frame else "")

    @property
    def stays_here(self) -> bool:
        return self.streamed or self.ended is not None or self.error is not None


def key_of(name: str, frame: int | None) -> str:
    return f"file:{name}" if frame is None else f"frame:{name}//{frame}"


@dataclass(frozen=True, eq=False)
class Done:
    record: Record
    files: dict[str, Content]
    preview: bytes


@dataclass(frozen=True, eq=False)
class Recipe:
    """What to do with every image."""

    options: Options
    model: Model | None = None
    names: tuple[str, ...] | None = None  # for classes of an image's own
    kinds: tuple[str, ...] | None = None  # None for the usual ones
    binary: Any = None
    n_threads: int | None = 1
    scratch: Path = field(default_factory=Path)
    remote: bool = False

    def kinds_for(self, streamed: bool) -> tuple[str, ...]:
        kinds = USUAL_KINDS[: 1 if streamed else None] if self.kinds is None else self.kinds
        return kinds if self.binary is None or "binary" in kinds else (*kinds, "binary")

    def digest(self, job: Job) -> Iterable[Digest | None]:
        """What the job adds to the shared classes."""
        if job.error:
            raise job.error
        if job.streamed:
            from fcmseg.api.lazy import blocks_for_a_pool

            blocks = blocks_for_a_pool(self._large(job), self.options)
            return (pool.digest(block, self.options, Crew()) for block in blocks)
        if job.ended is not None:
            return []
        part = pool.digest(self._pixels(job, Crew()), self.options, Crew())
        if self.remote and part and isinstance(part.content, Pixels):
            part = replace(part, content=for_transport(part.content))
        return [part]

    def fit_alone(self, job: Job) -> tuple[Model, Notes]:
        """The classes of a batch's only image, just as `segment` finds them."""
        if job.error:
            raise job.error
        notes = Notes()
        with Crew(self.n_threads) as crew:
            return replace(self, names=None)._result(job, crew, notes).model, notes

    def segment(self, job: Job) -> Done | None:
        if job.error:
            raise job.error
        if job.ended is not None:
            return None
        stamp, notes = job.stamp or inputs.stamp(job.source.path), Notes()
        with Crew(self.n_threads) as crew:
            result = self._result(job, crew, notes)
        kinds = self.kinds_for(job.streamed)
        record = {"stamp": stamp, "streamed": job.streamed, "notes": notes, **_figures(result, job)}
        if not self.model:
            record["classes"] = classes_of(result.model)
        elif job.probe and not job.streamed:
            record["probe"] = self._probe(result)
        write = self._stream_out if job.streamed else self._encode
        files = dict(write(result, job, kinds))
        return Done(record, files, writing.encode_jpeg(result.preview(PREVIEW)))

    def _pixels(self, job: Job, crew: Crew) -> Pixels:
        if job.source.path.is_dir():
            next(job.source.path.iterdir(), None)  # raises the reason why it could not be listed
        return to_pixels(job.frame or job.source.path, self.options, crew, private=False)

    def _large(self, job: Job) -> Any:
        from fcmseg.files.large import open_large
        from fcmseg.files.raster import check_size

        image = open_large(job.source.path)
        if self.options.max_pixels != Options.max_pixels:
            shape = image.values.shape[:-1] if isinstance(image, Raster) else image.shape[:2]
            check_size(job.source.path, shape, 1, self.options.max_pixels)
        return image

    def _result(self, job: Job, crew: Crew, notes: Notes) -> Segmentation:
        find: Callable[[], Segmentation]
        apply: Callable[[Model], Segmentation]
        if job.streamed:
            from fcmseg.api import lazy

            image = self._large(job)
            find = functools.partial(lazy.segment_chunks, image, self.options, crew, notes, 0.0)
            apply = functools.partial(
                lazy.segment_with, image=image, options=self.options, began=0.0
            )
        else:
            pixels = self._pixels(job, crew)
            find = functools.partial(segment_pixels, pixels, self.options, crew, notes, 0.0)
            apply = functools.partial(Model.segment_pixels, pixels=pixels, crew=crew, began=0.0)
        if self.model:
            return apply(self.model)
        return apply(find().model.named(self.names)) if self.names else find()

    def _array(self, result: Segmentation, kind: str) -> Any:
        if kind == "binary":
            color = (
                self.binary
                if isinstance(self.binary, str)
                and self.binary.startswith("#")
                and self.binary not in (result.names or ())
                else None
            )
            return result.binary(
                "brightest" if self.binary is None else self.binary, color=color
            ) * np.uint8(255)
        if kind == "uncertainty":
            return (result.uncertainty * 255 + 0.5).astype(np.uint8)
        if kind in ("color", "overlay"):
            return result.colored() if kind == "color" else result.overlay()
        return result.labels if kind == "labels" else result.memberships

    def _encode(
        self, result: Segmentation, job: Job, kinds: tuple[str, ...]
    ) -> Iterator[tuple[str, Content]]:
        pixels, indices = result._pixels, None
        for kind in kinds:
            if kind == "memberships" or len(pixels.shape) > 2 or pixels.placement:
                array, axes = self._array(result, kind), pixels.axes
                if kind == "memberships":
                    array, axes = np.moveaxis(array, -1, -3), axes[:-2] + "CYX"
                placement = (
                    writing.for_pictures(pixels.placement) if kind != "labels" else pixels.placement
                )
                yield (
                    f"{job.stem}.{kind}.tif",
                    writing.encode_tiff(array, (axes + "S")[: array.ndim], placement),
                )
            elif kind in USUAL_KINDS:  # one compressed image, under two palettes
                indices = indices or writing.IndexedPng(result.labels)
                palette = (
                    pictures.distinct_palette() if kind == "labels" else result.model.palette()
                )
                yield f"{job.stem}.{kind}.png", indices.under(palette)
            else:
                yield f"{job.stem}.{kind}.png", writing.encode_png(self._array(result, kind))

    def _stream_out(
        self, result: Any, job: Job, kinds: tuple[str, ...]
    ) -> Iterator[tuple[str, Content]]:
        for kind in kinds:
            name = f"{job.stem}.{kind}.{'zarr' if job.source.path.is_dir() else 'tif'}"
            path = self.scratch / writing.partial_name(Path(name))
            result.write(path, self._array(result, kind))
            yield name, path

    def _probe(self, result: Segmentation) -> list[float] | None:
        """On a sample of the pixels: the RMS distance to the shared centres, and to its own.

        Both are shares of the range from black to white.
        """
        model, pixels = result.model, result._pixels
        if model.sight or model.superpixels:
            return None
        small, _ = model.image_space.admit(pixels.part(result._preview_part(PROBE)))
        if len(small.keep) and not small.keep.any():
            return None
        space, plain = model.image_space, replace(model, smooth=0, min_size=0)
        options = Options(
            len(model.classes.owners), model.method, model.m, color_space=space.color_space
        )
        try:
            own = segment_pixels(small, options, Crew(), [], 0.0).model
        except OptionError:
            return None
        shared = plain.segment_pixels(small, Crew(), 0.0)._labelled.rms
        return [shared * _share_of_white(model), own.rms * _share_of_white(own)]


def _share_of_white(model: Model) -> float:
    space = model.image_space
    black, white = shown_range(space)
    return 0.01 if space.color_space == "lab" else space.unit / (white - black)


def classes_of(model: Model) -> dict[str, Any]:
    """What the summary and the report say of each class."""
    centers = [
        None if np.isnan(center[0]) else [float(f"{x:.6g}") for x in center]
        for center in model.centers
    ]
    colors = ["#{:02x}{:02x}{:02x}".format(*rgb) for rgb in model.palette()[: model.n_classes]]
    return {"centers": centers, "colors": colors, "names": model.names}


def _figures(result: Segmentation, job: Job) -> Record:
    by_frame: list[Array] = [result.areas]
    if result.labels.ndim > 2 and not job.streamed:
        by_frame = [areas_of(labels, result.model.n_classes) for labels in result.labels]
    return {
        "areas": [areas.tolist() for areas in by_frame],
        "misfit": result.misfit,
        "exposure": result.exposure,
        "time": job.frame and job.frame.time,
        "pixel_size": result.pixel_size,
    }
