"""Time each feature against its target: python benchmarks/features.py [DATA]"""

import functools
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from common import (
    Array,
    against,
    duration,
    once,
    photo_files,
    photos,
    resized,
    run_parts,
    table,
    timed,
)
from peers import installed
from PIL import Image

import fcmseg
from fcmseg.api.benchmarking import ITERATIONS, distinct_start
from fcmseg.engine.methods import METHODS

Call = Callable[[Any], Any]
WITH_A_TARGET = "hcm", "pcm", "lee", "pcm1", "pfcm", "gk"
SHORTCUT = ", 1080p, by patches"
HEADER = "", "time", "against", "ratio (target)"


def versus(
    title: str,
    items: list[Any],
    ours: Call,
    name: str,
    theirs: Call,
    target: float | None,
    faster: bool = False,
) -> tuple[str, ...]:
    """The median ratio of two times: how much `faster` ours is, or else how much slower."""
    times = np.array(
        [
            (timed(functools.partial(ours, item)), timed(functools.partial(theirs, item)))
            for item in items
        ]
    )
    ratio = float(np.median(times[:, 1] / times[:, 0] if faster else times[:, 0] / times[:, 1]))
    mine, other = map(duration, np.median(times, axis=0))
    text = "{:.1f}x as fast" if faster else "{:.2f}x the time"
    shown = text.format(ratio) if target is None else against(title, ratio, target, text, faster)
    return title, mine, f"{name}, {other}", shown


def on(call: Call, index: int) -> Call:
    return lambda pair: call(pair[index])


def plain(image: Array, **options: Any) -> fcmseg.Segmentation:
    return fcmseg.segment(image, 4, **options)


def peak(call: Callable[[], Any]) -> int:
    call()
    tracemalloc.start()
    call()
    size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return size


def kernels(data: Path | None) -> str:
    def started(size: float) -> list[tuple[Array, Array]]:
        return [(image, distinct_start(image.reshape(-1, 3), 4)) for image in photos(data, size)]

    def equal(pair: tuple[Array, Array], m: float = 2, n_threads: int = 1) -> Any:
        return plain(pair[0], init=pair[1], m=m, tol=0, max_iter=ITERATIONS, n_threads=n_threads)

    def naive(pair: tuple[Array, Array]) -> Any:
        return fcmseg.reference.fcm(pair[0].reshape(-1, 3), pair[1], 2, ITERATIONS, 0).labels

    small, large = started(0.26), started(12)
    images = [image for image, _ in large]
    rows = [
        versus("Equal work, 0.26 MP", small, equal, "the reference", naive, 60, True),
        versus("Equal work, m = 1.7", small, lambda pair: equal(pair, 1.7), "m = 2", equal, 4),
        versus(
            "Equal work, two threads, 12 MP",
            large,
            lambda pair: equal(pair, 2, 2),
            "one",
            equal,
            1.6,
            True,
        ),
        versus(
            "Defaults, two threads, 12 MP",
            images,
            lambda x: plain(x, n_threads=2),
            "one",
            lambda x: plain(x, n_threads=1),
            1.6,
            True,
        ),
        *(
            versus(
                f"Lab, {size} MP",
                photos(data, size),
                lambda x: plain(x, color_space="lab"),
                "RGB",
                plain,
                2.5,
            )
            for size in (0.26, 2, 12)
        ),
    ]
    size = max(peak(functools.partial(plain, image)) * 3 / image.size for image in images)
    rows.append(
        ("Memory, 12 MP", "", "", against("memory", size, 5, "{:.2f} bytes a pixel", False))
    )
    return table(HEADER, rows)


def methods(data: Path | None) -> str:
    images = photos(data, 2)
    rows = [
        versus(f"`{name}`", images, functools.partial(plain, method=name), "`fcm`", plain, 10)
        for name in WITH_A_TARGET
    ]
    others = {f"`{name}`": {"method": name} for name in METHODS.keys() - {"fcm", *WITH_A_TARGET}}
    others['`pcm` with `eta="update"`'] = {"method": "pcm", "eta": "update"}
    for title, options in sorted(others.items()):
        seconds = np.median([timed(functools.partial(plain, x, **options)) for x in images])
        rows.append((f"{title}, which takes no shortcut", duration(seconds), "", ""))
    rows.append(
        versus(
            '`n_clusters="auto"`',
            images,
            lambda x: fcmseg.segment(x, "auto"),
            "4 classes",
            plain,
            15,
        )
    )
    return table(HEADER, rows)


