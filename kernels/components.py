"""Measure connected regions, and absorb the small ones. Arrays are (depth, rows, columns)."""

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.views import View


@kernel
def measure(
    regions: View, labels: View, classes: View, areas: View, sums: View, boxes: View
) -> None:
    """Fill a row for each region; region 0 is what was left out."""
    for z in range(regions.shape[0]):
        for y in range(regions.shape[1]):
            for x in range(regions.shape[2]):
                region = regions[z, y, x]
                classes[region] = labels[z, y, x]
                for axis in range(3):
                    place = (z, y, x)[axis]
                    sums[region, axis] += place
                    boxes[region, axis] = (
                        minimum(boxes[region, axis], place) if areas[region] else place
                    )
                    boxes[region, 3 + axis] = maximum(boxes[region, 3 + axis], place + 1)
                areas[region] += 1


@kernel
def absorb(labels: View, settled: View, waiting: View, across: bool, queue: View) -> None:
    """Grow the `settled` pixels' labels into the `waiting` ones, nearest first, in place.

    They grow from slice to slice if `across`. `queue` is room for each waiting pixel.
    """
    depth, rows, columns = labels.shape
    flat, done, todo = labels[0, 0], settled[0, 0], waiting[0, 0]  # a view's row runs on
    size, head, tail = depth * rows * columns, 0, 0
    for index in range(size + len(queue)):
        if index < size:
            source = index
            if not done[source]:
                continue
        elif head < tail:
            source, head = queue[head], head + 1
        else:
            break
        z, y, x = source // (rows * columns), source // columns % rows, source % columns
        for k in range(maximum(0, z - across), minimum(depth, z + across + 1)):
            for j in range(maximum(0, y - 1), minimum(rows, y + 2)):
                for i in range(maximum(0, x - 1), minimum(columns, x + 2)):
                    target = (k * rows + j) * columns + i
                    if todo[target]:
                        flat[target], todo[target] = flat[source], False
                        queue[tail] = target
                        tail += 1
