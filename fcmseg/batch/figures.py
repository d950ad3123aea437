"""What the summary and the report say of one image."""

import functools
import math
from dataclasses import replace

import numpy as np

from fcmseg import pipeline, threads
from fcmseg.api.models import Model
from fcmseg.batch.records import Legend
from fcmseg.fit_data import OneImage
from fcmseg.kernels.views import Array
from fcmseg.measure import frame_areas
from fcmseg.options import Options
from fcmseg.palettes import hex_of
from fcmseg.prepared import LabelledBlock
from fcmseg.previews import thinning
from fcmseg.representations.plain import Plain
from fcmseg.results import Segmentation
from fcmseg.subject import Subject

PROBE = 160  # pixels on a side: enough to fit classes in a millisecond, and judge them


def counts(subject: Subject, n_frames: int) -> list[list[int | None]]:
    """Of each class's regions, in each frame."""
    regions, count = subject.regions, subject.result.model.n_classes
    frames = regions["box"][:, 0] if n_frames > 1 else 0
    found = np.bincount(frames * count + regions["class"].astype(int), minlength=n_frames * count)
    measured = subject.measured
    return [
        [n if i in measured else None for i, n in enumerate(own)]
        for own in found.reshape(-1, count).tolist()
    ]


def areas(result: Segmentation[Model]) -> Array:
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


def probe(result: Segmentation[Model]) -> tuple[float, float] | None:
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
