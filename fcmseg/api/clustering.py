"""Cluster the rows of a table."""

import time
from typing import Any, Unpack

from fcmseg import table_pipeline, threads
from fcmseg.api.models import Model
from fcmseg.engine.normalizing import to_rows, to_weights
from fcmseg.engine.table_space import TableSpace
from fcmseg.errors import OptionError, warn
from fcmseg.kernels.loading import ALL
from fcmseg.options import TableOptions, is_whole, parse, shows
from fcmseg.results import Clustering


@shows(TableOptions)
def cluster(
    X: Any, n_clusters: int | str | None = None, **options: Unpack[TableOptions]
) -> Clustering[Model]:
    """Cluster rows of numbers, in float64.

    Parameters
    ----------
    X : array, list of lists or DataFrame, of shape (rows, columns)
    n_clusters : int or "auto"; default 3, or as many as `init` has
    **options

    Examples
    --------
    >>> cluster([[1, 2], [2, 3], [9, 1], [8, 2]], 2).labels.tolist()
    [0, 0, 1, 1]
    """
    began, checked = time.perf_counter(), parse(options, TableOptions, n_clusters)
    rows, columns = to_rows(X)
    if is_whole(checked.n_clusters, len(rows) + 1):
        raise OptionError(
            f"n_clusters is {checked.n_clusters}, but there are only {len(rows)} rows"
        )
    given = checked.sample_weight
    weights = None if given is None else to_weights(given, len(rows))
    space = TableSpace.of(rows, weights, checked.normalize, columns)
    with threads.using(checked.n_threads):
        result, warnings = table_pipeline.fit_and_apply(
            rows, ALL if weights is None else weights, space, checked, Model, began
        )
    warn(*warnings)
    return result
