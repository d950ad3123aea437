"""Each superpixel is one weighted sample: its colour and, weakly, its place."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fcmseg import threads
from fcmseg.blocks import Blocks, OneBlock
from fcmseg.engine import summaries
from fcmseg.engine.classes import Classes
from fcmseg.engine.fitting import classes_to_expect, fit_classes
from fcmseg.engine.sample_sets import DrawnSets
from fcmseg.engine.samples import Coordinates, Planes, Samples
from fcmseg.engine.settings import Settings
from fcmseg.engine.summaries import Summary
from fcmseg.errors import InputError
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.views import Array
from fcmseg.representations import noise
from fcmseg.representations.oversegmentation import Oversegmented, oversegmented, variance
from fcmseg.representations.patches import Patches, enlarged, patch_size, shrunk
from fcmseg.representations.representation import (
    Clusterable,
    Fitted,
    Labelled,
    Preparation,
    Spec,
)

USUAL_COUNT = 150
PATCHES = 36_000  # in a frame: more cost time, and gain nothing on BSDS500
PATCHES_IN_A_SUPERPIXEL = 12  # at least, where the user asks for many
LIGHTNESS = 0.6  # shading changes L* within one object, so it counts for less
PLACE = (1.3, 0.7)  # the frame's height and width, in units of the spread of its colours
MOST_TALLIED = 1 << 16
PLACE_STRETCH = 32  # in a tally, gives places bins as fine as colours get


class Frames(NamedTuple):
    frames: list[Oversegmented]
    shape: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Superpixels(Clusterable[Frames]):
    count: int
    smooth: Any  # if set, the noise is reduced first
    scales: Array | None  # how much each of a superpixel's numbers counts; None until fitted

    needs_whole_image = "superpixels"
    by_color = False

    @classmethod
    def from_spec(cls, spec: Spec) -> Self | None:
        if not spec.superpixels:
            return None
        count = USUAL_COUNT if spec.superpixels is True else spec.superpixels
        scales = None if spec.superpixel_scales is None else np.array(spec.superpixel_scales)
        return cls(count, spec.smooth, scales)

    @property
    def spec(self) -> Spec:
        scales = None if self.scales is None else self.scales.tolist()
        return Spec(self.smooth, self.count, scales)

    def dims(self, space: ImageSpace) -> int:
        if self.scales is None or len(self.scales) != space.dims + 2:
            raise ValueError("the scales of its superpixels do not suit its colour space")
        return len(self.scales)

    def space_for(self, image: Image, color_space: str) -> ImageSpace:
        return ImageSpace.perceptual(image.value_range, color_space, image.name)

    def preparation(self, image: Image, space: ImageSpace) -> Preparation[Frames]:
        found = (
            noise.assess(image, space.scale / np.mean(space.scale))
            if self.smooth
            else noise.Noise()
        )
        size = patch_size(image.shape, max(PATCHES, PATCHES_IN_A_SUPERPIXEL * self.count))

        def prepare(pixels: Pixels, at: Coordinates) -> Frames:
            pixels, at = _in_8_bits(noise.reduced(pixels, found), at)

            def cut(patches: Patches) -> Oversegmented:
                return oversegmented(patches, patches.planes(at), _color_scales(space), self.count)

            return Frames(threads.each(cut, shrunk(pixels, size)), pixels.shape)

        return Preparation(prepare)

    def samples(self, prepared: Frames) -> Samples:
        """Each row is a superpixel's own colour, then the features that are clustered."""
        rows = np.concatenate([np.hstack([one.colors, one.features]) for one in prepared.frames])
        return _as_they_are(rows, np.concatenate([one.areas for one in prepared.frames]))

    def tally(self, color_space: str, strict: bool) -> "_Tally":
        return _Tally(strict)

    def fit(self, samples: Blocks[Samples], space: ImageSpace, settings: Settings) -> Fitted:
        (whole,) = samples
        colors, features = whole.values[:, : space.dims], whole.values[:, space.dims :].copy()
        scales = _feature_scales(space, features, whole.weights)
        rows = Samples(features, whole.weights, Coordinates(0.0, scales, len(scales))).packed()
        given = None
        if settings.centers_given:  # in the middle of the frame
            given = np.pad(space.start_at(settings.init), ((0, 0), (0, 2)), constant_values=0.5)
            given *= scales
        sets = DrawnSets(rows, classes_to_expect(settings), "superpixel")
        fit = fit_classes(sets, settings, given, space.unit)
        centers = _mean_colors(fit.classes, rows, colors)
        return Fitted(replace(self, scales=scales), fit, centers, OneBlock[Samples](rows))

    def label(self, prepared: Frames, classes: Classes, defuzzify: str) -> Labelled:
        assert self.scales is not None
        at, memberships, error = Coordinates(0.0, self.scales, len(self.scales)), [], 0.0
        for frame in prepared.frames:
            samples = Samples(frame.features, frame.areas, at)
            u = np.zeros(
                (classes.count, len(samples) + 1), np.float32
            )  # the last for empty patches
            if len(samples):
                u[:, :-1] = classes.memberships(samples).T
                u[0, :-1] += 1e-37  # one that is typical of no class is still not left out
                error += float(classes.distances(samples)[1] @ frame.areas)
            memberships.append(u.take(frame.numbers, axis=1))
        patches = [frame.patches for frame in prepared.frames]
        return enlarged(patches, memberships, error, prepared.shape, classes.count, defuzzify)


