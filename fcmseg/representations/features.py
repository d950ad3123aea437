"""What a taught model measures of each patch. Saved models depend on these, to the digit."""

import numpy as np

from fcmseg.kernels.stencils import barrier
from fcmseg.kernels.views import Array
from fcmseg.representations import filters


def _color(planes: Array, counts: Array, is_lab: bool) -> list[Array]:
    """In Lab: lightness, the direction of the hue, and chroma."""
    if not is_lab:
        return list(planes)
    chroma = np.sqrt(planes[1] ** 2 + planes[2] ** 2)
    return [planes[0], *(planes[1:] / (chroma + 10)), chroma]


def _texture(planes: Array, counts: Array, is_lab: bool) -> list[Array]:
    """How busy the lightness is nearby, and the colour a little farther."""
    nearby = np.log(filters.blur(filters.gradient(planes[:1] if is_lab else planes), 1.5) + 0.3)
    if not is_lab:
        return [nearby]
    return [nearby, np.log(filters.blur(filters.gradient(planes[1:]), 5.0) + 0.2)]


def _surroundings(planes: Array, counts: Array, is_lab: bool) -> list[Array]:
    """Whether an edge cuts it off from the top of the frame."""
    edges = filters.gradient(filters.blur(planes, 1.0))
    cut_off = np.empty_like(edges)
    barrier(edges, cut_off)
    return [np.log(cut_off + 0.3)]


def _contrast(planes: Array, counts: Array, is_lab: bool) -> list[Array]:
    """Its colour against that of the whole frame."""
    usual = np.einsum("cyx,yx->c", planes, counts) / max(1, counts.sum())
    return list(planes - usual[:, None, None])


# Each kind adds to those before it: its planes, and how many they are for (dims, is_lab).
_KINDS = {
    "color": (_color, lambda dims, is_lab: dims + is_lab),
    "texture": (_texture, lambda dims, is_lab: 1 + is_lab),
    "surroundings": (_surroundings, lambda dims, is_lab: 1),
    "contrast": (_contrast, lambda dims, is_lab: dims),
}
KINDS = tuple(_KINDS)


def n_features(kind: str, dims: int, is_lab: bool) -> int:
    return sum(_KINDS[name][1](dims, is_lab) for name in KINDS[: 1 + KINDS.index(kind)])


def features(planes: Array, counts: Array, kind: str, is_lab: bool) -> Array:
    """Return (features, rows, columns) for the coordinates of a frame's patches."""
    names = KINDS[: 1 + KINDS.index(kind)]
    return np.stack([plane for name in names for plane in _KINDS[name][0](planes, counts, is_lab)])
