"""Time fcmseg beside its peers, from an RGB array to labels: python benchmarks/speed.py [DATA]"""

import functools
import sys
from pathlib import Path

import numpy as np
from common import ROOT, Array, against, duration, once, photos, run_parts, table, timed
from peers import PEERS, Peer, faiss_kmeans, installed

import fcmseg
from fcmseg import reference

SIZES = (0.26, 2, 12)
CLASSES = 4
TARGETS = {
    ("scikit-fuzzy", 0.26): 700,
    ("scikit-fuzzy", 2): 2000,
    ("naive NumPy (the reference)", 0.26): 400,
    ("faiss k-means", 0.26): 3,
    ("faiss k-means", 2): 8,
    ("faiss k-means", 12): 15,
}


def measure(peer: Peer, image: Array) -> tuple[float, float]:
    """The time, and FCM's objective at the centres that were found."""
    seconds, (labels, centers) = once(lambda: peer(image, CLASSES))
    assert labels.size == image.size // 3
    if seconds < 1.5:
        seconds = timed(lambda: peer(image, CLASSES), 0.5)
    colors = image.reshape(-1, 3)[:: max(1, image.size // 3_000_000)]
    return seconds, reference.fcm(colors, centers, max_iter=0).objective


def peers(data: Path | None) -> str:
    present = {name: row for name, row in PEERS.items() if installed(row[1])}
    for peer, *_ in present.values():
        peer(photos(None, 0.02)[0], CLASSES)  # imports, and compiles
    found: dict[tuple[str, float], list[tuple[float, float]]] = {}
    for size in SIZES:
        for image in photos(data, size):
            for name, (peer, _, largest) in present.items():
                if size <= largest:
                    found.setdefault((name, size), []).append(measure(peer, image))
    relative = {
        (name, size): np.divide(runs, found["fcmseg", size]) for (name, size), runs in found.items()
    }

    def cell(name: str, size: float) -> str:
        if (name, size) not in found:
            return "not run"
        seconds, ratio = (
            duration(float(np.median(found[name, size], axis=0)[0])),
            float(np.median(relative[name, size][:, 0])),
        )
        if (name, size) in TARGETS:
            text = "{:,.0f}x" if ratio > 99 else "{:.1f}x"
            return f"{seconds}, " + against(f"{name} at {size}", ratio, TARGETS[name, size], text)
        return seconds if name == "fcmseg" else f"{seconds}, {ratio:,.0f}x"

    rows = []
    for name in present:
        objectives = np.concatenate(
            [runs[:, 1] for (other, _), runs in relative.items() if other == name]
        )
        rows.append(
            (
                name,
                *(cell(name, size) for size in SIZES),
                f"{objectives.min():.4f} to {objectives.max():.4f}",
            )
        )
    if "--write" in sys.argv:
        chart({key: float(np.median(runs[:, 0])) for key, runs in relative.items()})
    absent = "".join(f"\n\n{name} is not installed." for name in PEERS if name not in present)
    return (
        table(("", *(f"{size} megapixels" for size in SIZES), "objective over ours"), rows) + absent
    )


def classes(data: Path | None) -> str:
    """Against the fastest k-means, off the usual path."""
    if not installed("faiss"):
        return "faiss is not installed."
    cases = [(f"{n} classes", {"n_clusters": n}) for n in (2, 4, 8, 16, 32, 64)]
    cases += [(f"`hcm`, {n} classes", {"n_clusters": n, "method": "hcm"}) for n in (4, 16)]
    cells: dict[str, list[str]] = {title: [] for title, _ in cases}
    for size in SIZES:
        images = photos(data, size)
        for title, options in cases:
            calls = (
                functools.partial(fcmseg.segment, **options),
                functools.partial(faiss_kmeans, count=options["n_clusters"]),
            )
            times = np.array([[timed(functools.partial(c, x)) for c in calls] for x in images])
            ratios = times[:, 1] / times[:, 0]
            median = against(f"{title} at {size}", float(np.median(ratios)), 1)
            cells[title].append(
                f"{duration(np.median(times[:, 0]))}, {median}, least {ratios.min():.1f}x"
            )
    return table(
        ("", *(f"{size} megapixels" for size in SIZES)), ((t, *c) for t, c in cells.items())
    )


def chart(ratios: dict[tuple[str, float], float]) -> None:
    import matplotlib.pyplot as plt

    names = sorted(
        {name for name, _ in ratios} - {"fcmseg"}, key=lambda name: ratios[name, SIZES[0]]
    )
    figure, ax = plt.subplots(figsize=(8, 4.8), layout="constrained")
    for offset, size in zip((0.28, 0, -0.28), SIZES, strict=True):
        shown = [
            (i + offset, ratios[name, size])
            for i, name in enumerate(names)
            if (name, size) in ratios
        ]
        places, widths = zip(*shown, strict=True)
        ax.bar_label(
            ax.barh(places, widths, 0.27, label=f"{size} megapixels"), fmt=" {:,.0f}x", size=8
        )
    ax.set(
        xscale="log",
        xlim=(1, 3 * max(ratios.values())),
        yticks=range(len(names)),
        yticklabels=names,
    )
    ax.set_xlabel(f"time from image to labels over fcmseg's, {CLASSES} classes")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    figure.savefig(ROOT / "docs" / "pictures" / "speed.png", dpi=100)


if __name__ == "__main__":
    run_parts(__doc__, {"peers": peers, "classes": classes})
