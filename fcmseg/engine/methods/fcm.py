"""Fuzzy c-means (Dunn, 1973; Bezdek, 1981)."""

from fcmseg.engine.iteration import Iteration, fuzzy
from fcmseg.engine.methods.method import Method
from fcmseg.engine.settings import USUAL_M
from fcmseg.engine.solver import Solver

LOWER_M = (1.5, 1.3, 1.2, 1.1, 1.05)  # in many dimensions, the centres collapse at m = 2


class FuzzyCMeans(Method):
    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        return fuzzy(dims, m)

    def iterations_to_try(self, solver: Solver) -> list[Iteration]:
        values = (solver.m,) if solver.settings.m else (USUAL_M, *LOWER_M)
        return [fuzzy(solver.dims, m) for m in values]


FCM = FuzzyCMeans("fcm")
