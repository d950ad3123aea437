"""Classes from examples."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fcmseg import threads
from fcmseg.api.many_images import is_one_image
from fcmseg.api.models import Model
from fcmseg.errors import InputError, warn
from fcmseg.image_space import ImageSpace
from fcmseg.io import folders
from fcmseg.io.image import Pixels
from fcmseg.io.opening import is_path, open_image
from fcmseg.model import FitRecord
from fcmseg.options import TeachOptions, parse, shows
from fcmseg.outputs import is_output
from fcmseg.teaching import marks as mark_files
from fcmseg.teaching import numbering, pairing
from fcmseg.teaching.learning import learn
from fcmseg.teaching.marked_frames import MarkedFrame, largest_patch, marked_frames
from fcmseg.teaching.numbering import Numbered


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
        Marks are class numbers, a saved label mask, a black and white mask, or a colour for
        each class. They may be strokes: on 255, 0, black, white or a transparent layer.
    names : list of str, or dict from a mark's number or colour to a name
        Painted classes are numbered from the darkest paint, and by default named after it.
    **options

    Examples
    --------
    >>> image = np.tile([20, 20, 20, 200, 200, 200], (6, 1)).astype(np.uint8)
    >>> teach(image, image > 99, ["paper", "chalk"]).segment(image).binary("chalk").sum().item()
    18
    """
    checked = parse(options, TeachOptions)
    pairs = _paired(images, marks, checked.stack)

    def opened() -> Iterator[Pixels]:
        """Anew for each pass, so as not to hold them all."""
        return (open_image(image, checked).whole("teach") for image, _ in pairs)

    with threads.using(checked.n_threads):
        found, space = [], None
        for pixels, (_, given) in zip(opened(), pairs, strict=True):
            warn(*pixels.notes)
            found.append(mark_files.read(given, pixels, checked.max_pixels))
            if space is None or (space.channels, pixels.channels) == (1, 3):
                space = ImageSpace.perceptual(pixels.value_range, "rgb", pixels.name)
        assert space is not None
        numbered = numbering.numbered(found, checked.unmarked, opened)
        largest, frames = largest_patch(numbered.numbers), []
        for pixels, own in zip(opened(), numbered.numbers, strict=True):
            frames += marked_frames(pixels, space, own, largest)
        _check_none_lost(numbered, frames)
        learnt = learn(frames, largest, checked.random_state)
    centers, record = space.to_values(learnt.centers), FitRecord(learnt.areas, learnt.rms)
    model = Model(
        space, learnt.taught, learnt.classes, centers, record,
        min_size=checked.min_size, bands=checked.channels,
    )  # fmt: skip
    listed = _listed(names, numbered, model)
    return model if listed is None else model.named(listed)


def _paired(images: Any, marks: Any, stack: bool) -> list[tuple[Any, Any]]:
    if is_path(images) and is_path(marks) and folders.holds_images(Path(marks)):
        return list(pairing.pairs_in(Path(images), Path(marks), is_output, stack))
    left = [images] if is_one_image(images, stack) else list(images)
    right = [marks] if is_one_image(marks) else list(marks)
    if len(left) != len(right) or not left:
        raise InputError(
            f"there are {len(left)} images and {len(right)} marks; each image needs its marks"
        )
    return list(zip(left, right, strict=True))


def _check_none_lost(numbered: Numbered, frames: list[MarkedFrame]) -> None:
    seen = {mark for frame in frames for mark in np.unique(frame.marks).tolist()}
    if lost := [number for number in numbered.classes.values() if number not in seen]:
        raise InputError(
            f"class {numbered.names.get(lost[0], lost[0])} is marked only on pixels that are left "
            "out, by nodata, mask or roi; mark it where the image has values"
        )


def _listed(names: Any, numbered: Numbered, model: Model) -> Any:
    listed = [numbered.names.get(number, str(number)) for number in range(model.n_classes)]
    if names is None:
        return listed if len(set(listed)) == len(listed) and numbered.names else None
    if not isinstance(names, Mapping):
        marked = sorted(numbered.classes.values())
        if isinstance(names, str) or len(names) != len(marked):
            return names
        for number, name in zip(marked, names, strict=True):
            listed[number] = name
    for key, name in names.items() if isinstance(names, Mapping) else ():
        if isinstance(key, (int, np.integer)) or not numbered.colors:
            number = model.numbers_of(numbered.classes.get(key, key))[0]
        else:
            paints = list(numbered.colors.values())
            number = list(numbered.colors)[numbering.nearest(key, paints, "names")]
        listed[number] = name
    return listed
