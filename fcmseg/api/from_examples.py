"""Classes from examples."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fcmseg import threads
from fcmseg.api.many_images import is_one_image
from fcmseg.api.models import Model
from fcmseg.errors import InputError, OptionError
from fcmseg.image_space import ImageSpace
from fcmseg.io import folders
from fcmseg.io.opening import open_image
from fcmseg.model import FitRecord
from fcmseg.options import TeachOptions, parse, shows
from fcmseg.outputs import is_output_name
from fcmseg.palettes import rgb_of
from fcmseg.teaching import marks as mark_files
from fcmseg.teaching.learning import learn
from fcmseg.teaching.marked_frames import largest_patch, marked_frames


@shows(TeachOptions)
def teach(
    images: Any,
    marks: Any,
    names: Sequence[str] | Mapping[Any, str] | None = None,
    **options: Unpack[TeachOptions],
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

    Examples
    --------
    >>> image = np.tile([20, 20, 20, 200, 200, 200], (6, 1)).astype(np.uint8)
    >>> teach(image, image > 99, ["paper", "chalk"]).segment(image).binary("chalk").sum().item()
    18
    """
    checked, pairs = parse(options, TeachOptions), _paired(images, marks)
    with threads.using(checked.n_threads):
        found, space = [], None
        for image, given in pairs:
            pixels = open_image(image, checked).whole("teach")
            found.append(mark_files.read(given, pixels.shape, pixels.name, checked.max_pixels))
            if space is None or (space.channels, pixels.channels) == (1, 3):
                space = ImageSpace.perceptual(pixels.value_range, "rgb", pixels.name)
        assert space is not None
        numbers, paints = mark_files.unified(found)
        largest, frames = largest_patch(numbers), []
        for (image, _), own in zip(pairs, numbers, strict=True):
            pixels = open_image(image, checked).whole("teach")  # again, so as not to hold them all
            frames += marked_frames(pixels, space, own, largest)
        learnt = learn(frames, largest, checked.random_state)
    centers, record = space.to_values(learnt.centers), FitRecord(learnt.areas, learnt.rms)
    model = Model(space, learnt.taught, learnt.classes, centers, record, min_size=checked.min_size)
    listed = _listed(names, paints, model)
    return model if listed is None else model.named(listed)


def _paired(images: Any, marks: Any) -> list[tuple[Any, Any]]:
    paths = [Path(x) for x in (images, marks) if isinstance(x, (str, os.PathLike))]
    if len(paths) == 2 and paths[1].is_dir():
        return list(folders.pair_with_marks(paths[0], paths[1], is_output_name))
    left, right = ([x] if is_one_image(x) else list(x) for x in (images, marks))
    if len(left) != len(right) or not left:
        raise InputError(
            f"there are {len(left)} images and {len(right)} marks; each image needs its marks"
        )
    return list(zip(left, right, strict=True))


def _listed(names: Any, paints: list[str], model: Model) -> Any:
    if names is None:
        return paints or None
    listed = list(paints) or [str(number) for number in range(model.n_classes)]
    if not isinstance(names, Mapping):
        marked = np.flatnonzero(model.record.sizes)
        if isinstance(names, str) or len(names) != len(marked):
            return names
        names = dict(zip(marked.tolist(), names, strict=True))
    for key, name in names.items():
        if paints and not isinstance(key, (int, np.integer)):
            gaps = [np.abs(rgb_of(key) - rgb_of(paint).astype(int)).max() for paint in paints]
            if min(gaps) > 127:
                raise OptionError(
                    f"names has the colour {key!r}, but the marks are in {', '.join(paints)}"
                )
            key = int(np.argmin(gaps))
        listed[model.numbers_of(key)[0]] = name
    return listed
