"""Possibilistic fuzzy c-means (Pal, Pal, Keller and Bezdek, 2005), with a = b = 1 and p = 2."""

from dataclasses import replace

from fcmseg.engine.iteration import Iteration, fuzzy
from fcmseg.engine.methods.pcm import ETA, WithEta
from fcmseg.kernels import typicality


class PossibilisticFuzzyCMeans(WithEta):
    def iteration(self, dims: int, m: float, floor: float = 0.0) -> Iteration:
        plain = fuzzy(dims, m)
        rule = typicality.keep_typicalities, *plain.rule, typicality.add_typicalities
        return replace(plain, rule=rule, state=(ETA,))
