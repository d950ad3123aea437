"""Images and checks that many tests share."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_images"
FIXTURES = ROOT / "tests" / "fixtures"
COLORS = np.array([(20, 30, 90), (190, 80, 50), (230, 235, 180)])


def photo(name="hillside.jpg", step=4):
    return np.array(Image.open(SAMPLES / name).convert("RGB"))[::step, ::step].copy()


def truth(height=48, width=64):
    """Three regions that no flip or turn maps onto themselves."""
    y, x = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    return ((x + 0.4 * y > 0.5).astype(np.uint8) + ((x > 0.7) & (y < 0.6))).astype(np.uint8)


def scene(seed=0, noise=3, labels=None, colors=COLORS):
    flat = np.asarray(colors)[truth() if labels is None else labels]
    noisy = flat + np.random.default_rng(seed).normal(0, noise, flat.shape)
    return np.clip(np.rint(noisy), 0, 255).astype(np.uint8)


def flame(size, seed=0):
    """A frame whose bright square shrinks with `size`, and is gone at 0."""
    labels = np.zeros((48, 64), np.uint8)
    labels[4 : 4 + 2 * size, 8 : 8 + 2 * size] = 1
    labels[4 : 4 + size, 8 : 8 + size] = 2
    return scene(seed, labels=labels)


def blobs(count, dims=2, size=60, seed=0, spread=0.4):
    rng = np.random.default_rng(seed)
    centers = [rng.uniform(-10, 10, dims)]
    while len(centers) < count:
        center = rng.uniform(-10, 10, dims)
        if np.linalg.norm(np.array(centers) - center, axis=1).min() > 5:
            centers.append(center)
    which = np.repeat(np.arange(count), size)
    return np.array(centers)[which] + rng.normal(0, spread, (len(which), dims)), which


def matching(centers, others):
    """For each of `centers`, the index of the nearest of `others`."""
    return np.abs(np.asarray(centers)[:, None] - others).sum(axis=2).argmin(axis=1)


def gap(centers, others):
    """The largest difference between two sets of centres, in whatever order."""
    gaps = np.abs(np.asarray(centers)[:, None] - others).max(axis=2)
    return max(gaps.min(axis=0).max(), gaps.min(axis=1).max())


def same_groups(labels, others):
    pairs = set(zip(np.ravel(labels).tolist(), np.ravel(others).tolist(), strict=True))
    return len(pairs) == len(np.unique(labels)) == len(np.unique(others))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_video(path, frames, codec="mpeg4", rate=10, **options):
    import av

    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.bit_rate = *frames[0].shape[:2], 4_000_000
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def outputs(out):
    """The visible files of a batch but for the report's pictures, with their bytes."""
    found = (
        path
        for path in out.rglob("*")
        if path.is_file() and not {".fcmseg", "report.files"} & set(path.parts)
    )
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in found}


def measured(levels, deviation, dtype, labels=None, seed=0):
    """A sensor's values, and not a photo's."""
    flat = np.asarray(levels, float)[truth() if labels is None else labels]
    return np.random.default_rng(seed).normal(flat, deviation).astype(dtype)
