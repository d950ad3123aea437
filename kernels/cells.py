"""Between an image's pixels and square cells of them.

`image` is (rows, columns * channels), and `keep` is flat, or empty if every pixel counts.
Each kernel does the rows of cells from `start` to `stop`.
"""

import numpy as np

from fcmseg.kernels.jit import Array, jit, step
from fcmseg.kernels.labelling import LEFT_OUT

F = np.float32


@jit
def shrink(
    image: Array, keep: Array, size: int, origin: float, start: int, stop: int,
    means: Array, counts: Array,
) -> None:  # fmt: skip
    """Write each cell's mean less `origin`, (rows, columns, channels), and its kept pixels."""
    channels = means.shape[2]
    columns = image.shape[1] // channels
    sums, kept = np.zeros(means.shape[1] * size * channels, F), np.zeros(means.shape[1] * size, F)
    for row in range(start, stop):
        top, bottom = row * size, min(row * size + size, len(image))
        for x in range(columns):
            kept[x] = 0 if len(keep) else bottom - top
        for k in range(len(sums)):
            sums[k] = 0
        for y in range(top, bottom):
            line = image[y]
            if len(keep):
                for x in range(columns):
                    if keep[y * columns + x]:
                        kept[x] += 1
                        for k in range(x * channels, x * channels + channels):
                            sums[k] += line[k] - origin
            else:
                for k in range(len(line)):
                    sums[k] += F(line[k] - origin) if origin else F(line[k])
        for column in range(means.shape[1]):
            count = F(0)
            for x in range(size):
                count += kept[np.uint64(column * size + x)]
            counts[row, column], share = count, F(1) / max(count, F(1))
            for channel in range(channels):
                total, first = F(0), column * size * channels + channel
                for x in range(size):
                    total += sums[np.uint64(first + x * channels)]
                means[row, column, channel] = total * share


@step
def _on_border(cell_labels: Array, row: int, out: Array) -> None:
    """Mark the cells of a row that touch another class."""
    rows, columns = cell_labels.shape
    own = cell_labels[row]
    for x in range(columns):
        out[x] = False
    for y in range(max(row - 1, 0), min(row + 2, rows)):
        other = cell_labels[y]
        later, own_later, out_later = other[1:], own[1:], out[1:]
        for x in range(columns):
            out[x] |= other[x] != own[x]
        for x in range(columns - 1):
            out[x] |= later[x] != own[x]
        for x in range(columns - 1):
            out_later[x] |= other[x] != own_later[x]


