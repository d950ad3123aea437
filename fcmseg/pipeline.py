"""The one way from images to a model, and from a model to labels.

    Image -> Representation -> Samples -> classes -> Model -> Segmentation

Arrays, files, folders, video and Dask differ only in the `Image` that they are opened as.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fcmseg.engine.classes import Classes
from fcmseg.engine.fitting import Fit
from fcmseg.fit_data import FitData, Measures, OneImage
from fcmseg.image_space import brightness
from fcmseg.io.image import Image
from fcmseg.kernels.views import Array
from fcmseg.model import BaseModel, FitRecord
from fcmseg.options import Options
from fcmseg.prepared import PreparedImage
from fcmseg.representations import catalog
from fcmseg.results import Segmentation

Model = TypeVar("Model", bound=BaseModel)


def fit(data: FitData, options: Options, kind: type[Model]) -> tuple[Model, list[str]]:
    """Return a model of the class `kind`, and warnings for the caller to raise or record."""
    space, samples = data.samples()
    fitted = data.representation.fit(samples, space, options)
    classes, centers = fitted.fit.classes, space.to_values(fitted.centers)
    if not data.representation.names:
        classes, centers = in_order(classes, centers, brightness)
    record = record_of(fitted.fit, data.measure(fitted, classes, options.defuzzify))
    model = kind(
        space, fitted.representation, classes, centers, record, options.defuzzify, options.min_size,
        data.representation.names, options.channels,
    )  # fmt: skip
    return model, fitted.fit.solution.warnings


def apply(model: Model, image: Image | PreparedImage, began: float) -> Segmentation[Model]:
    """Label an image. `began` is when the user's call did, by `time.perf_counter`."""
    if isinstance(image, Image):
        image = PreparedImage.of(image, model.representation, model.image_space)
    labelled = image.labelled(model.representation, model.classes, model.defuzzify)
    labelled = labelled.cleaned(model.min_size)
    return Segmentation.of(model, time.perf_counter() - began, labelled)


def fit_and_apply(
    image: Image, options: Options, kind: type[Model], began: float, names: Any = None
) -> tuple[Segmentation[Model], list[str]]:
    """Give an image classes of its own. The two steps share its preparation and its labels."""
    if options.min_size > 1:
        image.whole("min_size")  # refuses before the fit
    data = OneImage(image, options)
    model, warnings = fit(data, options, kind)
    prepared = data.prepared if data.prepared.image is image else image  # a lazy one stays lazy
    return apply(model.named(names) if names else model, prepared, began), warnings


def works_by_blocks(options: Options) -> bool:
    """Whether an image may be too large to load. A model says the same of itself."""
    return not catalog.from_options(options).needs_whole_image and options.min_size < 2


def shares_classes(options: Options) -> bool:
    """Whether many images are fitted together."""
    return catalog.from_options(options).shares_classes


def in_order(
    classes: Classes, centers: Array, level_of: Callable[[Array], Array]
) -> tuple[Classes, Array]:
    """Number the classes from the lowest level up. Spare ones come last, with centres of NaN."""
    levels = level_of(centers)
    rounding = 1e-9 * float(np.ptp(centers)) or 1.0  # which must not break a tie
    order = np.lexsort((*centers.T[::-1], np.rint((levels - levels.min()) / rounding)))
    ordered = np.full((classes.count, centers.shape[1]), np.nan)
    ordered[: len(order)] = centers[order]
    return replace(classes, prototypes=classes.prototypes[order]), ordered


def record_of(found: Fit, measures: Measures) -> FitRecord:
    sizes, solution = measures.sizes.astype(float), found.solution
    return FitRecord(
        sizes,
        rms=float(np.sqrt(measures.error / sizes.sum())),
        levels=measures.levels,
        n_iter=len(solution.history),
        converged=solution.converged,
        objective=solution.objective,
        history=np.array(solution.history),
        scores=found.scores,
    )
