"""Score the masks of fcmseg and its peers: python benchmarks/quality.py DATA"""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from common import Array, against, needed, read, run_parts, table
from scipy import ndimage
from skimage import color, segmentation

import fcmseg

NOISE_TARGETS = (0.993, 0.975, 0.96, 0.99, 0.992, 0.985)
SEEDS = range(100, 110)


def median_first(image: Array, count: int, **options: Any) -> Array:
    """What users do by hand: a median filter, then plain FCM."""
    size = (3, 3, 1) if image.shape[-1] == 3 else 3
    return fcmseg.segment(ndimage.median_filter(image, size), count, **options).labels


def noise(data: Path | None) -> str:
    scenes = runpy.run_path(str(needed(data).parent / "scenes.py"))
    ways: list[Callable[..., Array]] = [
        lambda image, count, **more: fcmseg.segment(image, count, **more).labels,
        median_first,
        lambda image, count, **more: fcmseg.segment(image, count, smooth="auto", **more).labels,
    ]
    found = {}
    for name, target in zip(scenes["NOISES"], NOISE_TARGETS, strict=True):
        pairs = [scenes["scene"](name, seed) for seed in SEEDS]
        found[name, target] = [
            np.mean([fcmseg.score(way(image, 4), truth).accuracy for image, truth in pairs])
            for way in ways
        ]
    brain = np.load(needed(data) / "mri" / "brainweb_2mm.npz")
    for sigma, target in ((0, 0.915), (10, 0.885)):
        volume = (
            brain["t1"] + np.random.default_rng(SEEDS[0]).normal(0, sigma, brain["t1"].shape)
            if sigma
            else brain["t1"]
        )
        results = [way(volume, 3, mask=brain["mask"]) for way in ways]
        found["MRI" + f" with noise of {sigma}" * bool(sigma) + " (Dice)", target] = [
            fcmseg.score(labels, brain["truth"]).dice.mean() for labels in results
        ]
    rows = [
        (name, f"{plain:.3f}", f"{median:.3f}", against(name, float(ours), target, "{:.4f}"))
        for (name, target), (plain, median, ours) in found.items()
    ]
    return table(("scene", "plain", "3x3 median, then plain", '`smooth="auto"` (target)'), rows)


def agreement(labels: Array, truth: Array) -> tuple[float, float, float]:
    """The Rand index, the covering of the truth, and the variation of information in bits."""
    width = int(truth.max()) + 1
    both = np.bincount(
        labels.ravel().astype(int) * width + truth.ravel(),
        minlength=(int(labels.max()) + 1) * width,
    )
    counts = both.reshape(-1, width).astype(float)
    n, ours, theirs = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)

    def entropy(sizes: Array) -> float:
        return float(-(sizes[sizes > 0] / n * np.log2(sizes[sizes > 0] / n)).sum())

    rand = 1 - (ours @ ours + theirs @ theirs - 2 * (counts**2).sum()) / (n * (n - 1))
    covering = theirs @ (counts / np.maximum(ours[:, None] + theirs - counts, 1)).max(axis=0) / n
    return rand, covering, 2 * entropy(counts) - entropy(ours) - entropy(theirs)


def slic_then_fcm(image: Array) -> Callable[[int], Array]:
    regions = segmentation.slic(image, 150, start_label=0)
    areas = np.bincount(regions.ravel())
    means = [
        np.bincount(regions.ravel(), band.ravel()) / areas
        for band in np.moveaxis(color.rgb2lab(image), -1, 0)
    ]
    return lambda count: fcmseg.cluster(np.transpose(means), count, sample_weight=areas).labels[
        regions
    ]


def photos(data: Path | None) -> str:
    ways: dict[str, Callable[[Array], Callable[[int], Array]]] = {
        "plain": lambda image: lambda count: fcmseg.segment(image, count).labels,
        "scikit-image's `slic`, then FCM on mean Lab": slic_then_fcm,
        "`superpixels=True` (target)": lambda image: (
            lambda count: fcmseg.segment(image, count, superpixels=True).labels
        ),
    }
    rows: list[tuple[str, ...]] = []
    for name, way in ways.items():
        best = []
        for path in sorted((needed(data) / "bsds").glob("*.jpg")):
            segment, truths = way(read(path)), np.load(path.with_suffix(".npz"))["truths"]
            results = map(segment, range(2, 7))
            best.append(
                max(
                    tuple(np.mean([agreement(labels, t) for t in truths], axis=0))
                    for labels in results
                )
            )
        scores = np.mean(best, axis=0)
        goals = zip(scores, (0.79, 0.52, 2.05), (True, True, False), strict=True)
        cells = [
            against(name, s, t, "{:.3f}", up) if "target" in name else f"{s:.3f}"
            for s, t, up in goals
        ]
        rows.append((name, *cells))
    return table(("", "Rand index ↑", "covering ↑", "variation ↓"), rows)


if __name__ == "__main__":
    run_parts(__doc__, {"noise": noise, "photos": photos})
