"""From a table's rows to a model, and from a model to their classes."""

import time
from typing import TypeVar

import numpy as np

from fcmseg import threads
from fcmseg.engine.classes import Classes
from fcmseg.engine.fitting import classes_to_expect, fit_classes
from fcmseg.engine.sample_sets import DrawnSets
from fcmseg.engine.samples import Planes, Samples
from fcmseg.engine.table_space import TableSpace
from fcmseg.fit_data import Measures
from fcmseg.kernels.loading import ALL
from fcmseg.kernels.views import Array
from fcmseg.model import BaseModel
from fcmseg.options import Options
from fcmseg.pipeline import in_order, record_of
from fcmseg.representations.plain import Plain
from fcmseg.results import Clustering

Model = TypeVar("Model", bound=BaseModel)


def fit_and_apply(
    rows: Array,
    weights: Array,
    space: TableSpace,
    options: Options,
    kind: type[Model],
    began: float,
) -> tuple[Clustering[Model], list[str]]:
    """Return the rows' classes, and warnings for the caller to raise."""
    samples = Samples(rows, weights, space.coordinates()).packed()
    given = space.start_at(options.init) if options.centers_given else None
    found = fit_classes(DrawnSets(samples, classes_to_expect(options)), options, given, space.unit)
    classes, centers = in_order(found.classes, space.to_values(found.classes.centers), _mean)
    labels, measures = _labelled(classes, options.defuzzify, samples)
    model = kind(space, Plain(), classes, centers, record_of(found, measures), options.defuzzify)
    result = Clustering(model, time.perf_counter() - began, labels, 1.0, samples, threads.count())
    return result, found.solution.warnings


def apply(model: Model, rows: Array, began: float) -> Clustering[Model]:
    samples = Samples(rows, ALL, model.space.coordinates()).packed()
    labels, measures = _labelled(model.classes, model.defuzzify, samples)
    misfit = model.misfit(np.sqrt(measures.error / len(rows)))
    return Clustering(model, time.perf_counter() - began, labels, misfit, samples, threads.count())


def _mean(centers: Array) -> Array:
    return centers.mean(axis=1)


def _labelled(classes: Classes, defuzzify: str, samples: Planes) -> tuple[Array, Measures]:
    labels = np.empty(len(samples), np.int64)
    sizes, error = classes.label(samples, defuzzify, labels)
    if not samples.weights.all():  # rows of no weight get a class too
        classes.label(samples.unweighted(), defuzzify, labels)
    return labels, Measures(sizes, error, None)
