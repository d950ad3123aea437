"""Connected regions of a label image. Pixels that touch at a corner are connected."""

import numpy as np

from fcmseg.kernels import components
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array


def numbered(labels: Array, is_volume: bool) -> tuple[Array, int]:
    """Number the regions of (depth, rows, columns) from 1; frames in time are not joined."""
    from skimage.measure import label

    if is_volume and len(labels) > 1:
        numbers, count = label(labels, background=LEFT_OUT, return_num=True)
        return numbers, count
    numbers, count = np.empty(labels.shape, np.intp), 0
    for frame, target in zip(labels, numbers, strict=True):
        found, more = label(frame, background=LEFT_OUT, return_num=True)
        target[:] = np.where(found, found + count, 0) if count else found
        count += more
    return numbers, count


def _stacked(labels: Array) -> Array:
    return labels.reshape(-1, *labels.shape[-2:])


def table(labels: Array, is_volume: bool) -> dict[str, Array]:
    numbers, count = numbered(_stacked(labels), is_volume)
    classes, areas = np.zeros(count + 1, np.uint8), np.zeros(count + 1, np.int64)
    sums, boxes = np.zeros((count + 1, 3)), np.zeros((count + 1, 6), np.int64)
    components.measure(np.ascontiguousarray(numbers), _stacked(labels), classes, areas, sums, boxes)
    return {
        "class": classes[1:],
        "area": areas[1:],
        "centroid": sums[1:, -labels.ndim :] / areas[1:, None],
        "box": boxes[1:] if labels.ndim == 3 else boxes[1:, [1, 2, 4, 5]],
    }


def without_small(labels: Array, min_size: int, is_volume: bool) -> Array:
    """Give the pixels of smaller regions to the nearest region of at least `min_size`."""
    cleaned = _stacked(labels).copy()
    numbers, _ = numbered(cleaned, is_volume)
    large = np.bincount(numbers.ravel()) >= min_size
    small = ~large
    large[0] = small[0] = False
    absorb(cleaned, large[numbers], small[numbers], is_volume)
    return cleaned.reshape(labels.shape)


def absorb(labels: Array, settled: Array, waiting: Array, is_volume: bool) -> None:
    """Grow the `settled` pixels' labels into the `waiting` ones, nearest first, in place."""
    queue = np.empty(np.count_nonzero(waiting), np.int64)
    components.absorb(labels, settled, waiting, is_volume, queue)
