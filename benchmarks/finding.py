"""Score and time `flatten` and `find`: python benchmarks/finding.py DATA"""

import functools
import runpy
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from common import Array, against, duration, masked, needed, once, photos, run_parts, table, timed
from PIL import Image

import fcmseg
from fcmseg.sample_images.draw_burner import burner

SEEDS = range(100, 120)
TARGETS = {"flame": 0.60, "green": 0.91, "sky": 0.91, "ink": 0.88}
FOLDERS = {"flame": "fire/*", "green": "plants", "sky": "sky", "ink": "pages"}


def dice(labels: Array, truth: Array, classes: Any) -> float:
    return float(fcmseg.score(labels, truth).dice[list(classes)].mean())


def brain_of(data: Path | None) -> Any:
    return dict(np.load(needed(data) / "mri" / "brainweb_2mm.npz"))


def flatten(data: Path | None) -> str:
    scenes, brain = runpy.run_path(str(needed(data).parent / "scenes.py")), brain_of(data)
    shaded = [scenes["shaded"](brain["t1"], brain["t1"].shape, 0.6, seed) for seed in SEEDS[:10]]
    scans = [
        [np.squeeze(nibabel.load(str(path).replace("_seg", end)).dataobj) for end in ("", "_seg")]
        for path in sorted((data / "ibsr").glob("*_seg.nii.gz"))
    ]

    def scores(flatten: Any) -> list[float]:
        def tissues(volume: Array, mask: Array) -> Array:
            return fcmseg.segment(volume, 3, mask=mask, smooth="auto", flatten=flatten).labels

        found = [
            [dice(tissues(x, brain["mask"]), brain["truth"], range(3)) for x in volumes]
            for volumes in ([brain["t1"]], shaded)
        ]
        found.append([dice(tissues(x, truth > 0), truth - 1.0, (1, 2)) for x, truth in scans])
        for name in ("grey", "colour"):
            pairs = (scenes["shaded_scene"](name, seed) for seed in SEEDS)
            found.append(
                [fcmseg.score(fcmseg.segment(x, 4, flatten=flatten), t).accuracy for x, t in pairs]
            )
        return found

    titles = {
        "BrainWeb (Dice)": 0.914,
        "the same under a field of 60%, 10 seeds": 0.91,
        "IBSR, two real brains (Dice of grey and white matter)": 0.811,
        "a grey scene under light from 0.6 to 1.4, 20 seeds (pixels right)": 0.97,
        "the same in colour": 0.98,
    }
    rows = [
        (
            title,
            f"{np.mean(plain):.3f}",
            against(title, np.mean(own), target, "{:.3f}"),
            f"{min(own):.3f}",
        )
        for (title, target), plain, own in zip(
            titles.items(), scores(None), scores("auto"), strict=True
        )
    ]
    return table(("", "without", '`flatten="auto"` (target)', "its worst"), rows)


def groups_of(data: Path | None, thing: str) -> list[list[tuple[Array, Array]]]:
    """Pairs of picture and truth: a list for each scene, or for each picture."""
    found = [masked(folder) for folder in sorted(needed(data).glob(FOLDERS[thing]))]
    return found if len(found) > 1 else [[pair] for pair in found[0]]


def find(data: Path | None) -> str:
    rows = []
    for thing, target in TARGETS.items():
        halves: tuple[list[float], ...] = [], []
        for number, pairs in enumerate(groups_of(data, thing)):
            for image, truth in (pair for pair in pairs if pair[1].any()):
                own = fcmseg.score(fcmseg.segment(image, find=thing), truth)
                halves[number % 2].append((own.dice if thing == "ink" else own.iou)[1])
        every = sorted(halves[0] + halves[1])
        means, worst = (
            (f"{np.mean(half):.3f}" for half in halves),
            ", ".join(f"{s:.2f}" for s in every[:3]),
        )
        rows.append(
            (
                f"{thing}, {len(every)} pictures",
                against(thing, np.mean(every), target, "{:.3f}"),
                *means,
                worst,
            )
        )
    return table(("", "all (target)", "first half", "other half", "the worst three"), rows)


