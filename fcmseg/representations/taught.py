"""Each patch is labelled by features of its colour and surroundings, under taught prototypes."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fcmseg import filters, threads
from fcmseg.engine.classes import Classes, areas_of
from fcmseg.engine.samples import Coordinates
from fcmseg.errors import InputError, OptionError
from fcmseg.filters import Window
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Image, Pixels
from fcmseg.kernels.views import Array
from fcmseg.representations import features
from fcmseg.representations.committee import Committee, Member
from fcmseg.representations.patches import interpolated
from fcmseg.representations.representation import (
    Labelled,
    LearntSpec,
    MemberSpec,
    Preparation,
    Representation,
    Spec,
)
from fcmseg.representations.scale_space import Bands, Runs
from fcmseg.representations.scope import Scope, Seen, rows_in

STRIP = 1 << 20  # numbers of features that are held at a time
SPECK = 5  # pixels; a smaller region is not kept, nor one that is smaller than a patch


class Scoped(NamedTuple):
    pixels: Pixels
    coordinates: Coordinates
    bands: Bands
    scope: Scope

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(side.stop - side.start for side in self.pixels.core)


@dataclass(frozen=True, eq=False)
class Taught(Representation[Scoped]):
    members: tuple[Member, ...]
    patch: int  # pixels on a side
    reach: float  # of the neighbours' vote, in patches
    n_axes: int = 2  # along which pixels are neighbours

    by_color = False
    least_rms = 1e-9  # its coordinates are not grey levels
    kind_of_classes = "taught"

    @classmethod
    def from_spec(cls, spec: Spec) -> Self | None:
        if (own := spec.learnt) is None:
            return None
        refuse_other_options(spec)
        members = (
            Member(member.features, np.array(member.projection), np.array(member.weights))
            for member in own.members
        )
        return cls(tuple(members), own.patch, own.reach, own.axes)

    @property
    def spec(self) -> Spec:
        members = [
            MemberSpec(member.features, member.projection.tolist(), member.weights.tolist())
            for member in self.members
        ]
        return Spec(learnt=LearntSpec(self.patch, self.reach, self.n_axes, members))

    @property
    def features(self) -> tuple[str, ...]:  # type: ignore[override]
        return features.union(member.features for member in self.members)

    @property
    def needs_whole_image(self) -> str | None:  # type: ignore[override]
        is_whole = features.need_whole_frame(self.features)
        return "a taught model that looks at the whole frame" if is_whole else None

    def dims(self, space: ImageSpace) -> int:
        bands, dims = Bands(space.dims, space.is_lab), len(self.members[0].projection)
        for names, projection, _ in self.members:
            if unknown := [name for name in names if name not in features.FEATURES]:
                raise ValueError(f"there is no feature {unknown[0]!r}")
            if len(set(names)) < len(names) or projection.shape != (
                dims,
                features.width_of(names, bands),
            ):
                raise ValueError(f"its projection is not that of {', '.join(names)}")
        if self.n_axes == 3 and (self.patch > 1 or not set(self.features) <= features.OF_VOLUMES):
            raise ValueError("its features are not those of a volume")
        return dims

    @property
    def n_prototypes(self) -> int:  # type: ignore[override]
        return sum(len(member.weights) for member in self.members)

    def preparation(self, image: Image, space: ImageSpace) -> Preparation[Scoped]:
        if self.n_axes > image.n_space_axes:
            raise InputError(
                f"{image.name} is not a volume, but the model was taught on volumes; "
                "teach one on single slices"
            )
        patch = self.patch_for(image.shape)
        border = filters.radius(self.reach) + math.ceil(2 * self._speck / patch) + 2
        scope = Scope(
            features.reach_of(self.features),
            bool(self.needs_whole_image),
            patch,
            self.n_axes,
            border,
        )
        scoped = functools.partial(Scoped, bands=Bands(space.dims, space.is_lab), scope=scope)
        return Preparation(scoped, scope.margin())

    def patch_for(self, shape: tuple[int, ...]) -> int:
        return self.patch

    def label(self, prepared: Scoped, classes: Classes, defuzzify: str) -> Labelled:
        labels = np.empty(prepared.shape, np.uint8)
        committee = self.committee(classes, prepared.bands)
        in_window = functools.partial(
            self._in_window, prepared, committee, classes.count, defuzzify
        )
        windows = prepared.scope.windows(prepared.pixels)

        def label_window(window: Window) -> float:
            labelled, core = in_window(window)
            labels[window.write] = labelled.labels[core]
            return labelled.error

        def memberships() -> Array:
            out = np.empty((*labels.shape, classes.count), np.float32)

            def fill_window(window: Window) -> None:
                labelled, core = in_window(window)
                out[window.write] = labelled.memberships()[core]

            threads.each(fill_window, windows)
            return out

        error = sum(threads.each(label_window, windows))
        return Labelled(labels, areas_of(labels, classes.count), error, memberships)

    def committee(self, classes: Classes, bands: Bands) -> Committee:
        return Committee.of(self.members, classes, self.features, bands)

    def at_pixels(
        self, pixels: Pixels, patch: int, u: Array, count: int, defuzzify: str
    ) -> Labelled:
        """Label the pixels, from planes of their patches' memberships."""
        return interpolated(pixels, patch, u, count, defuzzify).cleaned(
            self._speck, self.n_axes == 3
        )

    @property
    def _speck(self) -> int:
        """Only where the marks have shown that single pixels do not matter."""
        return max(SPECK, self.patch**2) if self.reach or self.patch > 1 else 0

    def _in_window(
        self, prepared: Scoped, committee: Committee, count: int, defuzzify: str, window: Window
    ) -> tuple[Labelled, tuple[slice, ...]]:
        """Return the labels of a little more than the window's core, and where that lies."""
        pixels, at, bands, scope = prepared
        seen = scope.seen(pixels, at, bands.is_lab, window)
        u, least = _memberships(seen, self.features, committee)
        counts, steps = seen.space.counts[seen.box], pixels.geometry.steps(self.n_axes)
        u = _voted(u, counts, self.reaches(steps))
        box, core = scope.in_pixels(seen.box, window)
        labelled = self.at_pixels(pixels.part(box), scope.patch, u, count, defuzzify)
        own = tuple(  # the patches that begin in the core
            slice(-(-side.start // scope.patch), -(-side.stop // scope.patch))
            for side in core[-self.n_axes :]
        )
        return replace(labelled, error=float((least[own] * counts[own]).sum())), core

    def reaches(self, steps: tuple[float, ...]) -> tuple[float, ...]:
        """Of the vote, along axes of this spacing."""
        return tuple(self.reach / step for step in steps)


def refuse_other_options(spec: Spec) -> None:
    if spec.smooth or spec.superpixels:
        option = "smooth" if spec.smooth else "superpixels"
        raise OptionError(f"{option} does not apply to a taught model, which has a vote of its own")


def _memberships(seen: Seen, names: tuple[str, ...], committee: Committee) -> tuple[Array, Array]:
    """Return planes of them, and the least squared distance."""
    space, starts = seen.space, rows_in(seen.box)
    shape = space.counts[seen.box].shape
    u = np.empty((len(committee.weights), len(starts[0]) * shape[-1]), np.float32)
    least = np.empty(u.shape[1], np.float32)

    def of_rows(first: int, end: int) -> None:
        runs = Runs(tuple(index[first:end] for index in starts), shape[-1])
        values = features.finished(names, space.bands, features.measured(names, space, runs))
        places = slice(first * shape[-1], end * shape[-1])
        u[:, places], least[places] = committee.memberships(values)

    features.work_out(names, space)
    rows = max(1, STRIP // (shape[-1] * max(16, features.width_of(names, space.bands))))
    threads.over(len(starts[0]), of_rows, rows)
    return u.reshape(-1, *shape), least.reshape(shape)


def _voted(u: Array, counts: Array, reaches: tuple[float, ...]) -> Array:
    used = counts > 0
    u = filters.blur(u * used, reaches, range(-len(reaches), 0))
    return np.asarray(u * (used / np.maximum(u.sum(axis=0), 1e-30)))
