"""Check a table's rows, and bring its columns to comparable scales."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fcmseg.errors import InputError, OptionError
from fcmseg.kernels.views import Array

ROWS_AT_ONCE = 1 << 16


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


class Moments(NamedTuple):
    """What the normalisations need to know of each column. Those of several parts can be added."""

    weight: float
    mean: Array
    variance: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Array, weights: Array | None = None) -> "Moments":
        if len(rows) > ROWS_AT_ONCE:  # so as not to copy a long table
            cuts = range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE)
            own = [None] * (1 + len(cuts)) if weights is None else np.split(weights, cuts)
            parts = zip(np.split(rows, cuts), own, strict=True)
            return cls.total([cls.of(part, w) for part, w in parts if w is None or w.any()])
        used = rows if weights is None else rows[weights > 0]
        mean = np.average(rows, axis=0, weights=weights)
        variance = np.average((rows - mean) ** 2, axis=0, weights=weights)
        weight = len(rows) if weights is None else float(weights.sum())
        return cls(weight, mean, variance, used.min(axis=0), used.max(axis=0))

    @classmethod
    def total(cls, parts: Sequence["Moments"]) -> "Moments":
        weights, means, variances, lows, highs = map(np.array, zip(*parts, strict=True))
        between = cls.of(means, weights)
        variance = between.variance + np.average(variances, axis=0, weights=weights)
        return cls(between.weight, between.mean, variance, lows.min(axis=0), highs.max(axis=0))

    def scaled(self, gains: Array) -> "Moments":
        weight, mean, variance, low, high = self
        return Moments(weight, mean * gains, variance * gains**2, low * gains, high * gains)

    def normalization(self, kind: str) -> tuple[Array, Array]:
        """Return `origin` and `size` such that (rows - origin) / size is normalised."""
        if kind == "z-score":
            origin, size = self.mean, np.sqrt(self.variance) * (self.high > self.low)
        elif kind == "min-max":
            origin, size = self.low, self.high - self.low
        else:
            origin, size = 0 * self.mean, np.maximum(np.abs(self.low), np.abs(self.high))
        return origin, np.where(size > 0, size, 1.0)


def normalization(
    rows: Array, kind: str | None, weights: Array | None = None
) -> tuple[Array, Array]:
    if kind is None:
        return np.zeros(rows.shape[1]), np.ones(rows.shape[1])
    return Moments.of(rows, weights).normalization(kind)
