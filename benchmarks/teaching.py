"""Score and time `teach` beside scikit-image's random forest: python benchmarks/teaching.py DATA"""

import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from common import Array, against, duration, masked, needed, once, run_parts, table, timed
from features import peak
from PIL import Image, ImageDraw
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

import fcmseg

FIELDS = "alloy", "membranes", "rust", "vessels"
KINDS = {"truth": 0.68, "strokes": 0.63}  # of marks, with the target for the mean
SETTINGS = {
    "fcmseg.teaching.trials.BALANCE": (0.65, 0.8),
    "fcmseg.teaching.choosing.MARGIN": (0.03, 0.07),
    "fcmseg.teaching.tuning.CONTRAST": (0.0, 0.08, 0.16),
}
Pair = tuple[Array, Array]
Label = Callable[[Array], Array]


def described(image: Array) -> Array:
    axis = -1 if image.ndim == 3 else None
    found = multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=axis)
    return found.reshape(-1, found.shape[-1])


def trees(rows: Array, marks: Array) -> Any:
    picks = np.random.default_rng(0).permutation(np.flatnonzero(marks != 255))[:30_000]
    forest = RandomForestClassifier(50, max_depth=12, n_jobs=-1, random_state=0)
    return forest.fit(rows[picks], marks[picks])


def forest(pairs: list[Pair]) -> Label:
    rows = np.concatenate([described(image) for image, _ in pairs])
    found = trees(rows, np.concatenate([marks.ravel() for _, marks in pairs]))
    return lambda image: found.predict(described(image)).reshape(image.shape[:2])


def model_of(pairs: list[Pair]) -> fcmseg.Model:
    return fcmseg.teach([image for image, _ in pairs], [marks for _, marks in pairs])


def taught(pairs: list[Pair]) -> Label:
    model = model_of(pairs)
    return lambda image: model.segment(image).labels


@functools.cache
def pairs_in(data: Path, field: str, part: str, kind: str = "truth") -> list[Pair]:
    files = sorted((data / "teach" / field / part).glob(f"*.{kind}.png"))
    both = ((path.with_name(path.name.replace(f".{kind}", "")), path) for path in files)
    return [(np.array(Image.open(image)), np.array(Image.open(marks))) for image, marks in both]


def pooled(label: Label, pairs: list[Pair]) -> float:
    """The mean overlap of every class but the largest."""
    found = fcmseg.score([label(image) for image, _ in pairs], [own for _, own in pairs])
    sizes = found.confusion.sum(axis=1)
    return float(found.iou[(sizes > 0) & (sizes < sizes.max())].mean())


def on_fields(data: Path, learn: Callable[[list[Pair]], Label]) -> Array:
    """Return scores as (fields, kinds)."""
    scores = [
        pooled(learn(pairs_in(data, field, "taught", kind)), pairs_in(data, field, "scored"))
        for field, kind in itertools.product(FIELDS, KINDS)
    ]
    return np.reshape(scores, (len(FIELDS), len(KINDS)))


def fields(data: Path | None) -> str:
    ours, theirs = (on_fields(needed(data), learn) for learn in (taught, forest))

    def row(name: str, own: Array, other: Array, goals: Any) -> list[str]:
        cells = (against(name, a, round(b, 3), "{:.3f}") for a, b in zip(own, goals, strict=True))
        return [name, *cells, " / ".join(f"{score:.3f}" for score in other)]

    rows = [row(name, a, b, b - 0.01) for name, a, b in zip(FIELDS, ours, theirs, strict=True)]
    rows.append(row("mean", ours.mean(axis=0), theirs.mean(axis=0), KINDS.values()))
    return table(("", "from masks (target)", "from strokes (target)", "the forest"), rows)


def left_out(data: Path | None) -> str:
    scores = []
    for values in itertools.product(*SETTINGS.values()):
        first, second, third = map(mock.patch, SETTINGS, values)
        with first, second, third:
            scores.append(on_fields(needed(data), taught))
    every = np.array(scores)
    chosen = [
        every[np.delete(every, i, axis=1).mean(axis=(1, 2)).argmax(), i] for i in range(len(FIELDS))
    ]
    columns = np.transpose([*chosen, np.mean(chosen, axis=0)])
    rows = [
        (title, *(f"{score:.3f}" for score in own))
        for title, own in zip(("from masks", "from strokes"), columns, strict=True)
    ]
    return table(("left out", *FIELDS, "mean"), rows)


def unseen(data: Path | None) -> str:
    nuclei, pages = np.load(needed(data) / "nuclei.npz"), masked(needed(data) / "pages")[::4]
    plants = masked(needed(data) / "plants")
    cells = nuclei["image"], (nuclei["objects"] > 0).astype(np.uint8)
    top, bottom = zip(*(np.array_split(array, 2) for array in cells), strict=True)
    rows = [
        (name, *(f"{pooled(learn(lessons), scored):.3f}" for learn in (taught, forest)))
        for name, lessons, scored in (
            ("nuclei: the top half, then the bottom", [top], [bottom]),
            ("plants: 3 photos, then 7", plants[:3], plants[3:]),
            ("ink: 3 pages, then 5", pages[:3], pages[3:]),
        )
    ]
    return table(("", "`teach`", "the forest"), rows)


def tasks(data: Path, name: str) -> Iterator[tuple[list[Pair], list[Pair]]]:
    """The pairs of image and truth to teach on, and those to score."""
    for folder in sorted((data / "fire").iterdir()) if name == "fire" else [data / "sky"]:
        pairs = masked(folder)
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


