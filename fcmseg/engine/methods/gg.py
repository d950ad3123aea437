"""Gath and Geva (1989): FCM in which each class has a shape, a volume and a prior of its own."""

from dataclasses import replace

import numpy as np

from fcmseg.engine import starts
from fcmseg.engine.descent import Plan, Run, descend
from fcmseg.engine.iteration import Iteration, State, fuzzy, one
from fcmseg.engine.methods.fcm import FCM
from fcmseg.engine.methods.gk import WHITENING
from fcmseg.engine.methods.method import Method
from fcmseg.engine.methods.pcm import point_size
from fcmseg.engine.samples import Planes, Sweepable
from fcmseg.engine.solver import Solution, Solver
from fcmseg.kernels import covariances, mixtures
from fcmseg.kernels.views import Array

PRIOR = State("prior", one, positive=True)
LOG_VOLUME = State("log_volume", lambda dims: np.zeros(1))
# Of the data's mean variance along an axis. In a photo that is half a grey level's deviation:
# with less, a class shrinks onto one colour.
FLOOR = 1e-4
RANKING_FLOOR = 1e-2  # the same for the small set, whose bins are some 16 grey levels wide
CLEARLY = 1e-3  # a gain in log-likelihood that is not just a run stopped a little later
MOST_RUNS = 4  # from FCM's different optima; it seldom has more


class GathGeva(Method):
    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        plain = fuzzy(dims, m)
        return replace(
            plain,
            distance=(covariances.whitened, mixtures.add_volumes_and_priors),
            rule=(mixtures.exponential,),
            add=(*plain.add, covariances.add_scatters),
            update=mixtures.update_gaussians,
            state=(WHITENING, PRIOR, LOG_VOLUME),
            floor=floor,
            accelerated=False,
            round_classes=False,
        )

    def fit(self, solver: Solver, count: int) -> Solution:
        fuzzy_plan, finished = FCM.solve(solver.converging(), count)
        if solver.given is None:
            finished = self._most_likely(solver, fuzzy_plan, finished)
        iteration = self.iteration(solver.dims, fuzzy_plan.iteration.m, _floor(solver, FLOOR))
        plan = solver.plan(iteration)
        # On bins it ends elsewhere, since a class can shrink onto one.
        run = solver.converge_exactly(plan, _from_fcm(solver.exact, iteration, finished.prototypes))
        # Its distance is a volume, and not a squared length.
        return replace(solver, unit=solver.unit ** (solver.dims / 2)).solution(plan, run)

    def fit_points(self, solver: Solver, points: Array) -> Solution:
        iteration = self.iteration(solver.dims, solver.m, _floor(solver, FLOOR))
        prototypes = iteration.prototypes_at(points)
        iteration.state_of(prototypes, WHITENING)[:] /= np.sqrt(point_size(solver))
        return Solution(iteration, prototypes, 0.0, [], True)

    def _most_likely(self, solver: Solver, fuzzy_plan: Plan, best: Run) -> Run:
        """Return the finished FCM run that leads to the most likely mixture of the small set.

        FCM's best may have split a large class, and left two small ones together.
        """
        sets, ends = solver.sets, FCM.search(solver, len(best.prototypes)).ends
        optima = descend(
            sets.small, starts.loose(fuzzy_plan, sets), np.array([best.prototypes, *ends])
        )
        # The first is the best again, on the small set.
        rivals = optima.prototypes[[0, *starts.distinct_best(optima, sets, MOST_RUNS)]]
        iteration = self.iteration(
            solver.dims, fuzzy_plan.iteration.m, _floor(solver, RANKING_FLOOR)
        )
        begun = np.array([_from_fcm(sets.small, iteration, centers) for centers in rivals])
        runs = descend(sets.small, starts.loose(solver.plan(iteration), sets), begun)
        scores = np.array([_log_likelihood(sets.small, iteration, own) for own in runs.prototypes])
        if scores.max() <= scores[0] + CLEARLY:
            return best
        return solver.converge(fuzzy_plan, rivals[scores.argmax()])


def _floor(solver: Solver, share: float) -> float:
    return max(share * solver.sets.spread**2 / solver.dims, point_size(solver))


def _from_fcm(source: Sweepable, iteration: Iteration, centers: Array) -> Array:
    """One update from FCM's memberships gives the first shapes and priors."""
    distance = *fuzzy(iteration.dims, iteration.m).distance, mixtures.logarithm
    once = Plan(replace(iteration, distance=distance), -1.0, 1)
    return descend(source, once, iteration.prototypes_at(centers)[None]).prototypes[0]


def _log_likelihood(samples: Planes, iteration: Iteration, prototypes: Array) -> float:
    """That of the mean sample, less a constant."""
    dims, terms = iteration.dims, []
    for prototype in prototypes:
        whitening, prior, log_volume = (
            iteration.state_of(prototype, part) for part in iteration.state
        )
        white = (samples.values - prototype[:dims]) @ whitening.reshape(dims, dims)
        terms.append(np.log(prior) - log_volume - (white * white).sum(axis=1) / 2)
    return float(np.average(np.logaddexp.reduce(terms), weights=samples.weights))
