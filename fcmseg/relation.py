"""Clustering by a fuzzy equivalence relation (Peng and Dong), for an unknown number of groups.

>>> X = [[90, 80], [88, 81], [20, 30], [22, 29]]
>>> E = closure(similarity(X, "max-min"))
>>> cut(E, best_level(E, X)).tolist()
[0, 0, 1, 1]
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from fcmseg import options
from fcmseg.engine.normalizing import normalization, to_rows
from fcmseg.errors import InputError, OptionError

Array = NDArray[Any]

SIMILARITIES = ("max-min", "cosine", "correlation", "euclidean", "manhattan", "chebyshev")
MAX_ROWS = 15_000
LEAST_DIGITS = 4  # that a level is printed with
_BYTES_FOR_A_PAIR = 24  # the similarity, its closure, and two half matrices on the way
_ROUNDING = 1e-12


def normalize(X: Any, kind: str | None = "z-score") -> Array:
    """Scale each column: "z-score", "min-max", "max", or None to leave it."""
    options.check("normalize", kind)
    rows, _ = to_rows(X)
    origin, size = normalization(rows, kind)
    return (rows - origin) / size


_normalized = normalize


def similarity(
    X: Any, kind: str = "max-min", normalize: str | None = None, max_rows: int = MAX_ROWS
) -> Array:
    """Return the reflexive, symmetric matrix of the rows' similarities, from 0 to 1."""
    if kind not in SIMILARITIES:
        raise OptionError(f"similarity must be one of {', '.join(SIMILARITIES)}, not {kind!r}")
    rows = _normalized(X, normalize)
    _check_size(len(rows), max_rows)
    if kind == "max-min":
        if len(negative := np.argwhere(rows < 0)):
            row, column = negative[0]
            raise InputError(
                f"max-min needs data that are not negative, but row {row}, column {column} is "
                f'{rows[row, column]:g}; use normalize="min-max" or another similarity'
            )
        # With S the sum of both rows and D their Manhattan distance, Σmin / Σmax = (S-D) / (S+D).
        gaps, sums, start = pdist(rows, "cityblock"), rows.sum(axis=1), 0
        for row in range(len(rows) - 1):
            part = gaps[start : (start := start + len(rows) - 1 - row)]
            np.divide(2 * part, sums[row] + sums[row + 1 :] + part, out=part, where=part > 0)
    elif kind in ("cosine", "correlation"):
        flat = np.ptp(rows, axis=1) == 0 if kind == "correlation" else ~rows.any(axis=1)
        if flat.any():
            what = "constant" if kind == "correlation" else "all zeros"
            raise InputError(f"row {flat.argmax()} is {what}, so it has no {kind} with the others")
        gaps = pdist(rows, kind) / 2
    else:
        gaps = pdist(rows, "cityblock" if kind == "manhattan" else kind)
        gaps /= gaps.max(initial=0) or 1
    return _relation(np.clip(gaps, 0, 1, out=gaps))


def closure(R: Any, max_rows: int = MAX_ROWS) -> Array:
    """Return the transitive closure of a similarity matrix, which may be your own."""
    links = linkage(R, max_rows)
    return _relation(hierarchy.cophenet(links)) if len(links) else np.ones((1, 1))


def linkage(R: Any, max_rows: int = MAX_ROWS) -> Array:
    """Return the closure as SciPy's single linkage, with 1 - λ for heights."""
    _check_size(len(R) if hasattr(R, "__len__") else 0, max_rows)
    matrix, _ = to_rows(R)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a similarity matrix must be square, not of shape {matrix.shape}")
    for i, row in enumerate(matrix):
        faults = (row < -1e-9) | (row > 1 + 1e-9) | (np.abs(row - matrix[:, i]) > 1e-9)
        faults[i] |= row[i] < 1 - 1e-9
        if faults.any():
            j = faults.argmax()
            raise InputError(
                "a similarity matrix must be symmetric, from 0 to 1, with 1 on the diagonal, "
                f"but [{i}, {j}] is {row[j]:g} and [{j}, {i}] is {matrix[j, i]:g}"
            )
    gaps = 1 - squareform(matrix, checks=False)
    return (
        hierarchy.linkage(np.clip(gaps, 0, 1, out=gaps), "single")
        if len(gaps)
        else np.empty((0, 4))
    )