def overlaps(label: Label, pairs: list[Pair], exposure: float = 1) -> list[float]:
    found = [(label((image * exposure).astype(np.uint8)), truth) for image, truth in pairs]
    return [fcmseg.score(ours, truth).iou[1] for ours, truth in found]


def scenes(data: Path | None) -> str:
    columns = []
    for name, target in (("fire", 0.74), ("sky", 0.93)):
        rng, scores, areas = np.random.default_rng(0), [], []
        for lessons, scored in tasks(needed(data), name):
            label = taught(lessons)
            of_strokes = taught([(image, stroked(truth, rng)) for image, truth in lessons])
            ways = (label, 1.0), (of_strokes, 1.0), (label, 0.75)
            scores.append([overlaps(own, scored, exposure) for own, exposure in ways])
            areas += [fcmseg.segment(label(x), 2).regions()["area"] for x, _ in scored]
        full, *others = map(float, np.hstack(scores).mean(axis=1))
        goals = (target, *[round(full - 0.05, 3)] * 2)
        column = [
            against(name, s, g, "{:.3f}") for s, g in zip((full, *others), goals, strict=True)
        ]
        specks = np.concatenate(areas) < 5
        columns.append([*column, f"{specks.sum()} of {len(specks)}"])
    titles = (
        "from full masks",
        "from strokes on 1% of the pixels",
        "from full masks, scored at 3/4 of the exposure",
        "regions under 5 pixels",
    )
    return table(("(target)", "fire", "sky"), zip(titles, *columns, strict=True))


def land_cover(data: Path | None) -> str:
    folder = needed(data) / "landcover"
    labels = (
        fcmseg.teach(folder / "scene.tif", folder / "marks.png")
        .segment(folder / "scene.tif")
        .labels
    )
    kappa = fcmseg.score(labels, folder / "truth.png").kappa
    return f"On land cover, Cohen's kappa is {against('land cover', kappa, 0.45, '{:.3f}')}."


def speed(data: Path | None) -> str:
    rows = []
    for field, kind in itertools.product(FIELDS, KINDS):
        pairs, image = (
            pairs_in(needed(data), field, "taught", kind),
            pairs_in(data, field, "scored")[0][0],
        )
        model, (theirs, label) = model_of(pairs), once(functools.partial(forest, pairs))
        ours, patch = timed(functools.partial(model_of, pairs)), model.representation.patch
        reduced = np.array(Image.fromarray(image).reduce(patch))
        applying = timed(functools.partial(model.segment, image))
        equal, full = (timed(functools.partial(label, x)) / applying for x in (reduced, image))
        rows.append(
            (
                f"{field}, {'masks' if kind == 'truth' else kind}",
                f"{duration(ours)}, {against(field, theirs / ours, 1)}",
                f"{duration(applying)}, {against(field, equal, 30)}",
                f"{full:.0f}x, in patches of {patch}" if patch > 1 else "",
            )
        )
    return table(("", "teaching", "applying", "against the forest on all pixels"), rows)


def _square(array: Array, side: int) -> Array:
    return np.pad(array, [(0, side)] * 2 + [(0, 0)] * (array.ndim - 2), "symmetric")[:side, :side]


def again(data: Path | None) -> str:
    rows = []
    for field in FIELDS:
        pairs = pairs_in(needed(data), field, "taught", "strokes")[:2]
        pairs += [(x, np.full_like(truth, 255)) for x, truth in pairs_in(data, field, "scored")[:2]]
        image, marks = (
            np.vstack([np.hstack([_square(own, 512) for own in side[i : i + 2]]) for i in (0, 2)])
            for side in zip(*pairs, strict=True)
        )
        teacher, features, fewer = fcmseg.Teacher(image), described(image), marks.copy()
        fewer.flat[np.flatnonzero(marks != 255)[:200]] = 255
        model = teacher.learn(fewer)
        learning, labelling = (
            timed(functools.partial(teacher.learn, marks)),
            timed(functools.partial(model.segment, image)),
        )
        theirs = timed(lambda rows=features, marks=marks: trees(rows, marks.ravel()).predict(rows))
        ratio = against(field, theirs / (learning + labelling), 10)
        rows.append((field, *map(duration, (learning, labelling, theirs)), ratio))
    return table(("one more stroke", "`learn`", "labels", "the forest", "ratio (target)"), rows)


def large(data: Path | None) -> str:
    rows = []
    for field in ("alloy", "vessels"):
        model, photo = (
            model_of(pairs_in(needed(data), field, "taught")),
            pairs_in(data, field, "scored")[0][0],
        )
        found = []
        for size in ((1152, 1736), (3648, 5472)):
            image = np.pad(
                photo,
                [(0, a - b) for a, b in zip((*size, 3), photo.shape, strict=False)],
                "symmetric",
            )
            call = functools.partial(model.segment, image)
            found.append((timed(call), (peak(call) - image.nbytes - np.prod(size)) / 2**20))
        (short, small), (long, big) = found
        ratio = against(field, long / short, 12, higher=False)
        rows.append(
            (field, f"{duration(short)}, {small:.0f} MB", f"{duration(long)}, {big:.0f} MB", ratio)
        )
    return table(("time, and other memory", "2 megapixels", "20", "ratio (target)"), rows)


if __name__ == "__main__":
    parts = fields, left_out, unseen, scenes, land_cover, speed, again, large
    run_parts(__doc__, {"teach-" + part.__name__.replace("_", "-"): part for part in parts})
