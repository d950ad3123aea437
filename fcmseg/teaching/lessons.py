"""The images to learn from, and their features at any places. Both are kept while there is room."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fcmseg import threads
from fcmseg.image_space import ImageSpace
from fcmseg.io.image import Pixels
from fcmseg.kernels.views import Array
from fcmseg.representations import features
from fcmseg.representations.scale_space import Bands, Runs, ScaleSpace
from fcmseg.representations.scope import Scope
from fcmseg.teaching.candidates import WIDEST

KEPT_BYTES = 1 << 29


class Places(NamedTuple):
    images: Array  # the number of each one's image, in order
    pixels: Array  # its flat index there

    @classmethod
    def of(cls, pixels: Sequence[Array]) -> "Places":
        """From those of each image."""
        return cls(
            np.repeat(np.arange(len(pixels)), list(map(len, pixels))), np.concatenate(pixels)
        )

    def part(self, index: Array) -> "Places":
        return Places(self.images[index], self.pixels[index])

    def values_in(self, arrays: Sequence[Array]) -> Array:
        return np.concatenate(
            [own.take(self.pixels[self.images == i]) for i, own in enumerate(arrays)]
        )


class Lessons:
    def __init__(self, openers: Sequence[Callable[[], Pixels]]) -> None:
        self._openers, self._image_bytes = openers, 0
        self._images: dict[int, Pixels] = {}
        self._spaces: dict[tuple[int, int, str], ScaleSpace] = {}
        self.shapes: list[tuple[int, ...]] = []
        self.n_pixels: list[int] = []  # in use
        self._steps: list[tuple[float, ...]] = []  # the spacing of each one's axes
        self.notes: list[str] = []
        self.n_axes = 3
        self.check: Callable[[], None] = lambda: None  # raises if the work is no longer wanted
        for index, opener in enumerate(openers):
            pixels = opener()
            if not index or (self.space.channels, pixels.channels) == (1, 3):
                self.space: ImageSpace = _space_for(pixels)
            if not index or self._image_bytes + pixels.values.nbytes <= KEPT_BYTES // 2:
                self._images[index] = pixels
                self._image_bytes += pixels.values.nbytes
            self.shapes.append(pixels.shape)
            self.n_pixels.append(
                int(np.count_nonzero(pixels.keep)) if len(pixels.keep) else len(pixels.values)
            )
            self._steps.append(pixels.geometry.steps(pixels.n_space_axes))
            self.notes += pixels.notes
            self.n_axes = min(self.n_axes, pixels.n_space_axes)

    def __len__(self) -> int:
        return len(self._openers)

    def __getitem__(self, index: int) -> Pixels:
        return self._images.get(index) or self._openers[index]()

    def __iter__(self) -> Iterator[Pixels]:
        return map(self.__getitem__, range(len(self)))

    @property
    def bands(self) -> Bands:
        return Bands(self.space.dims, self.space.is_lab)

    def anywhere(self, count: int, rng: np.random.Generator) -> Places:
        """About that many of the pixels in use."""
        found = []
        for index, own in enumerate(self.n_pixels):
            picks = np.sort(rng.integers(max(1, own), size=-(-count * own // sum(self.n_pixels))))
            has_holes = own < math.prod(self.shapes[index])
            found.append(np.flatnonzero(self[index].keep)[picks] if has_holes else picks)
        return Places.of(found)

    def around(self, places: Places, moves: Array) -> Places:
        """Each place after each of the moves, which are in pixels of the finest axis."""
        found = []
        for index, shape in enumerate(self.shapes):
            where = np.array(np.unravel_index(places.pixels[places.images == index], shape))
            where = where[..., None].repeat(len(moves), axis=2)
            steps = np.rint(moves / self._steps[index][-self.n_axes :]).astype(int)
            where[-self.n_axes :] += steps.T[:, None]
            found.append(np.ravel_multi_index(tuple(where), shape, "clip").ravel())
        return Places.of(found)

    def values(self, places: Places) -> Array:
        """Return (places, channels), in the units of `space`. Strays are clipped."""
        out = np.empty((len(places.pixels), self.space.channels))
        for index in np.unique(places.images):
            pixels, own = self[index], places.images == index
            gain = self.space.gain_for(pixels.value_range, pixels.name)
            out[own] = gain * pixels.values[places.pixels[own]].astype(float).clip(
                *pixels.value_range.usual
            )
        return out

    def measured(self, names: tuple[str, ...], patch: int, places: Places) -> Array:
        """Return the features as (numbers, places)."""
        # Of one reach for all features, so that they share what is kept
        scope = Scope(WIDEST[self.n_axes], features.need_whole_frame(names), patch, self.n_axes)
        out = np.empty((features.width_of(names, self.bands), len(places.pixels)), "f")

        def in_image(index: int) -> None:
            pixels, at = self.space.admit(self[index])
            columns = np.flatnonzero(places.images == index)
            where = np.array(np.unravel_index(places.pixels[columns], pixels.shape))
            windows = scope.windows(pixels)

            def in_window(number: int) -> None:
                window, key = windows[number], (patch, index, str(windows[number].write))
                first, end = np.array([(side.start, side.stop) for side in window.write]).T
                inside = ((where >= first[:, None]) & (where < end[:, None])).all(axis=0)
                if not inside.any():
                    return
                self.check()
                space = (
                    self._spaces.get(key) or scope.seen(pixels, at, self.bands.is_lab, window).space
                )
                targets = columns[inside]
                corner = np.array([[side.start] for side in window.read])
                runs = Runs(tuple((where[:, inside] - corner)[-scope.n_axes :] // scope.patch))
                found = features.measured(names, space, runs)
                for row, own in zip(out, found, strict=True):  # far quicker than all rows at once
                    row[targets] = own
                if sum(own.nbytes for own in [space, *self._spaces.values()]) <= KEPT_BYTES:
                    self._spaces[key] = space

            threads.each(in_window, range(len(windows)))

        threads.each(in_image, np.unique(places.images).tolist())
        return out

    def keep_only(self, patch: int) -> None:
        self._spaces = {key: space for key, space in self._spaces.items() if key[0] == patch}


def _space_for(pixels: Pixels) -> ImageSpace:
    """Lab for colour. Grey needs only one coordinate."""
    kind = "gray" if pixels.channels == 1 else "rgb"
    space = ImageSpace.perceptual(pixels.value_range, kind, pixels.name)
    return space if space.is_lab else replace(space, color_space="rgb")
