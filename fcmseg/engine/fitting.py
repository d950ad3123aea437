"""From samples and settings to classes."""

from dataclasses import dataclass

import numpy as np

from fcmseg.engine import validity
from fcmseg.engine.classes import Classes
from fcmseg.engine.methods.method import Method, method_named
from fcmseg.engine.sample_sets import SampleSets
from fcmseg.engine.settings import Settings
from fcmseg.engine.solver import Solution, Solver, TextbookSolver
from fcmseg.kernels.views import Array

USUAL_AUTO_CLASSES, MOST_AUTO_CLASSES = 10, 30
PAST_THE_BEST = 3  # counts that "auto" tries beyond its best so far


@dataclass
class Fit:
    classes: Classes
    solution: Solution
    scores: dict[int, float] | None  # of each count that "auto" tried


def classes_to_expect(settings: Settings) -> int:
    return USUAL_AUTO_CLASSES if settings.n_clusters == "auto" else int(settings.n_clusters)


def fit_classes(
    sets: SampleSets, settings: Settings, given: Array | None = None, unit: float = 1.0
) -> Fit:
    """`given` are start centres in coordinates, each of which is `unit` long."""
    kind = TextbookSolver if given is not None and settings.tol == 0 else Solver
    solver, method = kind(sets, settings, given, unit), method_named(settings.method)
    scores = _scores(solver, method) if settings.n_clusters == "auto" else None
    count = settings.n_clusters if scores is None else _best(scores)
    points = solver.few_values(count)
    solution = method.fit(solver, count) if points is None else method.fit_points(solver, points)
    live = len(solution.prototypes)
    if live < count:
        amount = (
            f"is only 1 distinct {sets.noun}"
            if live == 1
            else f"are only {live} distinct {sets.noun}s"
        )
        solution.warnings.append(f"there {amount} for {count} classes; the spare classes are empty")
    if not solution.converged and settings.tol:
        solution.warnings.append(
            f"{method.name} had not converged after max_iter={settings.max_iter}; raise max_iter"
        )
    classes = Classes(method, solution.iteration, solution.prototypes, np.arange(live), count)
    return Fit(classes, solution, scores)


def _scores(solver: Solver, method: Method) -> dict[int, float]:
    """The fuzzy silhouette of the coarse samples, for each count worth trying."""
    sets, counting = solver.sets, method_named(method.counted_by)
    points = sets.few_values(USUAL_AUTO_CLASSES)
    n_distinct = len(sets.coarse if points is None else points)
    # With a class for nearly each row, a table's silhouette is perfect and means nothing.
    most = min(n_distinct, max(2, int(sets.n_samples // 3)), MOST_AUTO_CLASSES)
    scores: dict[int, float] = {}
    for count in range(2, most + 1):
        if count > max(USUAL_AUTO_CLASSES, _best(scores) + PAST_THE_BEST):
            break
        plan, run, _ = counting.search(solver, count)
        classes = Classes(counting, plan.iteration, run.prototypes, np.arange(count), count)
        scores[count] = validity.silhouette(sets.coarse, classes)
    return scores


def _best(scores: dict[int, float]) -> int:
    return max(scores, key=scores.__getitem__, default=1)
