"""Lee's rule (1994) and PCM1 (Li and Yu, 2005).

Both are u = (scale / d)^(1/(m-1)), so they move the centres alike. A centre soon lands on a sample,
and the objective can then rank nothing: there is one start, on the exact samples.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.engine.descent import descend
from fcmseg.engine.iteration import Iteration, State, fuzzy, one
from fcmseg.engine.methods.method import USE_PFCM, Method
from fcmseg.engine.methods.pcm import point_size
from fcmseg.engine.samples import Coordinates, Source
from fcmseg.engine.settings import USUAL_M
from fcmseg.engine.solver import Solution, Solver
from fcmseg.kernels import typicality
from fcmseg.kernels.rules import TINY
from fcmseg.kernels.sums import OBJECTIVE
from fcmseg.kernels.views import Array

SCALE = State("scale", one)
FLOOR = 1e-12  # of the total variance: the distance of a sample that lies on a centre
COINCIDING = 1e-3  # of the spread


@dataclass(frozen=True)
class _Rescaled:
    """Samples whose sweep first scales each class by its least distance, to keep powers in range.

    In place of the objective it gives log Σ Σ w d^(1/(1-m)), from which both objectives follow.
    """

    source: Source

    @property
    def coordinates(self) -> Coordinates:
        return self.source.coordinates

    def sweep(self, iteration: Iteration, prototypes: Array) -> Array:
        scales = iteration.state_of(prototypes, SCALE)[:, 0]
        scales[:] = (
            1
            / self.source.sweep(_closest(iteration.dims, iteration.floor), prototypes)[:, OBJECTIVE]
        )
        sums = self.source.sweep(iteration, prototypes)
        logarithms = np.log(sums[:, OBJECTIVE]) - np.log(scales) / (iteration.m - 1)
        sums[:, OBJECTIVE] = np.logaddexp.reduce(logarithms) / len(sums)
        return sums


@functools.lru_cache(8)
def _closest(dims: int, floor: float) -> Iteration:
    """Its sweep gives 1 / d of each class's closest sample, in place of the objective."""
    rule = (typicality.closest_sample,)
    return replace(fuzzy(dims, USUAL_M), rule=rule, add=(), floor=floor, join=np.maximum)


class Lee(Method):
    thins = False

    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        return replace(
            fuzzy(dims, m),
            rule=(typicality.inverse_power,),
            state=(SCALE,),
            floor=floor,
            accelerated=False,
            repels=False,
        )

    def fit(self, solver: Solver, count: int) -> Solution:
        sets, iteration = solver.sets, self._floored(solver)
        plan, source = solver.plan(iteration), _Rescaled(solver.compact)
        if solver.given is None:
            start = self.draw(solver.settings.init)(sets, plan, count, 1, solver.rng())
        else:
            start = iteration.prototypes_at(solver.given)[None]
        run = descend(source, plan, start)[0]
        last = source.sweep(iteration, run.prototypes)[:, OBJECTIVE].sum()
        with np.errstate(over="ignore"):
            scale, objectives = self.scale_and_objectives(solver, np.array([*run.history, last]))
        iteration.state_of(run.prototypes, SCALE)[:] = scale
        *history, objective = objectives.tolist()
        converged = run.shift <= max(plan.tolerance, 0)
        solution = Solution(iteration, run.prototypes, objective, history, converged)
        if solver.coincide(run.prototypes[:, : solver.dims], COINCIDING * sets.spread):
            solution.warnings.append(f"some centres of {self.name} coincide; {USE_PFCM}")
        return solution

    def scale_and_objectives(self, solver: Solver, logarithms: Array) -> tuple[float, Array]:
        """Lee's scale makes all memberships sum to the total weight."""
        n = solver.sets.total_weight
        scales = np.exp((solver.m - 1) * (np.log(n) - logarithms))
        return scales[-1], n * scales * solver.unit**2

    def fit_points(self, solver: Solver, points: Array) -> Solution:
        iteration = self._floored(solver)
        prototypes = iteration.prototypes_at(points)
        iteration.state_of(prototypes, SCALE)[:] = point_size(solver)
        return Solution(iteration, prototypes, 0.0, [], True)

    def _floored(self, solver: Solver) -> Iteration:
        return self.iteration(solver.dims, solver.m, max(FLOOR * solver.sets.spread**2, TINY))


class Pcm1(Lee):
    def scale_and_objectives(self, solver: Solver, logarithms: Array) -> tuple[float, Array]:
        """PCM1's scale is 1 in the data's own units."""
        m, unit = solver.m, solver.unit
        return unit**-2, (1 - m) * np.exp(logarithms - 2 * np.log(unit) / (m - 1))
