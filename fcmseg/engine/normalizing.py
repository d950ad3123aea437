"""Check a table's rows, and bring its columns to comparable scales."""

from typing import Any

import numpy as np

from fcmseg.errors import InputError, OptionError
from fcmseg.kernels.views import Array


def to_rows(table: Any) -> tuple[Array, tuple[str, ...] | None]:
    """Return contiguous float64 rows, and the columns' names if it has any."""
    names = tuple(map(str, table.columns)) if hasattr(table, "columns") else None
    if hasattr(table, "toarray"):
        raise InputError("sparse data are not supported; pass X.toarray()")
    if np.ma.is_masked(table):
        table = table.astype(float).filled(np.nan)
    try:
        cells = np.asarray(table)
    except ValueError:
        raise InputError("the rows are not all of one length") from None
    cells = cells[:, None] if cells.ndim == 1 else cells
    if cells.ndim != 2 or not cells.size or cells.dtype.kind in "cmMV":
        raise InputError(
            f"a table needs rows and columns of numbers, not {cells.dtype} of shape {cells.shape}"
        )
    try:
        rows = np.ascontiguousarray(cells, float)
    except (TypeError, ValueError):
        rows = np.array([[_number(cell) for cell in row] for row in cells])
    if not np.isfinite(rows.sum()) and len(bad := np.argwhere(~np.isfinite(rows))):
        row, column = bad[0]
        value = cells[row, column]
        shown = "NaN" if isinstance(value, float) and np.isnan(value) else repr(str(value))
        raise InputError(
            f"row {row}, column {repr(names[column]) if names else column} is {shown}, "
            "not a finite number (counting from 0); drop it or fill it in"
        )
    return rows, names


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def to_weights(sample_weight: Any, n_rows: int) -> Array:
    try:
        weights = np.array(sample_weight, float)
    except (TypeError, ValueError):
        raise OptionError(f"sample_weight must be numbers, not {sample_weight!r:.60}") from None
    if weights.shape != (n_rows,):
        raise OptionError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise OptionError(
            f"sample_weight is {weights[bad[0]]} at row {bad[0]}; it must be 0 or more"
        )
    if not weights.any():
        raise OptionError(
            "sample_weight is zero for every row; at least one weight must be above zero"
        )
    return weights


def normalization(
    rows: Array, kind: str | None, weights: Array | None = None
) -> tuple[Array, Array]:
    """Return `origin` and `size` such that (rows - origin) / size is normalised."""
    origin, size = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    if kind is None:
        return origin, size
    used = rows if weights is None else rows[weights > 0]
    low, high = used.min(axis=0), used.max(axis=0)
    if kind == "z-score":
        origin = np.average(rows, axis=0, weights=weights)
        size = np.sqrt(np.average((rows - origin) ** 2, axis=0, weights=weights)) * (high > low)
    elif kind == "min-max":
        origin, size = low, high - low
    else:
        size = np.maximum(np.abs(low), np.abs(high))
    return origin, np.where(size > 0, size, 1.0)
