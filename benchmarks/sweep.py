"""Every feature on every kind of image, to find the worst gap: python benchmarks/sweep.py [DATA]"""

import functools
import itertools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from common import (
    FCMSEG,
    Array,
    against,
    command,
    duration,
    photo_files,
    resized,
    run_parts,
    table,
    timed,
)
from PIL import Image

import fcmseg
from fcmseg.engine.methods import METHODS
from fcmseg.io import formats
from fcmseg.io.raster import Request

SIZES = {"64x64": (64, 64), "0.26 MP": (416, 624), "2 MP": (1152, 1736), "20 MP": (3648, 5472)}
COUNTS = (2, 4, 8, 32)


@functools.cache
def mosaic(data: Path | None) -> Image.Image:
    """Twelve video frames, which are not the photos that the solver's settings were chosen on."""
    files = sorted((data / "fire").glob("*/*.jpg"))[::4] if data else photo_files(data)
    frames = [resized(path, 1080, 1920) for path in itertools.islice(itertools.cycle(files), 12)]
    return Image.fromarray(np.vstack([np.hstack(frames[i : i + 3]) for i in range(0, 12, 3)]))


@functools.lru_cache(4)
def kinds(data: Path | None, size: str) -> dict[str, Array]:
    rng, (height, width) = np.random.default_rng(0), SIZES[size]
    shape, inks = (height, width, 3), rng.integers(0, 256, (40, 3), np.uint8)
    blocks = rng.integers(len(inks), size=(16, 16))[
        np.ix_(np.arange(height) * 16 // height, np.arange(width) * 16 // width)
    ]
    return {
        "photo": np.array(mosaic(data).resize((width, height), Image.Resampling.LANCZOS)),
        "flat drawing": inks[blocks],
        "uniform noise": rng.integers(0, 256, shape, np.uint8),
        "Gaussian noise": np.clip(128 + 25 * rng.standard_normal(shape, np.float32), 0, 255).astype(
            np.uint8
        ),
        "near-constant": rng.integers(127, 130, shape, np.uint8),
    }


def images(data: Path | None) -> str:
    """No image may cost over 5x a photo of its size; a smaller one, 5x a photo of 2 MP."""
    times = {
        (size, count, kind): timed(functools.partial(fcmseg.segment, image, count), 0.1)
        for size in SIZES
        for count in COUNTS
        for kind, image in kinds(data, size).items()
    }
    names, rows = list(kinds(data, "64x64")), []
    for size, count in itertools.product(SIZES, COUNTS):
        own = [times[size, count, kind] for kind in names]
        worst = max(own) / times["20 MP" if size == "20 MP" else "2 MP", count, "photo"]
        rows.append(
            (size, count, *map(duration, own), against(f"{size}, {count}", worst, 5, higher=False))
        )
    return table(("size", "classes", *names, "worst over a photo (target)"), rows)


def by_chunks(image: Array) -> Array:
    chunks = da.from_array(image, (2048, 2048, 3), name=False)
    return np.asarray(fcmseg.segment(chunks, 4).labels)


def calls(data: Path | None) -> str:
    photo = kinds(data, "0.26 MP")["photo"]
    result = fcmseg.segment(photo, 4)
    taught = fcmseg.teach(photo, fcmseg.segment(photo, 4, superpixels=True).labels)

    def using(**options: Any) -> Callable[[Array], Any]:
        return lambda image: functools.partial(
            fcmseg.segment, image, **{"n_clusters": 4, **options}
        )

    def viewing(view: Callable[[Any], Any]) -> Callable[[Array], Any]:
        return lambda image: functools.partial(view, fcmseg.segment(image, 4))

    ways: dict[str, Callable[[Array], Any]] = {
        "a copy of the pixels": lambda image: image.copy,
        "defaults": using(),
        **{f"`{name}`": using(method=name) for name in list(METHODS)[1:] if name != "pcm1"},
        "`m=1.5`": using(m=1.5),
        "Lab": using(color_space="lab"),
        '`"auto"`': using(n_clusters="auto"),
        "`genetic`": using(init="genetic"),
        "`mask`": lambda image: using(mask=image[..., 0] >= np.median(image[::9, ::9, 0]))(image),
        "float32": lambda image: using()(image.astype(np.float32)),
        "6 bands": lambda image: using(channel_axis=-1)(np.dstack([image, image[::-1]])),
        "`smooth`": using(smooth="auto"),
        "`superpixels`": using(superpixels=True),
        "`min_size`": using(min_size=20),
        "`fit`": lambda image: functools.partial(fcmseg.fit, [image], 4),
        "`model.segment`": lambda image: functools.partial(result.model.segment, image),
        "a taught model": lambda image: functools.partial(taught.segment, image),
        "`overlay`": viewing(lambda found: found.overlay()),
        "`regions`": viewing(lambda found: found.regions()),
        "Dask": lambda image: functools.partial(by_chunks, image),
    }
    rows = []
    for name, way in ways.items():
        cells = [duration(timed(way(kinds(data, size)["photo"]), 0.1)) for size in SIZES]
        others = {kind: timed(way(image), 0.1) for kind, image in kinds(data, "2 MP").items()}
        worst = max(others, key=others.__getitem__)
        rows.append((name, *cells, f"{duration(others[worst])}, {worst}"))
    return table(("4 classes, on a photo of", *SIZES, "the slowest kind at 2 MP"), rows)


def interfaces(data: Path | None) -> str:
    rows = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder, count = Path(name, "in"), 4 if size == "20 MP" else 40
            folder.mkdir()
            Image.fromarray(kinds(data, size)["photo"]).save(path := folder / "0.jpg", quality=90)
            for number in range(1, count):
                shutil.copy(path, folder / f"{number}.jpg")
            places = (Path(name, str(number)) for number in itertools.count())

            def batch(folder: Path = folder, places: Any = places, **options: Any) -> Any:
                return fcmseg.segment_folder(folder, next(places), 4, **options)

            times = [
                timed(functools.partial(formats.read, path, Request(10**9))),
                timed(functools.partial(fcmseg.segment, path, 4)),
                min(
                    command(*FCMSEG, "segment", path, "-c", 4, "-o", next(places))[0]
                    for _ in range(2)
                ),
                *(
                    timed(functools.partial(batch, **more)) / count
                    for more in ({}, {"each": True}, {"smooth": "auto"}, {"superpixels": True})
                ),
            ]
        rows.append((size, *map(duration, times)))
    header = (
        "JPEG",
        "decoding",
        "`segment(path)`",
        "the command",
        "batch, a file",
        "with `each`",
        "with `smooth`",
        "with `superpixels`",
    )
    return table(header, rows)


if __name__ == "__main__":
    run_parts(
        __doc__, {"sweep-images": images, "sweep-calls": calls, "sweep-interfaces": interfaces}
    )
