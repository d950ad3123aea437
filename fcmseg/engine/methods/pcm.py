"""Possibilistic c-means (Krishnapuram and Keller, 1993). It takes its start and its η from FCM."""

from dataclasses import replace

import numpy as np

from fcmseg.engine.descent import Plan, Run
from fcmseg.engine.iteration import Iteration, State, fuzzy, one
from fcmseg.engine.methods.fcm import FCM
from fcmseg.engine.methods.method import Method
from fcmseg.engine.solver import Solution, Solver
from fcmseg.kernels import typicality
from fcmseg.kernels.sums import MASS
from fcmseg.kernels.views import Array

ETA = State("eta", one, positive=True)  # the squared distance at which typicality is a half


def point_size(solver: Solver) -> float:
    """A squared distance too small to matter, for a class that is a single point."""
    return max(1e-12 * solver.sets.spread**2, solver.sets.rounding**2, 1e-12)


class WithEta(Method):
    """What PCM and PFCM share."""

    def solve(self, solver: Solver, count: int) -> tuple[Plan, Run]:
        plan, start = self.start(solver, count)
        return plan, solver.converge(plan, start)

    def start(self, solver: Solver, count: int) -> tuple[Plan, Array]:
        """Take η from a finished FCM run."""
        plan, run = FCM.solve(solver.converging(), count)
        return self.start_at(solver, run.prototypes, plan.iteration.m)

    def start_at(self, solver: Solver, centers: Array, m: float) -> tuple[Plan, Array]:
        """Take η from FCM's memberships at `centers`, and begin there unless others are given."""
        iteration = self.iteration(solver.dims, m)
        prototypes = iteration.prototypes_at(centers)
        sums = solver.exact.sweep(_updating_eta(fuzzy(solver.dims, m)), prototypes)
        eta = sums[:, -1:] / np.maximum(sums[:, [MASS]], 1e-300)
        iteration.state_of(prototypes, ETA)[:] = np.maximum(eta, typicality.LEAST_ETA)
        if solver.given is not None:
            given = solver.parted(solver.given) if iteration.repels else solver.given
            prototypes[:, : solver.dims] = given
        return solver.plan(iteration), prototypes

    def fit_points(self, solver: Solver, points: Array) -> Solution:
        solution = super().fit_points(solver, points)
        solution.iteration.state_of(solution.prototypes, ETA)[:] = point_size(solver)
        return solution


class PossibilisticCMeans(WithEta):
    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        plain = fuzzy(dims, m)
        return replace(
            plain,
            distance=(*plain.distance, typicality.divide_by_eta),
            rule=(typicality.possibilistic_at_2 if m == 2 else typicality.possibilistic,),
            state=(ETA,),
            accelerated=False,
            repels=False,
        )

    def solve(self, solver: Solver, count: int) -> tuple[Plan, Run]:
        if solver.settings.eta == "fixed":
            return super().solve(solver, count)
        if solver.given is None:
            plan, start = self.start(solver, count)
        else:
            plan, start = self.start_at(solver, solver.given, solver.m)
        plan = replace(plan, iteration=_updating_eta(plan.iteration))
        # On wide bins, a class would shrink onto one that is not a sample.
        return plan, solver.converge_exactly(plan, start)

    def distance_unit(self, iteration: Iteration, prototypes: Array) -> float:
        return float(iteration.state_of(prototypes, ETA).mean())


def _updating_eta(iteration: Iteration) -> Iteration:
    """The same iteration with η estimated anew each time, which leaves no objective to guard."""
    return replace(
        iteration,
        add=(*iteration.add, typicality.add_spreads),
        update=typicality.update_centers_and_eta,
        state=(ETA,),
        accelerated=False,
    )