@jit
def enlarge(
    image: Array, keep: Array, size: int, origin: float, start: int, stop: int,
    means: Array, cell_labels: Array, labels: Array,
) -> None:  # fmt: skip
    """Give each pixel its cell's label or, on a border, that of the most alike cell nearby."""
    rows, columns, channels = means.shape
    width, area = labels.shape[1], size * size
    border, line = np.empty(columns, np.bool_), np.empty(columns * size, np.uint8)
    block, work = np.zeros((channels, area), F), np.empty((3, area), F)
    cost, least, best = work[0], work[1], work[2]
    # How much farther a cell counts as, for each of the nine and each place in a cell
    farness = np.empty((9, area), F)
    for near in range(9):
        for k in range(area):
            dy, dx = (
                (k // size + 0.5) / size + 0.5 - near // 3,
                (k % size + 0.5) / size + 0.5 - near % 3,
            )
            farness[near, k] = 0.5 + dy * dy + dx * dx
    for row in range(start, stop):
        top, bottom = row * size, min(row * size + size, len(labels))
        for column in range(columns):
            for x in range(size):
                line[np.uint64(column * size + x)] = cell_labels[row, column]
        for y in range(top, bottom):
            target = labels[y]
            for x in range(width):
                target[x] = line[x]
        _on_border(cell_labels, row, border)
        for column in range(columns):
            if size == 1 or not border[column] or cell_labels[row, column] == LEFT_OUT:
                continue
            left, wide = column * size, min(size, width - column * size)
            for y in range(bottom - top):
                source = image[top + y, left * channels :]
                for x in range(wide):
                    for channel in range(channels):
                        block[channel, y * size + x] = source[x * channels + channel] - origin
            for k in range(area):
                least[k], best[k] = np.inf, cell_labels[row, column]
            for j in range(max(row - 1, 0), min(row + 2, rows)):
                for i in range(max(column - 1, 0), min(column + 2, columns)):
                    if cell_labels[j, i] == LEFT_OUT:
                        continue
                    for channel in range(channels):
                        values, mean = block[channel], means[j, i, channel]
                        for k in range(area):
                            square = (values[k] - mean) * (values[k] - mean)
                            cost[k] = cost[k] + square if channel else square
                    label, far = F(cell_labels[j, i]), farness[3 * (j - row + 1) + i - column + 1]
                    for k in range(area):
                        total = (cost[k] + F(1e-20)) * far[k]
                        best[k] = label if total < least[k] else best[k]
                        least[k] = min(least[k], total)
            for y in range(bottom - top):
                for x in range(wide):
                    labels[top + y, left + x] = np.int32(best[y * size + x])
        if len(keep):
            for y in range(top, bottom):
                target, kept = labels[y], keep[y * width :]
                for x in range(width):
                    target[x] = target[x] if kept[x] else LEFT_OUT


@jit
def spread(
    labels: Array, size: int, start: int, stop: int, cell_labels: Array, u: Array, out: Array
) -> None:
    """Give each pixel the memberships `u` of a cell that has its label: its own, or a neighbour."""
    rows, columns = cell_labels.shape
    for y in range(start * size, min(stop * size, len(labels))):
        for x in range(labels.shape[1]):
            label, row, column = labels[y, x], y // size, x // size
            if label == LEFT_OUT:
                continue
            if cell_labels[row, column] != label:
                for j in range(max(y // size - 1, 0), min(y // size + 2, rows)):
                    for i in range(max(x // size - 1, 0), min(x // size + 2, columns)):
                        if cell_labels[j, i] == label:
                            row, column = j, i
            for i in range(len(u)):
                out[y, x, i] = u[i, row, column]


@jit
def pair_up(first: Array, second: Array, order: Array, most: int, partner: Array) -> None:
    """Join up to `most` pairs of regions, in `order`, each region once; `partner` starts at -1."""
    for edge in order:
        a, b = first[edge], second[edge]
        if most and partner[a] < 0 and partner[b] < 0:
            partner[a] = partner[b] = min(a, b)
            most -= 1


@jit
def join_borders(first: Array, second: Array, sums: Array, renumber: Array, count: int) -> int:
    """Renumber the borders' ends in place, adding the `sums` of those that now coincide.

    Return the number of borders left.
    """
    latest, earlier, kept = np.full(count, -1, np.int32), np.empty(len(first), np.int32), 0
    for edge in range(len(first)):
        a, b = renumber[first[edge]], renumber[second[edge]]
        a, b = min(a, b), max(a, b)
        if a == b:
            continue
        same = latest[a]
        while same >= 0 and second[same] != b:
            same = earlier[same]
        if same >= 0:
            sums[0, same] += sums[0, edge]
            sums[1, same] += sums[1, edge]
        else:
            first[kept], second[kept], sums[0, kept], sums[1, kept] = (
                a,
                b,
                sums[0, edge],
                sums[1, edge],
            )
            earlier[kept], latest[a] = latest[a], kept
            kept += 1
    return kept


@jit
def diffuse(
    first: Array, second: Array, flow: Array, mass: Array, rows: Array, rounds: int, out: Array
) -> None:
    """Solve (mass + Laplacian of flow) out = mass * rows, by Jacobi's iteration from `out`."""
    total, hold = np.empty(rows.shape), mass.copy()
    for edge in range(len(flow)):
        hold[first[edge]] += flow[edge]
        hold[second[edge]] += flow[edge]
    for _ in range(rounds):
        for i in range(len(rows)):
            for k in range(rows.shape[1]):
                total[i, k] = mass[i] * rows[i, k]
        for edge in range(len(flow)):
            for k in range(rows.shape[1]):
                total[first[edge], k] += flow[edge] * out[second[edge], k]
                total[second[edge], k] += flow[edge] * out[first[edge], k]
        for i in range(len(rows)):
            for k in range(rows.shape[1]):
                out[i, k] = total[i, k] / hold[i]
