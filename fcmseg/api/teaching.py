"""Classes from examples."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fcmseg.api.fitting import is_one_image
from fcmseg.api.model import Model
from fcmseg.engine.options import READING, parse
from fcmseg.engine.threads import Crew
from fcmseg.errors import OptionError
from fcmseg.files import folders
from fcmseg.images import marks as mark_files
from fcmseg.images import pictures, teaching
from fcmseg.images.lessons import largest_cell, lessons_of
from fcmseg.images.pixels import is_chunked, to_pixels
from fcmseg.images.spaces import Space


def teach(
    images: Any, marks: Any, names: Sequence[str] | Mapping[Any, str] | None = None, **options: Any
) -> Model:
    """Learn classes from marked images, as fuzzy prototypes for each.

    Parameters
    ----------
    images, marks : an image and its marks, two lists of them, or two folders
        Marks are class numbers with 255 for unmarked, a saved label mask, a black and white
        mask, or strokes on a transparent layer with a colour for each class.
    names : list of str, or dict from a mark's number or colour to a name
        Painted classes are numbered from the darkest paint, and by default named after it.
    **options
        `mask`, `roi`, `channel_axis`, `max_pixels`, `min_size`, `random_state`, `n_threads`.
    """
    checked = parse(options, (*READING, "min_size", "random_state"))
    pairs = _paired(images, marks)
    with Crew(checked.n_threads) as crew:
        found, space = [], None
        for image, given in pairs:
            pixels = to_pixels(image, checked, crew, private=False)
            found.append(mark_files.read(given, pixels.shape, pixels.name, checked.max_pixels))
            if space is None or (space.channels, pixels.channels) == (1, 3):
                space = Space.for_cells(pixels, "rgb", pixels.name)
        assert space is not None
        numbers, paints = mark_files.unified(found)
        largest, lessons = largest_cell(numbers), []
        for (image, _), own in zip(
            pairs, numbers, strict=True
        ):  # read again, so as not to hold them all
            pixels, coordinates = space.admit(to_pixels(image, checked, crew, private=False))
            lessons += lessons_of(pixels, coordinates, own, largest, crew)
        taught = teaching.teach(lessons, largest, checked.random_state, crew)
    model = Model(
        space, taught.classes, space.to_values(taught.centers), taught.areas, taught.rms,
        min_size=checked.min_size, sight=taught.sight,
    )  # fmt: skip
    listed = _listed(names, paints, model)
    return model if listed is None else model.named(listed)


def _paired(images: Any, marks: Any) -> list[tuple[Any, Any]]:
    paths = [Path(x) for x in (images, marks) if isinstance(x, (str, os.PathLike))]
    if len(paths) == 2 and paths[1].is_dir():
        return list(folders.pair_with_marks(*paths))
    if is_chunked(images):
        raise OptionError(
            "teach cannot work by chunks; pass a part of the image, computed, with its marks"
        )
    left, right = ([x] if is_one_image(x) else list(x) for x in (images, marks))
    if len(left) != len(right) or not left:
        raise ValueError(
            f"there are {len(left)} images and {len(right)} marks; each image needs its marks"
        )
    return list(zip(left, right, strict=True))


def _listed(names: Any, paints: list[str], model: Model) -> Any:
    if names is None:
        return paints or None
    listed = list(paints) or [str(number) for number in range(model.n_classes)]
    if not isinstance(names, Mapping):
        marked = np.flatnonzero(model.class_sizes)
        if isinstance(names, str) or len(names) != len(marked):
            return names
        names = dict(zip(marked.tolist(), names, strict=True))
    for key, name in names.items():
        if paints and not isinstance(key, (int, np.integer)):
            gaps = [
                np.abs(pictures.rgb_of(key) - pictures.rgb_of(paint).astype(int)).max()
                for paint in paints
            ]
            if min(gaps) > 127:
                raise OptionError(
                    f"names has the colour {key!r}, but the marks are in {', '.join(paints)}"
                )
            key = int(np.argmin(gaps))
        listed[model.find(key)[0]] = name
    return listed