class Tree:
    """Every grouping of a relation. Quicker than the functions below for more than one cut."""

    def __init__(self, R: Any, max_rows: int = MAX_ROWS) -> None:
        self.links = linkage(R, max_rows)
        joined = np.append((1 - self.links[:, 2])[::-1], 1.0)
        first = np.append(True, np.diff(joined) > _ROUNDING)
        self.levels: Array = joined[first]  # from one group to the most
        self.counts: Array = 1 + np.flatnonzero(first)  # of groups at each level

    def cut(self, level: float | None = None, n_groups: int | None = None) -> Array:
        if (level is None) == (n_groups is None):
            raise OptionError("cut needs a level or n_groups, and not both")
        if level is None:
            if n_groups not in self.counts.tolist():
                near = self.counts[np.argsort(np.abs(self.counts - (n_groups or 0)))[:2]]
                raise OptionError(
                    f"no level gives n_groups={n_groups!r}; the nearest are {sorted(near.tolist())}"
                )
            level = self.levels[self.counts == n_groups][0]
        elif not options.is_number(level, 0, 1):
            raise OptionError(f"level must be from 0 to 1, not {level!r}")
        if not len(self.links):
            return np.zeros(1, np.int64)
        found = hierarchy.fcluster(self.links, 1 - self._meant(level) + _ROUNDING, "distance")
        _, firsts, groups = np.unique(found, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(firsts))[groups]

    def best_level(self, X: Any) -> float:
        rows, _ = to_rows(X)
        if len(rows) != len(self.links) + 1:
            raise InputError(f"X has {len(rows)} rows, but the relation has {len(self.links) + 1}")
        allowed = self.levels[(self.counts >= 2) & (self.counts <= max(2, math.sqrt(len(rows))))]
        # Ties can leave no cut that small; then the coarsest will do.
        levels = allowed if len(allowed) else self.levels[:2][-1:]
        return float(max(levels, key=lambda level: f_statistic(rows, self.cut(level))))

    @property
    def digits(self) -> int:
        """How many decimals tell the levels apart."""
        return next((d for d in range(LEAST_DIGITS, 13) if np.diff(self.levels.round(d)).all()), 13)

    def _meant(self, level: float) -> float:
        """The level that was printed as `level`, if there is just one; it may be a little lower."""
        for digits in range(LEAST_DIGITS, 14):
            if round(level, digits) == level:
                close = self.levels[np.abs(self.levels - level) <= 0.5 * 10.0**-digits + 1e-15]
                if len(close) <= 1:
                    return float(close[0]) if len(close) else level
        return level


def cut(E: Any, level: float | None = None, n_groups: int | None = None) -> Array:
    """Return each row's group at λ = `level`, or with `n_groups`, numbered in the rows' order."""
    return Tree(E, len(E)).cut(level, n_groups)


def levels(E: Any) -> Array:
    """Return the distinct values of the closure, rising. Each gives another grouping."""
    return Tree(E, len(E)).levels


def best_level(E: Any, X: Any) -> float:
    """Return the λ with the highest F, among those that give from 2 to √n groups."""
    return Tree(E, len(E)).best_level(X)


def f_statistic(X: Any, groups: Any) -> float:
    """The variance between the groups over that within them."""
    rows, _ = to_rows(X)
    _, which, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(which, column) for column in rows.T], axis=1) / sizes[:, None]
    between = sizes @ ((means - rows.mean(axis=0)) ** 2).sum(axis=1)
    within = ((rows - means[which]) ** 2).sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(between / (len(sizes) - 1) / (within / (len(rows) - len(sizes))))


def _relation(gaps: Array) -> Array:
    matrix = squareform(gaps)
    return np.subtract(1, matrix, out=matrix)


def _check_size(n_rows: int, max_rows: int) -> None:
    if n_rows > max_rows:
        raise InputError(
            f"a relation of {n_rows:,} rows would need {_BYTES_FOR_A_PAIR * n_rows**2 / 1e9:,.1f} "
            f"GB of memory, "
            f"and the limit is {max_rows:,} rows; raise max_rows, or use fuzzy c-means"
        )
