"""Fit a model to samples, and put its classes in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcmseg.api.model import Model
from fcmseg.engine import fitting
from fcmseg.engine.classes import Classes
from fcmseg.engine.ladders import CellLadder, Ladder, RowLadder
from fcmseg.engine.options import Options
from fcmseg.engine.samples import Coordinates, Planes, Samples, Source
from fcmseg.engine.tables import TableSpace
from fcmseg.engine.threads import Crew
from fcmseg.errors import OptionError
from fcmseg.images import superpixels
from fcmseg.images.spaces import Space, brightness
from fcmseg.kernels.jit import Array

Notes = list[str]  # warnings, which the caller raises or records


@dataclass(frozen=True, eq=False)
class Regions:
    """Superpixels, as they are clustered."""

    samples: Planes
    scales: Array
    colors: Array

    def colors_of(self, classes: Classes) -> Array:
        """Each class's real colour; the clustered ones are evened out, and so washed out."""
        u = classes.memberships(self.samples)[:, : len(classes.owners)]
        pulls = (np.eye(u.shape[1])[u.argmax(axis=1)] + 1e-9 * u + 1e-30) * self.samples.weights[
            :, None
        ]
        return np.asarray(pulls.T @ self.colors / pulls.sum(axis=0)[:, None])


def build(
    ladder: Ladder,
    space: Space | TableSpace,
    options: Options,
    notes: Notes,
    regions: Regions | None = None,
) -> Model:
    """Return a model whose sizes and RMS are still to be measured."""
    given = None
    if options.centers_given:
        if options.init.shape[1] not in (space.channels, space.dims if space.dims == 1 else 0):
            raise OptionError(
                f"init has shape {options.init.shape}, "
                f"but needs ({len(options.init)}, {space.channels})"
            )
        given = space.from_values(options.init)
        if regions:
            given = np.hstack([given, np.full((len(given), 2), 0.5)]) * regions.scales
    outcome = fitting.fit(ladder, options, given, space.unit)
    notes += outcome.warnings
    found = space.to_values(
        regions.colors_of(outcome.classes)
        if regions
        else outcome.classes.prototypes[:, : space.dims]
    )
    order = _darkest_first(found, isinstance(space, Space))
    centers = np.full((outcome.classes.count, space.channels), np.nan)
    centers[: len(order)] = found[order]
    area = space.unit * space.unit
    return Model(
        space,
        outcome.classes.in_order(order),
        centers,
        np.zeros(len(centers)),
        0.0,
        defuzzify=options.defuzzify,
        smooth=options.smooth,
        min_size=options.min_size,
        superpixels=superpixels.count_of(options.superpixels),
        region_scales=regions.scales if regions else None,
        n_iter=len(outcome.history),
        converged=outcome.converged,
        objective=outcome.objective * area,
        history=np.array(outcome.history) * area,
        scores=outcome.scores,
    )


def _darkest_first(centers: Array, is_image: bool) -> Array:
    level = brightness(centers) if is_image else centers.mean(axis=1)
    grain = 1e-9 * float(np.ptp(centers)) or 1.0  # so that rounding does not break a tie
    return np.lexsort((*centers.T[::-1], np.rint((level - level.min()) / grain)))


def of_pixels(source: Source, space: Space, options: Options, crew: Crew, notes: Notes) -> Model:
    return build(
        CellLadder(source, fitting.classes_to_expect(options), crew), space, options, notes
    )


def of_regions(
    rows: Array,
    colors: Array,
    areas: Array,
    space: Space,
    options: Options,
    crew: Crew,
    notes: Notes,
) -> tuple[Model, Samples]:
    scales = superpixels.feature_scales(space, rows, areas)
    samples = Samples(rows, areas, Coordinates(0.0, scales, len(scales)), crew).packed()
    ladder = RowLadder(samples, fitting.classes_to_expect(options))
    ladder.noun = "region"
    return build(ladder, space, options, notes, Regions(samples, scales, colors)), samples


def measured(
    model: Model, sizes: Sequence[float] | Array, error: float, levels: Array | None = None
) -> Model:
    """Record the fitted data's class sizes and Σ least squared distance."""
    whole = np.zeros(model.n_classes)
    whole[: len(sizes)] = sizes
    return replace(model, class_sizes=whole, rms=float(np.sqrt(error / whole.sum())), levels=levels)


def measured_on(model: Model, samples: Samples, levels: Array | None = None) -> Model:
    sizes, error = model.classes.label(samples, "max", np.empty(len(samples), np.int64))
    return measured(model, sizes, error, levels)
