"""Hard c-means, which is k-means."""

from fcmseg.engine.iteration import Iteration, hard
from fcmseg.engine.methods.method import Method


class HardCMeans(Method):
    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        return hard(dims, m)
