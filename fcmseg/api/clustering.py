"""Cluster the rows of a table."""

import time
from dataclasses import replace
from typing import Any

from fcmseg.api import building
from fcmseg.api.results import Clustering
from fcmseg.engine.fitting import classes_to_expect
from fcmseg.engine.ladders import RowLadder
from fcmseg.engine.normalizing import to_rows, to_weights
from fcmseg.engine.options import FOR_TABLES, is_whole, parse
from fcmseg.engine.samples import Samples
from fcmseg.engine.summaries import ALL
from fcmseg.engine.tables import TableSpace
from fcmseg.engine.threads import Crew
from fcmseg.errors import OptionError, warn


def cluster(X: Any, n_clusters: int | str | None = None, **options: Any) -> Clustering:
    """Cluster rows of numbers, in float64.

    Parameters
    ----------
    X : array, list of lists or DataFrame, of shape (rows, columns)
    n_clusters : int or "auto", default 3
    **options
        `method`, `m`, `init`, `sample_weight`, `normalize` and the others in docs/api.md.

    Examples
    --------
    >>> cluster([[1, 2], [2, 3], [9, 1], [8, 2]], 2).labels.tolist()
    [0, 0, 1, 1]
    """
    began, checked = time.perf_counter(), parse({"n_clusters": n_clusters, **options}, FOR_TABLES)
    rows, columns = to_rows(X)
    if is_whole(checked.n_clusters, len(rows) + 1):
        raise OptionError(
            f"n_clusters is {checked.n_clusters}, but there are only {len(rows)} rows"
        )
    weights = (
        None if checked.sample_weight is None else to_weights(checked.sample_weight, len(rows))
    )
    space = TableSpace.of(rows, weights, checked.normalize, columns)
    notes: building.Notes = []
    with Crew(checked.n_threads) as crew:
        samples = Samples(rows, ALL, space.coordinates(), crew).packed()
        if weights is not None:
            samples = replace(samples, weights=weights)
        model = building.build(
            RowLadder(samples, classes_to_expect(checked)), space, checked, notes
        )
        result = model.classify(samples, began, fitted=True)
    for note in notes:
        warn(note)
    return result
