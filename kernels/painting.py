"""Pictures from labels. All arrays are flat, and a palette has 256 colours."""

import numpy as np

from fcmseg.kernels.jit import Array, jit, step

STRETCH = 2048


@step
def _paint(labels: Array, words: Array, scratch: Array, out: Array) -> None:
    for k in range(len(labels)):
        scratch[k] = words[labels[k]]
    for k in range(len(labels)):
        word = scratch[k]
        out[3 * k], out[3 * k + 1], out[3 * k + 2] = word, word >> 8, word >> 16


@jit
def paint(labels: Array, words: Array, start: int, stop: int, out: Array) -> None:
    """Write RGB from a palette of `words`, each red + 256 green + 65536 blue."""
    scratch = np.empty(STRETCH, np.uint32)
    for first in range(start, stop, STRETCH):
        _paint(labels[first : min(first + STRETCH, stop)], words, scratch, out[3 * first :])


@jit
def blend(
    labels: Array, words: Array, image: Array, opacity: int, start: int, stop: int, out: Array
) -> None:
    """Paint over an RGB `image`, with an opacity in 256ths; left-out pixels stay as they are."""
    scratch, colors = np.empty(STRETCH, np.uint32), np.empty(3 * STRETCH, np.uint8)
    ink, paper = np.uint16(opacity), np.uint16(256 - opacity)
    for first in range(start, stop, STRETCH):
        part = labels[first : min(first + STRETCH, stop)]
        below, target, left_out = image[3 * first :], out[3 * first :], False
        _paint(part, words, scratch, colors)
        for k in range(3 * len(part)):
            target[k] = np.uint16(below[k] * paper + colors[k] * ink + 128) >> 8
        for k in range(len(part)):
            left_out |= part[k] == 255
        if left_out:
            for k in range(len(part)):
                if part[k] == 255:
                    for channel in range(3 * k, 3 * k + 3):
                        target[channel] = below[channel]


@jit
def select(labels: Array, classes: Array, start: int, stop: int, out: Array) -> None:
    """Write whether each label is among `classes`."""
    # Stretches begin on a cache line of `out`, so that no vector store straddles two.
    for edge in range(start - np.int64(out[start:].ctypes.data) % 64, stop, 4 * STRETCH):
        first = max(edge, start)
        part, target = labels[first : min(edge + 4 * STRETCH, stop)], out[first:]
        for i in range(len(classes)):
            wanted = classes[i]
            for k in range(len(part)):
                target[k] = (part[k] == wanted) | (target[k] if i else False)


@jit
def to_bytes(values: Array, black: float, white: float, start: int, stop: int, out: Array) -> None:
    """Write rows of `values` as 8-bit RGB: the first three channels, or the first as grey."""
    channels, gain = values.shape[1], 255 / (white - black)
    source, target = values[start:stop].reshape(-1), out[3 * start :]
    if channels == 3:
        for k in range(len(source)):
            target[k] = _byte((source[k] - black) * gain)
    elif channels == 1:
        for k in range(len(source)):
            target[3 * k] = target[3 * k + 1] = target[3 * k + 2] = _byte(
                (source[k] - black) * gain
            )
    else:
        for k in range(stop - start):
            for channel in range(3):
                value = source[channels * k + (channel if channels > 3 else 0)]
                target[3 * k + channel] = _byte((value - black) * gain)


@step
def _byte(value: float) -> np.int32:
    level = np.float32(value) + np.float32(0.5)
    level = level if level > np.float32(0) else np.float32(0)  # NaN too
    return np.int32(level if level < np.float32(255) else np.float32(255))
