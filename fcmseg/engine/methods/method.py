"""What a method says of itself. The defaults suit one that searches as FCM does."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass

from fcmseg.engine import starts
from fcmseg.engine.descent import Plan, Run
from fcmseg.engine.iteration import Iteration
from fcmseg.engine.methods import METHODS
from fcmseg.engine.solver import Found, Solution, Solver
from fcmseg.engine.starts import Draw
from fcmseg.forking import imported
from fcmseg.kernels.views import Array

USE_PFCM = 'its centres do not repel each other, as those of method="pfcm" do'


@dataclass(frozen=True)
class Method(ABC):
    name: str

    thins = True  # it may search on a sample, since `Solver.solve` checks what that has missed

    @abstractmethod
    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        """Its distance, rule, sums, update and state. A saved model labels by this too."""

    def iterations_to_try(self, solver: Solver) -> list[Iteration]:
        """A later one is taken only if the centres of the earlier collapse."""
        return [self.iteration(solver.dims, solver.m)]

    def draw(self, init: str) -> Draw:
        """How it starts, under the option `init`."""
        return starts.DRAWS[init]

    def solve(self, solver: Solver, count: int) -> tuple[Plan, Run]:
        return solver.solve(self.iterations_to_try(solver), count, self._draw_for(solver))

    def fit(self, solver: Solver, count: int) -> Solution:
        plan, run = self.solve(solver, count)
        solution, iteration = solver.solution(plan, run), plan.iteration
        if iteration.round_classes and solver.collapsed(run):
            advice = "try a lower m or fewer classes" if iteration.repels else USE_PFCM
            solution.warnings.append(
                f"some centres of {self.name} coincide at m={iteration.m:g}; {advice}"
            )
        return solution

    def fit_points(self, solver: Solver, points: Array) -> Solution:
        """With no more distinct samples than classes, each is a class."""
        iteration = self.iteration(solver.dims, solver.m)
        return Solution(iteration, iteration.prototypes_at(points), 0.0, [], True)

    @property
    def counted_by(self) -> str:
        """The method whose `search` chooses the number of classes."""
        return "fcm"

    def search(self, solver: Solver, count: int) -> Found:
        return solver.search(self.iterations_to_try(solver), count, self._draw_for(solver))

    def distance_unit(self, iteration: Iteration, prototypes: Array) -> float:
        """The squared length, in coordinates, that its distance calls 1."""
        return 1.0

    def _draw_for(self, solver: Solver) -> Draw:
        settings = solver.settings
        return self.draw("hcm" if settings.centers_given else settings.init)


@functools.cache
def method_named(name: str) -> Method:
    return imported(METHODS[name])(name)
