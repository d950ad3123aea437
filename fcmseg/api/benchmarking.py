"""Time fcmseg beside the naive reference, and see how far their answers differ."""

import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import fcmseg.reference as reference
from fcmseg.api.segmenting import segment
from fcmseg.errors import InputError
from fcmseg.io.opening import open_image
from fcmseg.kernels.views import Array
from fcmseg.options import Options
from fcmseg.pictures import display

ITERATIONS = 20
REFERENCE_WORK = 1_100_000  # pixels x classes that the reference finishes within a minute


@dataclass(frozen=True)
class Comparison:
    ours: float  # seconds
    reference: float
    center_gap: float  # the largest, in grey levels
    labels_differ: float  # share of the pixels
    objective_ratio: float  # ours over the reference's
    reference_iterations: int


@dataclass(frozen=True)
class Benchmark:
    shape: tuple[int, ...]
    step: int  # every step-th pixel was taken
    first_call: float  # seconds beyond a warm one: compiling, or loading from the cache
    equal_work: Comparison
    image_to_labels: Comparison


def median_time(call: Callable[[], Any], budget: float = 0.5) -> float:
    """The median of as many calls as fit in `budget` seconds, and at least one."""
    times: list[float] = []
    while sum(times) < budget:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def distinct_start(rows: Array, count: int) -> Array:
    colors = np.unique(rows[:: max(1, len(rows) // 20_000)], axis=0)
    colors = colors if len(colors) > count else np.unique(rows, axis=0)
    if len(colors) <= count:
        raise InputError(
            f"the image has only {len(colors)} colours, too few to time {count} classes on"
        )
    return np.random.default_rng(0).choice(colors, count, replace=False)


def as_rgb(image: Any) -> Array:
    rgb = display(open_image(image, Options()).whole("bench"))
    return rgb.reshape(-1, *rgb.shape[-2:])


def compare(rgb: Array, n_clusters: int, full_size: bool) -> Benchmark:
    step = 1 if full_size else int(np.ceil(np.sqrt(rgb.size / 3 * n_clusters / REFERENCE_WORK)))
    rgb = np.ascontiguousarray(rgb[::step, ::step])
    rows = rgb.reshape(-1, 3)
    start = distinct_start(rows, n_clusters)
    equal: Any = {"init": start, "tol": 0, "max_iter": ITERATIONS, "n_threads": 1}
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        results = segment(rgb, n_clusters, **equal), segment(rgb, n_clusters, m=2)
        cold = time.perf_counter() - began
        warm = (
            median_time(lambda: segment(rgb, n_clusters, **equal)),
            median_time(lambda: segment(rgb, n_clusters, m=2)),
        )
    comparisons = []
    for result, seconds, limits in zip(
        results, warm, ((ITERATIONS, 0.0), (400, 0.005)), strict=True
    ):
        began = time.perf_counter()
        theirs = reference.fcm(rows, start, 2.0, *limits)
        labels, elapsed = theirs.labels, time.perf_counter() - began
        gaps = np.abs(theirs.centers[:, None] - result.centers).max(axis=2)
        differ = float(np.mean(gaps.argmin(axis=1)[labels] != result.labels.ravel()))
        ratio = result.objective / theirs.objective
        comparisons.append(
            Comparison(
                seconds, elapsed, float(gaps.min(axis=1).max()), differ, ratio, theirs.n_iter
            )
        )
    return Benchmark(rgb.shape[:2], step, max(0.0, cold - sum(warm)), *comparisons)