class _Tally:
    """The superpixels of many images, in the space of the first."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.space: ImageSpace | None = None
        self.parts: list[Summary] = []
        self.count = 0

    def add(self, parts: Iterable[Samples], space: ImageSpace, name: str) -> None:
        (samples,), shared = parts, self.space or space
        try:
            gain = shared.gain_for(space.value_range, name)
        except InputError:
            if self.strict:
                raise
            return
        if space.channels > shared.channels:
            shared = replace(shared, value_range=shared.value_range._replace(channels=3))
        colors, evened, places = np.hsplit(samples.values, [space.dims, 2 * space.dims])
        both = [shared.from_values(space.to_values(own) * gain) for own in (colors, evened)]
        self.parts.append(Summary(np.hstack([*both, places * PLACE_STRETCH]), samples.weights, 0.0))
        self.space, self.count = shared, self.count + len(samples)
        if self.count > 2 * MOST_TALLIED:
            self.parts = [summaries.total(self.parts, MOST_TALLIED)]
            self.count = len(self.parts[0])

    def finish(self) -> tuple[ImageSpace, Samples]:
        assert self.space is not None
        whole = summaries.concatenated(self.parts)
        whole.means[:, -2:] /= PLACE_STRETCH
        return self.space, _as_they_are(whole.means, whole.weights)


def _in_8_bits(pixels: Pixels, at: Coordinates) -> tuple[Pixels, Coordinates]:
    """If it was an 8-bit image. Merging turns on near ties, so rounding would change the labels."""
    if pixels.values.dtype == np.uint8 or not (white := pixels.value_range.white_of_8_bits):
        return pixels, at
    gain = 255 / white
    for rows in (pixels.sample(), pixels.values):  # the sample spares most others the pass
        levels = np.nan_to_num(rows * np.float32(gain)).clip(0, 255)
        if np.abs(levels - (whole := np.rint(levels))).max(initial=0) > 1e-3:
            return pixels, at
    narrowed = pixels.with_values(whole.astype(np.uint8))
    return narrowed, replace(at, offset=at.offset * gain, scale=at.scale / gain)


def _as_they_are(rows: Array, areas: Array) -> Samples:
    return Samples(rows, areas, Coordinates(0.0, 1.0, rows.shape[1]))


def _color_scales(space: ImageSpace) -> Array:
    return np.array([LIGHTNESS, 1, 1]) if space.is_lab else np.ones(space.dims)


def _feature_scales(space: ImageSpace, features: Array, areas: Array) -> Array:
    scales = _color_scales(space)
    of_colors = variance(features[:, :-2] * scales, areas)
    # Rounding alone must not let place part a flat image.
    spread = np.sqrt(of_colors) if of_colors > 1e-8 else 0.0
    return np.concatenate([scales, np.multiply(PLACE, spread)])


def _mean_colors(classes: Classes, rows: Planes, colors: Array) -> Array:
    """Each prototype's real colour; the clustered ones are evened out, and so washed out."""
    u = classes.one_for_each_prototype().memberships(rows)
    # The small terms give a colour to a prototype that is no superpixel's best.
    pulls = (np.eye(u.shape[1])[u.argmax(axis=1)] + 1e-9 * u + 1e-30) * rows.weights[:, None]
    return np.asarray(pulls.T @ colors / pulls.sum(axis=0)[:, None])