def find_absent(data: Path | None) -> str:
    rng, light = np.random.default_rng(0), np.linspace(0.6, 1, 800)[:, None] * np.ones((600, 1, 1))

    def plain(color: tuple[int, ...]) -> list[Array]:
        return [
            rng.normal(light * color, noise).clip(0, 255).astype(np.uint8) for noise in (1, 4, 12)
        ]

    cases = (
        ("blank paper", "ink", plain((240, 235, 220))),
        ("bare soil", "green", plain((140, 110, 85))),
        ("a dark furnace", "flame", [burner(power=0, seed=seed) for seed in range(3)]),
    )
    cells = [
        against(
            name,
            100 * max(fcmseg.segment(x, find=thing).shares[1] for x in images),
            0.1,
            "{:.3f}%",
            False,
        )
        for name, thing, images in cases
    ]
    return table([name for name, *_ in cases], [cells])


def finding_speed(data: Path | None) -> str:
    import doxapy
    import SimpleITK

    def seconds(image: Array, *count: int, **options: Any) -> float:
        return timed(lambda: fcmseg.segment(image, *count, **options).labels)

    def isauvola(grey: Array) -> None:
        peer = doxapy.Binarization(doxapy.Binarization.Algorithms.ISAUVOLA)
        peer.initialize(grey)
        peer.to_binary(np.empty_like(grey))

    def row(name: str, times: list[tuple[float, float]], peer: str, target: float) -> list[str]:
        ours, theirs = np.transpose(times)
        ratio = np.median(ours / theirs if peer == "the plain call" else theirs / ours)
        cell = against(name, float(ratio), target, higher=peer != "the plain call")
        words = f"takes {cell} {peer}" if peer == "the plain call" else f"{peer} takes {cell}"
        return [name, duration(float(np.median(ours))), words]

    brain, frames = brain_of(data), [pairs[0][0] for pairs in groups_of(data, "flame")]
    volume, mask = (
        SimpleITK.GetImageFromArray(brain[k].astype(t)) for k, t in (("t1", "f"), ("mask", "B"))
    )
    n4 = once(lambda: SimpleITK.N4BiasFieldCorrection(volume, mask > 0))[0]
    pages = [np.array(Image.fromarray(x).convert("L")) for ((x, _),) in groups_of(data, "ink")]
    rows = [
        row(
            "`flatten`, a brain",
            [(seconds(brain["t1"], 3, mask=brain["mask"], flatten="auto"), n4)],
            "N4",
            10,
        ),
        row(
            "`flatten`, 1080p",
            [(seconds(x, 3, flatten="auto"), seconds(x, 3)) for x in frames],
            "the plain call",
            5,
        ),
        row(
            "ink, the pages",
            [(seconds(x, find="ink"), timed(functools.partial(isauvola, x))) for x in pages],
            "ISauvola",
            2,
        ),
    ]
    for thing in ("flame", "green", "sky"):
        own = [pairs[0][0] for pairs in groups_of(data, thing)[:8]]
        for name, images in {"its own pictures": own, "1080p": frames}.items():
            if (thing, name) != ("flame", "1080p"):
                times = [(seconds(x, find=thing), seconds(x, 2)) for x in images]
                rows.append(row(f"{thing}, {name}", times, "the plain call", 5))
    small, large = (photos(data, size)[0] for size in (2, 20))
    for name, options in {
        "`flatten`": {"flatten": "auto"},
        **{t: {"find": t} for t in TARGETS},
    }.items():
        short, long = (seconds(image, **options) for image in (small, large))
        ratio = against(name, long / short, 12, higher=False)
        rows.append([f"{name}, 20 megapixels", duration(long), f"takes {ratio} its time at 2"])
    return table(("", "time", "ratio (target)"), rows)


if __name__ == "__main__":
    parts = flatten, find, find_absent, finding_speed
    run_parts(__doc__, {part.__name__.replace("_", "-"): part for part in parts})
