"""The table of methods. A method is a rule and a row here, never another solver."""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.kernels import distances, rules, sums
from fcmseg.kernels.jit import Array, Step


@dataclass(frozen=True)
class Method:
    rule: Step
    measure: Step = distances.euclidean
    add: Step = sums.add_means
    update: Step = sums.update_center
    leaps: bool = True  # SQUAREM keeps its answer
    repels: bool = True  # its centres stay apart
    needs_eta: bool = False  # it takes its start and its scales from FCM
    lands: bool = False  # its centres land on samples: no coarse search, and one start

    @property
    def hard(self) -> bool:
        return self.rule is rules.hcm

    @property
    def has_shapes(self) -> bool:
        return self.update is sums.update_shape

    def blank(self, centers: Array) -> Array:
        """Return classes at `centers` (any leading axes), round and of scale 1."""
        dims = centers.shape[-1]
        extra = np.eye(dims).ravel() if self.has_shapes else 1.0
        classes = np.empty((*centers.shape[:-1], dims + np.size(extra)))
        classes[..., :dims], classes[..., dims:] = centers, extra
        return classes


_LEE = Method(rules.lee, leaps=False, repels=False, lands=True)
METHODS = {
    "fcm": Method(rules.fcm),
    "hcm": Method(rules.hcm),
    "pcm": Method(rules.pcm, distances.relative, leaps=False, repels=False, needs_eta=True),
    "lee": _LEE,
    "pcm1": _LEE,
    "pfcm": Method(rules.pfcm, needs_eta=True),
    "gk": Method(rules.fcm, distances.shaped, sums.add_scatters, sums.update_shape, leaps=False),
}
CLOSEST_SAMPLE = Method(rules.closest_sample)
_AT_2 = {
    name: replace(row, rule=rules.fcm_square)
    for name, row in METHODS.items()
    if row.rule is rules.fcm
}


def method_for(name: str, m: float) -> Method:
    return _AT_2[name] if m == 2 and name in _AT_2 else METHODS[name]


def updating_eta(method: Method) -> Method:
    """The same method with η estimated anew at each sweep, which leaves no objective to guard."""
    return replace(method, add=sums.add_spreads, update=sums.update_scale, leaps=False)
