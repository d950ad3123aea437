"""Score the masks of fcmseg and its peers: python benchmarks/quality.py DATA"""

import functools
import runpy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import Array, against, needed, read, run_parts, table
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import color, feature, future, segmentation

import fcmseg

NOISE_TARGETS = (0.993, 0.975, 0.96, 0.99, 0.992, 0.985)
SEEDS = range(100, 110)
Pair = tuple[Array, Array]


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
            np.mean([way(image, 4) == truth for image, truth in pairs]) for way in ways
        ]
    brain = np.load(needed(data) / "mri" / "brainweb_2mm.npz")
    truths = [brain["truth"] == i for i in range(3)]
    for sigma, target in ((0, 0.915), (10, 0.885)):
        volume = (
            brain["t1"] + np.random.default_rng(SEEDS[0]).normal(0, sigma, brain["t1"].shape)
            if sigma
            else brain["t1"]
        )
        results = [way(volume, 3, mask=brain["mask"]) for way in ways]
        found["MRI" + f" with noise of {sigma}" * bool(sigma) + " (Dice)", target] = [
            np.mean(
                [
                    2 * (t & (labels == i)).sum() / (t.sum() + (labels == i).sum())
                    for i, t in enumerate(truths)
                ]
            )
            for labels in results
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


def tasks(data: Path, name: str) -> Iterator[tuple[list[Pair], list[Pair]]]:
    """The pairs of image and truth to teach on, and those to score."""
    for folder in sorted((data / "fire").iterdir()) if name == "fire" else [data / "sky"]:
        pairs = [
            (read(path), read(path.with_suffix(".truth.png"))[..., 0] > 127)
            for path in sorted(folder.glob("*.jpg"))
        ]
        yield pairs[::3], [pair for i, pair in enumerate(pairs) if i % 3 and pair[1].any()]


def stroked(truth: Array, rng: np.random.Generator) -> Array:
    """Straight strokes over 1% of the pixels, begun in each class by turns, and kept within it."""
    marks, (height, width) = np.full(truth.shape, 255, np.uint8), truth.shape
    places = [np.argwhere(truth == value) for value in (False, True)]
    for turn in range(2000):
        if len(own := places[turn % 2]):
            (y, x), angle, canvas = (
                own[rng.integers(len(own))],
                rng.uniform(0, np.pi),
                Image.new("1", (width, height)),
            )
            dx, dy = 0.06 * width * np.cos(angle), 0.06 * width * np.sin(angle)
            ImageDraw.Draw(canvas).line((x - dx, y - dy, x + dx, y + dy), 1, max(2, width // 400))
            more = np.where(np.asarray(canvas) & (truth == turn % 2), np.uint8(turn % 2), marks)
            if (more != 255).mean() > 0.01:
                break
            marks = more
    return marks


def forest(pairs: list[Pair]) -> Callable[[Array], Array]:
    """scikit-image's trainable segmentation, with the settings of its gallery."""
    from sklearn.ensemble import RandomForestClassifier

    describe = functools.partial(
        feature.multiscale_basic_features, edges=False, sigma_min=1, sigma_max=16, channel_axis=-1
    )
    rows = np.concatenate([describe(image).reshape(-1, 45) for image, _ in pairs])
    marks = np.concatenate([truth.ravel() for _, truth in pairs]) + 1
    trees = RandomForestClassifier(50, n_jobs=-1, max_depth=10, max_samples=0.05, random_state=0)
    future.fit_segmenter(marks, rows, trees)
    return lambda image: future.predict_segmenter(describe(image), trees) == 2


def overlaps(
    label: Callable[[Array], Array], pairs: list[Pair], exposure: float = 1
) -> list[float]:
    found = [(label((image * exposure).astype(np.uint8)), truth) for image, truth in pairs]
    return [(ours & truth).sum() / (ours | truth).sum() for ours, truth in found]


def taught(pairs: list[Pair]) -> Callable[[Array], Array]:
    model = fcmseg.teach([image for image, _ in pairs], [marks for _, marks in pairs])
    return lambda image: model.segment(image).binary(1)


def teaching(data: Path | None) -> str:
    columns = []
    for name, target in (("fire", 0.7), ("sky", 0.89)):
        rng, scores = np.random.default_rng(0), [[], [], []]  # type: ignore[var-annotated]
        for lessons, scored in tasks(needed(data), name):
            label = taught(lessons)
            scores[0] += overlaps(label, scored)
            scores[1] += overlaps(
                taught([(image, stroked(truth, rng)) for image, truth in lessons]), scored
            )
            scores[2] += overlaps(label, scored, 0.75)
        full, *others = map(float, np.mean(scores, axis=1))
        goals = (target, *[round(full - 0.05, 3)] * 2)
        columns.append(
            [
                against(name, s, goal, "{:.3f}")
                for s, goal in zip((full, *others), goals, strict=True)
            ]
        )
    titles = (
        "from full masks",
        "from strokes on 1% of the pixels",
        "from full masks, scored at 3/4 of the exposure",
    )
    return table(("`teach` (target)", "fire", "sky"), zip(titles, *columns, strict=True))


def teaching_peer(data: Path | None) -> str:
    cells = []
    for name, step in (("fire", 4), ("sky", 1)):
        scores = []
        for task in tasks(needed(data), name):
            lessons, scored = (
                [(image[::step, ::step], truth[::step, ::step]) for image, truth in side]
                for side in task
            )
            scores += overlaps(forest(lessons), scored)
        cells.append(f"{np.mean(scores):.3f}")
    return table(
        ("peer", "fire, at a quarter of its width", "sky"),
        [("scikit-image's trainable segmentation", *cells)],
    )


if __name__ == "__main__":
    run_parts(
        __doc__,
        {"noise": noise, "photos": photos, "teaching": teaching, "teaching-peer": teaching_peer},
    )
