"""Between an image's pixels and square patches of them.

`image` is (rows, columns * channels), and `keep` is flat, or empty if every pixel counts.
Each kernel does the rows of patches from `start` to `stop`.
"""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import kernel
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import View

F = np.float32


@kernel
def shrink(
    image: View, keep: View, size: int, origin: float, start: int, stop: int,
    sums: View, kept: View, means: View, counts: View,
) -> None:  # fmt: skip
    """Write each patch's mean less `origin`, (rows, columns, channels), and its kept pixels.

    `sums` and `kept` are zeroed room for a row of pixels, padded to whole patches.
    """
    channels = means.shape[2]
    columns = image.shape[1] // channels
    for row in range(start, stop):
        top, bottom = row * size, minimum(row * size + size, len(image))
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
                count += kept[column * size + x]
            counts[row, column], share = count, F(1) / maximum(count, F(1))
            for channel in range(channels):
                total, first = F(0), column * size * channels + channel
                for x in range(size):
                    total += sums[first + x * channels]
                means[row, column, channel] = total * share


@kernel
def enlarge(patch_labels: View, size: int, start: int, stop: int, labels: View) -> None:
    """Give each pixel its patch's label."""
    width = labels.shape[1]
    for row in range(start, stop):
        source, line = patch_labels[row], labels[row * size]
        for column in range(len(source)):
            label = source[column]
            for x in range(column * size, minimum(column * size + size, width)):
                line[x] = label
        for y in range(row * size + 1, minimum(row * size + size, len(labels))):
            target = labels[y]
            for x in range(width):
                target[x] = line[x]


@kernel
def interpolate(planes: View, size: int, first: int, lines: View, out: View) -> None:
    """Bilinearly, for the rows of pixels from `first` on. `lines` is room for two whole rows."""
    count, rows, columns = planes.shape
    for i in range(count):
        known = np.int64(-2)
        for y in range(out.shape[1]):
            place = (first + y + 0.5) / size - 0.5
            above = np.int64(np.floor(place))
            for row in range(maximum(above, known + 1), above + 2):
                source, line = planes[i, minimum(maximum(row, 0), rows - 1)], lines[row & 1]
                for phase in range(size):
                    gap = (phase + 0.5) / size - 0.5
                    share, side = F(np.abs(gap)), 1 if gap > 0 else -1
                    for x in range(columns):
                        other = source[minimum(maximum(x + side, 0), columns - 1)]
                        line[x * size + phase] = source[x] + share * (other - source[x])
            known, share = above + 1, F(place - above)
            top, bottom, target = lines[above & 1], lines[known & 1], out[i, y]
            for x in range(len(target)):
                target[x] = top[x] + share * (bottom[x] - top[x])


@kernel
def follow_edges(
    image: View, size: int, origin: float, means: View, patch_labels: View, borders: View,
    farness: View, work: View, labels: View,
) -> None:  # fmt: skip
    """In the patches `borders`, give each pixel the label of the most alike patch of the nine.

    `farness` multiplies the distance to each of the nine, for each place in a patch. `work` is
    zeroed room for a patch's pixels: three rows, and one for each channel.
    """
    rows, columns, channels = means.shape
    cost, least, best, area = work[0], work[1], work[2], size * size
    for index in range(len(borders)):
        row, column = borders[index] // columns, borders[index] % columns
        top, left = row * size, column * size
        tall, wide = minimum(size, len(labels) - top), minimum(size, labels.shape[1] - left)
        for y in range(tall):
            source = image[top + y][left * channels :]
            for x in range(wide):
                for channel in range(channels):
                    work[3 + channel, y * size + x] = source[x * channels + channel] - origin
        own = F(patch_labels[row, column])
        for k in range(area):
            least[k], best[k] = np.inf, own
        for j in range(maximum(row - 1, 0), minimum(row + 2, rows)):
            for i in range(maximum(column - 1, 0), minimum(column + 2, columns)):
                if patch_labels[j, i] == LEFT_OUT:
                    continue
                for channel in range(channels):
                    values, mean = work[3 + channel], means[j, i, channel]
                    for k in range(area):
                        square = (values[k] - mean) * (values[k] - mean)
                        cost[k] = cost[k] + square if channel else square
                label, far = F(patch_labels[j, i]), farness[j - row + 1, i - column + 1]
                for k in range(area):
                    total = (cost[k] + F(1e-20)) * far[k]
                    best[k] = label if total < least[k] else best[k]
                    least[k] = minimum(least[k], total)
        for y in range(tall):
            for x in range(wide):
                labels[top + y, left + x] = np.int32(best[y * size + x])


@kernel
def spread(
    labels: View, size: int, start: int, stop: int, patch_labels: View, u: View, out: View
) -> None:
    """Give each pixel the memberships `u` of a patch that has its label: its own or a neighbour."""
    rows, columns = patch_labels.shape
    for y in range(start * size, minimum(stop * size, len(labels))):
        for x in range(labels.shape[1]):
            label, row, column = labels[y, x], y // size, x // size
            if label == LEFT_OUT:
                continue
            if patch_labels[row, column] != label:
                for j in range(maximum(y // size - 1, 0), minimum(y // size + 2, rows)):
                    for i in range(maximum(x // size - 1, 0), minimum(x // size + 2, columns)):
                        if patch_labels[j, i] == label:
                            row, column = j, i
            for i in range(len(u)):
                out[y, x, i] = u[i, row, column]
