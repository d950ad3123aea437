"""Connected regions of a label image. Pixels that touch at a corner are connected."""

import numpy as np

from fcmseg.forking import imported
from fcmseg.kernels import components
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array


def numbered(labels: Array, is_volume: bool) -> tuple[Array, int]:
    """Number the regions from 1. Frames in time are not joined."""
    label, parts = imported("skimage.measure:label"), _in_time(labels, is_volume)
    parts = parts[:, 0] if parts.shape[1] == 1 else parts  # which is quicker
    if len(parts) == 1:
        numbers, count = label(parts[0], background=LEFT_OUT, return_num=True)
        return numbers.reshape(labels.shape), count
    numbers, count = np.empty(parts.shape, np.intp), 0
    for part, target in zip(parts, numbers, strict=True):
        found, more = label(part, background=LEFT_OUT, return_num=True)
        target[:] = np.where(found, found + count, 0) if count else found
        count += more
    return numbers.reshape(labels.shape), count


def _in_time(labels: Array, is_volume: bool) -> Array:
    """As (time, depth, rows, columns)."""
    return labels.reshape(-1, labels.shape[-3] if is_volume else 1, *labels.shape[-2:])


def _stacked(labels: Array) -> Array:
    return labels.reshape(-1, *labels.shape[-2:])


def table(labels: Array, is_volume: bool) -> dict[str, Array]:
    numbers, count = numbered(labels, is_volume)
    classes, areas = np.zeros(count + 1, np.uint8), np.zeros(count + 1, np.int64)
    sums, boxes = np.zeros((count + 1, 3)), np.zeros((count + 1, 6), np.int64)
    numbers = _stacked(np.ascontiguousarray(numbers))
    components.measure(numbers, _stacked(labels), classes, areas, sums, boxes)
    centroids, boxes = sums[1:] / areas[1:, None], boxes[1:]
    if labels.ndim == 2:
        centroids, boxes = centroids[:, 1:], boxes[:, [1, 2, 4, 5]]
    elif labels.ndim == 4:  # the kernel has counted slices on through time
        time = boxes[:, :1] // labels.shape[1]
        before = time * labels.shape[1] * np.array([1, 0, 0])
        centroids = np.hstack([time, centroids - before])
        boxes = np.hstack([time, boxes[:, :3] - before, time + 1, boxes[:, 3:] - before])
    return {"class": classes[1:], "area": areas[1:], "centroid": centroids, "box": boxes}


def without_small(labels: Array, min_size: int, is_volume: bool) -> Array:
    """Give the pixels of smaller regions to the nearest region of at least `min_size`."""
    cleaned = labels.copy()
    numbers, _ = numbered(cleaned, is_volume)
    large = np.bincount(numbers.ravel()) >= min_size
    small = ~large
    large[0] = small[0] = False
    parts = (_in_time(array, is_volume) for array in (cleaned, large[numbers], small[numbers]))
    for own, settled, waiting in zip(*parts, strict=True):
        absorb(own, settled, waiting, is_volume)
    return cleaned


def absorb(labels: Array, settled: Array, waiting: Array, is_volume: bool) -> None:
    """Grow the `settled` pixels' labels into the `waiting` ones, nearest first, in place."""
    queue = np.empty(np.count_nonzero(waiting), np.int64)
    components.absorb(labels, settled, waiting, is_volume, queue)
