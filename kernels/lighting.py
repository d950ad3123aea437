"""Take the light out of pixels."""

from typing import Any

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.powers import exp2
from fcmseg.kernels.views import View

F = np.float32


@kernel
def divide(
    values: View, logs: View, low: float, high: float, clipped: float, is_whole: bool, out: View
) -> None:
    """By the light, whose natural logarithms are `logs`. Values from `clipped` on are kept."""
    kind: Any = out.dtype
    lowest, highest, top = kind(low), kind(high), F(clipped)
    for row in range(len(out)):
        source, own, target = values[row], logs[row], out[row]
        for k in range(len(target)):
            value = source[k] * exp2(F(-1 / np.log(2)) * own[k])
            value = minimum(maximum(np.rint(value) if is_whole else value, lowest), highest)
            target[k] = source[k] if source[k] >= top else value
