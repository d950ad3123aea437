"""What many images add up to, and the classes of that sum."""

from dataclasses import dataclass, replace

import numpy as np

from fcmseg.api import building
from fcmseg.api.building import Notes
from fcmseg.api.model import Model
from fcmseg.engine import summaries
from fcmseg.engine.options import Options
from fcmseg.engine.samples import Samples
from fcmseg.engine.summaries import Summary
from fcmseg.engine.threads import Crew
from fcmseg.images import exposure, noise, superpixels
from fcmseg.images.pixels import Pixels
from fcmseg.images.spaces import Space, bounds_of
from fcmseg.images.superpixels import RegionScene
from fcmseg.images.tally import Tally
from fcmseg.kernels.jit import Array

MOST_REGIONS = 1 << 16
MOST_LEVELS = 4096
PLACE_STRETCH = 32  # gives the regions' places cells as fine as their colours get


@dataclass(frozen=True, eq=False)
class Digest:
    """What one image adds: its pixels, or its superpixels as colour, evened colour and place."""

    content: Pixels | Summary
    space: Space
    name: str
    levels: Array | None


def digest(pixels: Pixels, options: Options, crew: Crew) -> Digest | None:
    """The part of the work that may run on any thread or machine."""
    if pixels.is_empty:
        return None
    make_space = Space.for_cells if options.superpixels else Space.of
    space, levels = make_space(pixels, options.color_space, pixels.name), exposure.levels_of(pixels)
    pixels, _ = noise.treated(pixels, options.smooth, crew)
    if not options.superpixels:
        return Digest(pixels, space, pixels.name, levels)
    count = superpixels.count_of(options.superpixels)
    scene = RegionScene.of(pixels, space, space.coordinates(), count, crew)
    values = np.hstack(
        [space.to_values(scene.colors), space.to_values(scene.rows[:, :-2]), scene.rows[:, -2:]]
    )
    return Digest(Summary(values, scene.areas, 0.0), space, pixels.name, levels)


class Pool:
    """Images that cannot join the others are an error if `strict`, and else passed over."""

    def __init__(self, options: Options, strict: bool = True) -> None:
        self.options, self.strict = options, strict
        self.tally = Tally(options.color_space)
        self.space: Space | None = None  # of the regions, which is that of the first image
        self.regions: list[Summary] = []
        self.n_regions = self.n_images = 0
        self.levels: list[Array] = []
        self.level_step = 1

    def add(self, part: Digest | None, crew: Crew) -> None:
        if part is None:
            return
        if isinstance(part.content, Pixels):
            self.tally.add(part.content, crew)
        else:
            self._add_regions(part.content, part.space, part.name)
        if part.levels is not None and self.n_images % self.level_step == 0:
            self.levels.append(part.levels)
        if len(self.levels) > MOST_LEVELS:
            self.levels, self.level_step = self.levels[::2], 2 * self.level_step
        self.n_images += 1

    def _add_regions(self, regions: Summary, own: Space, name: str) -> None:
        space = self.space or own
        try:
            gain = space.gain_for(own, name)
        except ValueError:
            if self.strict:
                raise
            return
        self.space = replace(space, channels=max(space.channels, own.channels))
        colors, places = regions.means[:, :-2] * gain, regions.means[:, -2:] * PLACE_STRETCH
        self.regions.append(
            Summary(
                np.hstack([*map(space.from_values, np.hsplit(colors, 2)), places]),
                regions.weights,
                0.0,
            )
        )
        self.n_regions += len(places)
        if self.n_regions > 2 * MOST_REGIONS:
            self.regions = [summaries.total(self.regions, MOST_REGIONS)]
            self.n_regions = len(self.regions[0])

    def fit(self, crew: Crew, notes: Notes) -> Model:
        if self.space:
            regions = summaries.joined(self.regions)
            regions.means[:, -2:] /= PLACE_STRETCH
            colors, rows = np.hsplit(regions.means, [self.space.dims])
            model, samples = building.of_regions(
                rows.copy(), colors, regions.weights, self.space, self.options, crew, notes
            )
        else:
            space, summary = self.tally.finish(crew, self.strict)
            samples = Samples(
                summary.means, summary.weights, space.coordinates(), crew, bounds_of(space)
            )
            model = building.of_pixels(samples, space, self.options, crew, notes)
        return building.measured_on(
            model, samples, np.median(self.levels, axis=0) if self.levels else None
        )