def tables(data: Path | None) -> str:
    if not all(map(installed, ("skfuzzy", "tribbleclustering", "sklearn"))):
        return "scikit-fuzzy, tribble-clustering or scikit-learn is not installed."
    from skfuzzy import cmeans
    from sklearn.datasets import load_iris
    from tribbleclustering.cfcm import fuzzy_c_means

    rng, rows = np.random.default_rng(0), []
    for columns, targets in ((2, (40, 15)), (8, (20, 10)), (64, (5, 3))):
        X = (
            rng.normal(size=(100_000, columns))
            + rng.normal(size=(4, columns))[rng.integers(4, size=100_000)]
        )
        count = fuzzy_c_means(X, 4, max_iter=ITERATIONS, initial_guess=X[:4].copy())[
            2
        ]  # it may stop early

        def ours(X: Array, count: int = count) -> Any:
            return fcmseg.cluster(X, 4, m=2, init=X[:4], tol=0, max_iter=count)

        others: dict[str, Call] = {
            "scikit-fuzzy": lambda X, count=count: cmeans(X.T, 4, 2, 0, count + 1, seed=0),  # type: ignore[misc]
            "tribble-clustering": lambda X: fuzzy_c_means(
                X, 4, max_iter=ITERATIONS, initial_guess=X[:4].copy()
            ),
        }
        title = f"100,000 rows of {columns}, {count} iterations"
        rows += [
            versus(title, [X], ours, name, call, target, True)
            for (name, call), target in zip(others.items(), targets, strict=True)
        ]
    iris = [load_iris().data]
    rows.append(
        versus(
            "Iris, defaults",
            iris,
            lambda X: fcmseg.cluster(X, 3),
            "scikit-fuzzy",
            lambda X: cmeans(X.T, 3, 2, 0.005, 1000, seed=0),
            1,
            True,
        )
    )
    X, relation = rng.random((5000, 8)), fcmseg.relation
    rows.append(
        (
            "Relation of 5,000 rows, to the best λ",
            duration(
                once(lambda: relation.best_level(relation.closure(relation.similarity(X)), X))[0]
            ),
            "",
            "",
        )
    )
    return table(HEADER, rows)


def full_hd(data: Path | None) -> list[Array]:
    return [resized(path, 1080, 1920) for path in photo_files(data)[:3]]


def images(data: Path | None) -> str:
    frames = [
        (x, plain(x).model, iio.imwrite("<bytes>", x, extension=".jpg", quality=90))
        for x in full_hd(data)
    ]
    rows = [
        versus(
            "`model.segment`, 1080p",
            frames,
            lambda f: f[1].segment(f[0]),
            "imageio's decoding",
            lambda f: iio.imread(f[2]),
            5,
            True,
        )
    ]
    large = photos(data, 12)
    noise = np.random.default_rng(0).integers(0, 256, large[0].shape, np.uint16)
    for name, convert in (
        ("16-bit", lambda x: x * np.uint16(256) + noise),
        ("float32", lambda x: (x + noise / np.float32(256)) / np.float32(256)),
    ):
        rows.append(
            versus(
                f"{name}, 12 MP",
                [(convert(x), x) for x in large],
                lambda p: plain(p[0]),
                "uint8",
                lambda p: plain(p[1]),
                2.5,
            )
        )
    image, result = large[0], plain(large[0])
    labels, palette, centers = (
        result.labels,
        result.model.palette(),
        result.centers.astype(np.float32),
    )

    def memberships() -> Array:
        closeness = 1 / (((image[..., None, :] - centers) ** 2).sum(axis=-1) + np.float32(1e-30))
        return closeness / closeness.sum(axis=-1, keepdims=True)

    views: dict[str, tuple[Call, Call]] = {
        "colored": (lambda r: r.colored(), lambda r: palette[labels]),
        "overlay": (
            lambda r: r.overlay(),
            lambda r: (0.5 * image + 0.5 * palette[labels]).astype(np.uint8),
        ),
        "memberships": (lambda r: type(r).memberships.func(r), lambda r: memberships()),
    }
    rows += [
        versus(f"`{name}`, 12 MP", [result], ours, "plain NumPy", theirs, 3, True)
        for name, (ours, theirs) in views.items()
    ]
    mask = result.binary(3)
    rows.append(
        versus(
            "`binary`, 12 MP",
            [result],
            lambda r: r.binary(3),
            "a copy of its output",
            lambda r: mask.copy(),
            1,
            True,
        )
    )
    return table(HEADER, rows)


def neighbourhoods(data: Path | None) -> str:
    from skimage.segmentation import slic

    frames = full_hd(data)
    noisy = [
        np.clip(x + np.random.default_rng(0).normal(0, 25, x.shape), 0, 255).astype(np.uint8)
        for x in frames
    ]
    # At 1080p, superpixels see patches of 8 pixels a side.
    eighths = [np.array(Image.fromarray(x).reduce(8)) for x in frames]
    ways: dict[str, Call] = {
        '`smooth="auto"`': lambda x: plain(x, smooth="auto"),
        "`superpixels=True`": lambda x: plain(x, superpixels=True),
    }
    smooth, superpixels = ways.items()
    rows = [
        versus(smooth[0] + ", 1080p", frames, smooth[1], "plain", plain, 10),
        versus(smooth[0] + ", with noise of 25", noisy, smooth[1], "plain", plain, 10),
        versus(superpixels[0] + ", 240x135", eighths, superpixels[1], "`slic`", slic, None, True),
        versus(superpixels[0] + SHORTCUT, frames, superpixels[1], "`slic`", slic, 10, True),
    ]
    pair = photos(data, 20)[0], photos(data, 2)[0]
    for name, way in ways.items():
        *cells, ratio = versus(
            name + ", 20 MP",
            [pair],
            on(way, 0),
            "2 MP",
            on(way, 1),
            12,
        )
        large, small = (peak(functools.partial(way, x)) for x in pair)
        rows.append((*cells, f"{ratio}, {large / small:.1f}x the memory"))
    return table(HEADER, rows)


if __name__ == "__main__":
    parts = kernels, methods, tables, images, neighbourhoods
    run_parts(__doc__, {part.__name__: part for part in parts})
