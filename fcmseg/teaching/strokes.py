"""Tell strokes on an unmarked page from a full mask with a background, by the image.

The edges of a full mask's classes follow edges in the image. A stroke has the same thing on both
sides of its own, and the page around strokes is made of their classes.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from fcmseg.forking import imported
from fcmseg.io import outliers
from fcmseg.io.image import Pixels
from fcmseg.kernels.views import Array

Verdict = Literal["strokes", "mask", "unclear"]

LAG = 4  # pixels between two that are compared: wider than most edges, and than a hand's slip
MOST_PAIRS = 20_000  # for each class, image and direction
FEWEST_PAIRS, MANY_PAIRS = 8, 100  # between these, chance gives a contrast too
ON_THE_PAGE = 0.2  # of a stroke's outline at least borders the page, and no other class
# The contrast across a class's edge, over that beside it. Below the first the edge is none in the
# image, and above the second it is one.
NO_EDGE, EDGE = 1.15, 1.3
SAMPLE = 400  # pixels of the page and of each class, in each image
NEAR = 0.1  # of a class's pixels are near any one of them
# The share of the page that looks like the classes. Below the first it is a class of its own.
UNLIKE, LIKE = 0.03, 0.1
THIN = 0.06  # of the image's side: the mean width of the widest strokes


def verdict(marked: Iterable[tuple[Pixels, Array]], page: int, n_classes: int) -> Verdict:
    """Each image comes with its class numbers. `page` is the one that covers most."""
    sums, likenesses = np.zeros((n_classes, 6)), []
    for pixels, numbers in marked:
        values, kept = outliers.clipped(pixels).array, pixels.kept
        numbers = numbers if kept is None else np.where(kept, numbers, n_classes)
        sums += _measured(values, numbers, page, n_classes)
        likenesses.append(_likeness(values, numbers, page, n_classes))
    across, beside, pairs, area, outline, free = sums.T
    likeness = max(likenesses)
    if (free < ON_THE_PAGE * outline).any():
        return "mask"
    if likeness < UNLIKE or not (judged := pairs >= FEWEST_PAIRS).any():
        return "mask"
    contrast = ((across + 1e-30) / (beside + 1e-30))[judged]
    if pairs.max() < MANY_PAIRS:  # as with clicks
        contrast /= 1 + 3 / np.sqrt(pairs[judged])
    is_thin = (area < THIN * outline)[judged]
    # A stroke may fill a thin thing, such as a vessel, and so follow its edges.
    if (contrast < NO_EDGE).all() or ((contrast < NO_EDGE).any() and is_thin.all()):
        return "strokes" if likeness > LIKE else "unclear"
    doubtful = contrast < np.where(is_thin, EDGE, NO_EDGE)
    return "unclear" if doubtful.mean() > 0.5 or (is_thin.all() and doubtful.any()) else "mask"


def _likeness(values: Array, numbers: Array, page: int, n_classes: int) -> float:
    """The sum, over the classes, of how dense the page's values are among the class's own."""
    rows, flat, total = values.reshape(-1, values.shape[-1]), numbers.ravel(), 0.0

    def some(number: int) -> Array:
        places = np.flatnonzero(flat == number)
        return rows[np.random.default_rng(0).choice(places, SAMPLE * bool(len(places)))]

    of_page, distances = some(page), imported("scipy.spatial.distance:cdist")
    for own in (some(number) for number in range(n_classes) if number != page):
        if len(own) and len(of_page):
            within, to_page = distances(own, own), distances(own, of_page)
            radii = np.quantile(within, NEAR, axis=1, keepdims=True)
            total += np.median((to_page <= radii).mean(axis=1) / (within <= radii).mean(axis=1))
    return float(total)


def _measured(values: Array, numbers: Array, page: int, n_classes: int) -> Array:
    """A row for each class, with the sums that `verdict` names."""
    sums, side = np.zeros((n_classes + 1, 6)), np.sqrt(np.prod(numbers.shape[-2:]))
    sums[:, 3] = np.bincount(numbers.ravel(), minlength=n_classes + 1)
    for axis in (-2, -1):
        for step in (1, -1):
            own = np.moveaxis(numbers, axis, 0)[::step]
            line = np.moveaxis(values, axis - 1, 0)[::step]
            at, *rest = np.nonzero((own[:-1] != page) & (own[1:] != own[:-1]))
            classes = own[at, *rest]
            # A stroke's area over half its outline is its width.
            sums[:, 4] += side / 2 * np.bincount(classes, minlength=n_classes + 1)
            is_free = np.isin(own[at + 1, *rest], (page, n_classes))
            sums[:, 5] += side / 2 * np.bincount(classes, is_free, n_classes + 1)
            places = at + np.array([-1, LAG - 1, 2 * LAG - 1])[:, None]
            usable = (places[0] >= 0) & (places[2] < len(own))
            places = places.clip(0, len(own) - 1)
            usable &= (own[places[1], *rest] == page) & (own[places[2], *rest] == page)
            places[0] = np.where(own[places[0], *rest] == classes, places[0], at)  # if it is thin
            usable = np.flatnonzero(usable)[:: 1 + len(at) // MOST_PAIRS]
            inner, outer, farther = line[places[:, usable], *(i[usable] for i in rest)].astype(
                float
            )
            for column, gaps in enumerate((inner - outer, outer - farther, None)):
                weights = None if gaps is None else np.linalg.norm(gaps, axis=1)
                sums[:, column] += np.bincount(classes[usable], weights, n_classes + 1)
    return sums[:-1]
