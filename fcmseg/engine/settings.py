"""The options that the engine reads. This module imports no kernel: `fcmseg --help` reads it."""

from dataclasses import dataclass
from typing import Any

STARTS = ("hcm", "random", "memberships", "genetic")
DEFUZZIFIERS = ("max", "median", "mean")
NORMALIZATIONS = ("z-score", "min-max", "max")
USUAL_M = 2.0


@dataclass(frozen=True, eq=False)
class Settings:
    n_clusters: Any = 3
    method: str = "fcm"
    m: float | None = None
    eta: str = "fixed"
    init: Any = "hcm"
    n_init: Any = "auto"
    max_iter: int = 400
    tol: float = 4e-5  # one more iteration then moves a photo's centres by under 0.01 grey levels
    defuzzify: str = "max"
    random_state: int | None = 0

    @property
    def centers_given(self) -> bool:
        return not isinstance(self.init, str)
