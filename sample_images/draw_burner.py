"""Draw burner.png, a synthetic flame with distinct zones: python sample_images/draw_burner.py"""

from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

# Colour against heat: the furnace, then the outer, middle and inner zones, with short blends.
HEAT = (0.0, 0.16, 0.24, 0.44, 0.52, 0.70, 0.78, 1.0)
COLORS = np.array([
    (14, 12, 20), (38, 16, 20), (160, 38, 18), (196, 62, 20),
    (246, 140, 28), (254, 172, 48), (255, 238, 176), (255, 252, 232),
])  # fmt: skip


def burner(power: float = 1.0, seed: int = 0, height: int = 480, width: int = 720) -> NDArray[Any]:
    """Return a frame of a flame that blows from the left; at power 0 it is out."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    eddies = np.zeros((2, height, width))
    for size, weight in ((0.07, 1.0), (0.025, 0.45), (0.01, 0.15)):
        field = gaussian_filter(rng.normal(size=eddies.shape), (0, size * height, size * width))
        eddies += weight * field / field.std()
    along = np.clip((x - 0.04) / (0.95 * max(power, 1e-6)) + 0.06 * x * eddies[0], 0, 1)
    across = (y - 0.54 + 0.1 * x**2 + 0.04 * x * eddies[1]) / (0.06 + 0.3 * np.sqrt(along))
    heat = np.exp(-(across**2)) * (1 - along**1.8) * np.clip((x - 0.03) / 0.04, 0, 1)
    image = np.stack([np.interp(heat, HEAT, channel) for channel in COLORS.T], axis=-1)
    image[(x < 0.05) & (np.abs(y - 0.54) < 0.08)] = 46, 48, 56  # the nozzle
    return np.clip(image + rng.normal(0, 2, image.shape), 0, 255).astype(np.uint8)


if __name__ == "__main__":
    iio.imwrite(Path(__file__).with_name("burner.png"), burner())
