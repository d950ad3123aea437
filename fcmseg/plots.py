"""Pictures of results, with matplotlib. Each function returns its figure."""

import warnings
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy.cluster import hierarchy

import fcmseg.relation as relation
from fcmseg.api.segmenting import segment
from fcmseg.engine.methods import METHODS
from fcmseg.engine.normalizing import to_rows
from fcmseg.engine.settings import DEFUZZIFIERS, STARTS
from fcmseg.errors import ClusteringWarning, InputError
from fcmseg.palettes import distinct_palette
from fcmseg.results import Clustering, Result

MOST_LEAVES = 60
SHEET_COLUMNS = 4


def points(
    X: Any, result: Clustering[Any], columns: tuple[int, int] | None = None, ax: Axes | None = None
) -> Any:
    """Rows coloured by membership, with the centres.

    More than two columns are shown on their first two principal axes, unless `columns` are given.
    """
    rows, names = to_rows(X)
    count, ax = rows.shape[1], _axes(ax)
    if columns is None and count > 2:
        view = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:2].T
        titles = ["first principal axis", "second principal axis"]
    else:
        chosen = list(columns or (0, count - 1))
        view = np.eye(count)[:, chosen]
        titles = [names[i] if names else f"column {i}" for i in chosen]
    u = result.memberships / np.maximum(result.memberships.sum(axis=1, keepdims=True), 1e-300)
    colors = distinct_palette()[np.arange(u.shape[1]) % 255] / 255
    (xs, ys), (center_xs, center_ys) = (rows @ view).T, (result.centers @ view).T
    ax.scatter(xs, ys, c=np.clip(u @ colors, 0, 1), s=14, linewidths=0)
    ax.scatter(center_xs, center_ys, c=colors, s=160, marker="X", edgecolors="black")
    ax.set_xlabel(titles[0], parse_math=False)
    ax.set_ylabel(titles[1], parse_math=False)
    return ax.figure


def dendrogram(
    E: Any, names: Any = None, level: float | None = None, ax: Axes | None = None
) -> Any:
    """The groups of a relation against λ, with a line at `level`."""
    ax = _axes(ax)
    hierarchy.dendrogram(
        relation.linkage(E, len(E)),
        p=MOST_LEAVES,
        truncate_mode="lastp",
        labels=None if names is None else [str(name).replace("$", r"\$") for name in names],
        color_threshold=None if level is None else 1 - level + 1e-9,
        ax=ax,
    )
    ax.yaxis.set_major_formatter(lambda height, _: f"{1 - height:.4g}")
    ax.set_ylabel("λ")
    if level is not None:
        ax.axhline(1 - level, color="grey", linestyle="--")
    return ax.figure


def validity(result: Result[Any], ax: Axes | None = None) -> Any:
    """The score of each count that n_clusters="auto" tried."""
    if not result.scores:
        raise InputError('this result has no scores; pass n_clusters="auto"')
    ax = _axes(ax)
    ax.plot(list(result.scores), list(result.scores.values()), marker="o")
    ax.axvline(len(result.centers), color="grey", linestyle="--")
    ax.set(xlabel="classes", ylabel="fuzzy silhouette", xticks=list(result.scores))
    return ax.figure


def sheet(image: Any, n_clusters: int = 3, **options: Any) -> Any:
    """One image under each method, start and defuzzifier."""
    choices = (("method", METHODS), ("init", STARTS), ("defuzzify", DEFUZZIFIERS))
    panels = [(name, value) for name, values in choices for value in values]
    n_rows = -(-(1 + len(panels)) // SHEET_COLUMNS)
    figure, grid = plt.subplots(
        n_rows, SHEET_COLUMNS, figsize=(13, 2.6 * n_rows), layout="constrained"
    )
    for ax, (name, value) in zip(grid.flat[1:], panels, strict=False):
        with warnings.catch_warnings(action="ignore", category=ClusteringWarning):
            before, after = np.hsplit(
                segment(image, n_clusters, **{**options, name: value}).preview(), 2
            )
        ax.imshow(after)
        ax.set_title(f'{name}="{value}"')
    grid[0, 0].imshow(before)
    for ax in grid.flat:
        ax.set_axis_off()
    for ax in grid.flat[1 + len(panels) :]:
        ax.remove()
    return figure


def _axes(ax: Axes | None) -> Axes:
    return ax or plt.subplots(layout="constrained")[1]
