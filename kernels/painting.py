"""Pictures from labels. Labels and pictures are flat, and a palette has 256 colours."""

import numpy as np

from fcmseg.kernels.arithmetic import maximum, minimum
from fcmseg.kernels.compiler import inline, kernel
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import View, address_of, on_stack, view_at

STRETCH = 2048  # pixels that are worked on together, within the L1 cache


@inline
def _paint(labels: View, words: View, out: View) -> None:
    """Store a whole word for each pixel. The next one overwrites its fourth byte."""
    last, first = len(labels) - 1, address_of(out)
    for k in range(last):
        view_at(first + 3 * k, np.uint32, (1,))[0] = words[labels[k]]
    if last >= 0:
        word = words[labels[last]]
        out[3 * last], out[3 * last + 1], out[3 * last + 2] = word, word >> 8, word >> 16


@kernel
def paint(labels: View, words: View, start: int, stop: int, out: View) -> None:
    """Write RGB from a palette of `words`, each red + 256 green + 65536 blue."""
    _paint(labels[start:stop], words, out[3 * start :])


@kernel
def blend(
    labels: View, words: View, image: View, opacity: int, start: int, stop: int, out: View
) -> None:
    """Paint over an RGB `image`, with an opacity in 256ths; left-out pixels stay as they are."""
    colors = on_stack(np.uint8, 3 * STRETCH)
    ink, paper = np.uint16(opacity), np.uint16(256 - opacity)
    for first in range(start, stop, STRETCH):
        part = labels[first : minimum(first + STRETCH, stop)]
        below, target, left_out = image[3 * first :], out[3 * first :], False
        _paint(part, words, colors)
        for k in range(3 * len(part)):
            target[k] = np.uint16(below[k] * paper + colors[k] * ink + 128) >> 8
        for k in range(len(part)):
            left_out |= part[k] == LEFT_OUT
        if left_out:
            for k in range(len(part)):
                if part[k] == LEFT_OUT:
                    for channel in range(3 * k, 3 * k + 3):
                        target[channel] = below[channel]


@inline
def _lower(lowest: View, labels: View, count: int) -> None:
    """Labels are compared after adding 1, so that left-out pixels are the lowest."""
    for k in range(count):
        lowest[k] = minimum(lowest[k], np.uint8(labels[k] + 1))


@kernel
def outline(
    labels: View, words: View, width: int, start: int, stop: int, lowest: View, out: View
) -> None:
    """Paint the pixels that have a lower label within `width`, in some rows of the frames.

    `lowest` is room for a row.
    """
    _, rows, columns = labels.shape
    for line in range(start, stop):
        frame, y = labels[line // rows], line % rows
        own, target = frame[y], out[3 * line * columns :]
        for x in range(columns):
            lowest[x] = LEFT_OUT
        for gap in range(1, width + 1):
            _lower(lowest, frame[maximum(y - gap, 0)], columns)
            _lower(lowest, frame[minimum(y + gap, rows - 1)], columns)
            _lower(lowest, own[gap:], columns - gap)
            _lower(lowest[gap:], own, columns - gap)
        for x in range(columns):
            if lowest[x] < np.uint8(own[x] + 1):
                word = words[own[x]]
                target[3 * x], target[3 * x + 1], target[3 * x + 2] = word, word >> 8, word >> 16


@kernel
def select(labels: View, classes: View, start: int, stop: int, out: View) -> None:
    """Write whether each label is among `classes`."""
    # Stretches begin on a cache line of `out`, so that no vector store straddles two.
    for edge in range(start - address_of(out[start:]) % 64, stop, 4 * STRETCH):
        first = maximum(edge, start)
        part, target = labels[first : minimum(edge + 4 * STRETCH, stop)], out[first:]
        for i in range(len(classes)):
            wanted = classes[i]
            for k in range(len(part)):
                target[k] = (part[k] == wanted) | (target[k] if i else False)


@kernel
def to_bytes(values: View, black: float, white: float, out: View) -> None:
    """Bring flat `values` to 8 bits."""
    gain = 255 / (white - black)
    for k in range(len(values)):
        level = np.float32((values[k] - black) * gain) + np.float32(0.5)
        level = level if level > np.float32(0) else np.float32(0)  # NaN too
        out[k] = np.int32(level if level < np.float32(255) else np.float32(255))


@kernel
def to_rgb(bands: View, out: View) -> None:
    """Write rows of 8-bit `bands` as RGB: the first three, or else the first as grey."""
    channels, source = bands.shape[1], bands[0]
    if channels == 1:  # a constant stride vectorises
        for k in range(len(bands)):
            out[3 * k] = out[3 * k + 1] = out[3 * k + 2] = source[k]
        return
    apart = 1 if channels >= 3 else 0
    for k in range(len(bands)):
        for channel in range(3):
            out[3 * k + channel] = source[channels * k + apart * channel]
