"""The arithmetic of those recipes of `find` that look at every pixel. Rows are flat float32."""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.views import View

F = np.float32


@kernel
def excess_green(planes: View, out: View) -> None:
    """Green less a mean of red and blue; but little for turquoise, and for yellow."""
    red, green, blue = planes[0], planes[1], planes[2]
    for k in range(len(out)):
        over_red, over_blue = green[k] - red[k], green[k] - blue[k]
        excess = minimum(F(0.62) * over_red + F(0.38) * over_blue, F(2) * over_blue)
        out[k] = minimum(excess, F(2) * over_red + F(0.2))


@kernel
def leaves(
    excess: View, green: View, wide_excess: View, wide_green: View,
    edge: float, span: float, sharpening: float, by_brightness: float, out: View,
) -> None:  # fmt: skip
    """0.5 where the excess is at `edge`; sharpened, and near that also moved by the brightness."""
    at, gain, sharpen, by_green = F(edge), F(1 / span), F(sharpening), F(by_brightness)
    for k in range(len(out)):
        own = F(0.5) + gain * (excess[k] - at)
        gate = minimum(maximum(F(3) * own - F(0.5), F(0)), F(1))
        details = sharpen * (gain * (excess[k] - wide_excess[k])) + by_green * (
            green[k] - wide_green[k]
        )
        out[k] = own + gate * details


@kernel
def lack_of_light(paper: View, grey: View) -> None:
    """In place: the share of the paper's light that is lacking. Noise in black stays small."""
    for k in range(len(grey)):
        grey[k] = maximum((paper[k] - grey[k]) / (maximum(paper[k], F(0)) + F(0.02)), F(-1))
