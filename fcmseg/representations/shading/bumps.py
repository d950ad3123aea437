"""Smooth fields as sums of Gaussian bumps on a grid, and their least-squares fit.

A bump is a product of one curve along each axis, so all the work is small products of matrices.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fcmseg.io.raster import Box
from fcmseg.kernels.views import Array

PRECISION = 5e-4  # of a fitted field, where the weights add up to 1
MOST_STEPS = 40
HEIGHT = np.pi**-0.25  # of a curve: the squares of all then add up to 1 at any place


class Axis(NamedTuple):
    """The curves along one axis."""

    centers: Array  # of the bumps, in pixels
    width: float  # their σ, which is also the gap between them
    rotation: Array  # mixes them into curves that are orthogonal on the lattice

    @classmethod
    def over(cls, side: slice, width: float, places: Array) -> "Axis":
        """With a `width` of infinity, there is one level curve."""
        count = count_along(side, width)
        centers = np.full(count, (side.start + side.stop - 1) / 2)
        centers += (np.arange(count) - (count - 1) / 2) * width if count > 1 else 0
        bumps = cls(centers, width, np.eye(count)).at(places)
        return cls(centers, width, np.linalg.eigh(bumps.T @ bumps)[1])

    def at(self, places: Array) -> Array:
        """Return (places, curves)."""
        gaps = (places[:, None] - self.centers) / self.width
        return np.asarray(np.exp(-0.5 * gaps * gaps) @ self.rotation * HEIGHT)


def count_along(side: slice, width: float) -> int:
    """One bump lies beyond each end, so that the field can rise or fall there."""
    return math.ceil((side.stop - side.start) / width) + 3 if width < math.inf else 1


class Field(NamedTuple):
    axes: list[Axis]
    coefficients: Array  # of each product of curves

    def by_rows(self, box: Box) -> tuple[Array, Array]:
        """Return two matrices, whose product is the field in a box, as (rows, columns)."""
        *outer, last = (
            axis.at(np.arange(side.start, side.stop))
            for axis, side in zip(self.axes, box, strict=True)
        )
        rows = along_axes(self.coefficients, [*outer, np.eye(last.shape[1])])
        return rows.reshape(-1, last.shape[1]), last.T


def along_axes(array: Array, matrices: Sequence[Array]) -> Array:
    """Multiply along each axis by its matrix."""
    for matrix in matrices:  # each turn moves the first axis to the end
        array = array.reshape(matrix.shape[1], -1).T @ matrix.T
    return array.reshape([len(matrix) for matrix in matrices])


class Term(NamedTuple):
    """What the field, or its steps along an axis, should be on the lattice."""

    curves: Sequence[Array]  # for each axis, (places, curves)
    weights: Array
    values: Array

    def gathered(self, values: Array) -> Array:
        return along_axes(self.weights * values, [own.T for own in self.curves])


def fitted(terms: Sequence[Term], stiffness: float, start: Array) -> Array:
    """Minimise Σ weight * error² + stiffness * Σ amount², by conjugate gradients."""

    def product_with(coefficients: Array) -> Array:
        products = (term.gathered(along_axes(coefficients, term.curves)) for term in terms)
        return sum(products, stiffness * coefficients)

    squares = (along_axes(term.weights, [own.T**2 for own in term.curves]) for term in terms)
    diagonal = sum(squares, np.full(start.shape, stiffness))
    coefficients, direction, last = start, 0 * start, 1.0
    left = sum((term.gathered(term.values) for term in terms), -product_with(start))
    for _ in range(MOST_STEPS):
        scaled = left / diagonal
        if (size := float(np.vdot(left, scaled))) <= PRECISION**2:
            break
        direction, last = scaled + size / last * direction, size
        product = product_with(direction)
        step = size / float(np.vdot(direction, product))
        coefficients, left = coefficients + step * direction, left - step * product
    return coefficients
