"""The sample images, as napari's layer data."""

from collections.abc import Callable
from importlib import resources
from typing import Any

import imageio.v3 as iio


def _sample(file: str) -> Callable[[], list[Any]]:
    def layers() -> list[Any]:
        data = resources.files("fcmseg.sample_images").joinpath(file).read_bytes()
        return [
            (iio.imread(data, mode="RGB"), {"name": file.partition(".")[0], "rgb": True}, "image")
        ]

    return layers


burner, candle, page = _sample("burner.png"), _sample("candle.png"), _sample("page.png")
hillside, mountains = _sample("hillside.jpg"), _sample("mountains.jpg")
