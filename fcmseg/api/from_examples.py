"""Classes from examples."""

import functools
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from fcmseg import threads
from fcmseg.api.many_images import is_one_image
from fcmseg.api.models import Model
from fcmseg.engine.classes import areas_of
from fcmseg.errors import Cancelled, InputError, warn
from fcmseg.io import folders, pairing
from fcmseg.io.image import Pixels
from fcmseg.io.opening import is_path, open_image
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.model import FitRecord
from fcmseg.options import Options, TeachOptions, parse, shows
from fcmseg.output_names import is_output
from fcmseg.teaching import learning, numbering
from fcmseg.teaching import marks as mark_files
from fcmseg.teaching.learning import Learnt, Progress
from fcmseg.teaching.lessons import Lessons
from fcmseg.teaching.numbering import Numbered

Names = Sequence[str] | Mapping[Any, str] | None

WEAK = 0.4  # an overlap with held-out marks


class Teacher:
    """Keeps some images' features and the last model, so that learning again is quick."""

    @shows(TeachOptions)
    def __init__(self, images: Any, **options: Unpack[TeachOptions]) -> None:
        """Open the images.

        Parameters
        ----------
        images : an image, or a list of them
        **options

        Examples
        --------
        >>> image = np.tile([20, 20, 20, 200, 200, 200], (6, 1)).astype(np.uint8)
        >>> Teacher(image).learn(image > 99).held_out.tolist()
        [1.0, 1.0]
        """
        self._options = checked = parse(options, TeachOptions)
        listed = [images] if is_one_image(images, checked.stack) else list(images)
        if not listed:
            raise InputError("there are no images to learn from")
        with threads.using(checked.n_threads):
            self._lessons = Lessons([functools.partial(_opened, one, checked) for one in listed])
        warn(*self._lessons.notes)
        self.model: Model | None = None
        self._learnt: Learnt | None = None
        self._classes: dict[Any, int] = {}  # of the marks that it last learnt
        self._alone, self._cancelled = threading.Lock(), threading.Event()

    def learn(self, marks: Any, names: Names = None, *, progress: Progress | None = None) -> Model:
        """Learn from all the marks so far: an image's, or a list with those of each.

        `progress(stage, done, total)` is called as the work goes on.
        """
        self._cancelled = cancelled = threading.Event()

        def check() -> None:
            if cancelled.is_set():
                raise Cancelled("the learning was cancelled")

        def report(stage: str, done: int, total: int) -> None:
            if progress:
                progress(stage, done, total)
            check()

        lessons, options = self._lessons, self._options
        with self._alone, threads.using(options.n_threads):
            lessons.check = check
            numbered = self._read(marks)
            last = self._learnt if self._classes == numbered.classes else None
            count = max(numbered.classes.values()) + 1
            learnt = learning.learn(
                lessons, numbered.numbers, count, options.random_state, report, last
            )
            record = FitRecord(learnt.sizes.astype(float), learnt.rms, held_out=learnt.held_out)
            model = Model(
                lessons.space, learnt.taught, learnt.classes, learnt.centers, record,
                min_size=options.min_size, bands=options.channels,
            )  # fmt: skip
            listed = _listed(names, numbered, model)
            self.model = model = model if listed is None else model.named(listed)
            self._learnt, self._classes = learnt, numbered.classes
        warn(*_weak_classes(model))
        return model

    def cancel(self) -> None:
        """Make the latest `learn` raise `Cancelled`, from any thread. The last model stays."""
        self._cancelled.set()

    def _read(self, marks: Any) -> Numbered:
        lessons, options = self._lessons, self._options
        listed = [marks] if is_one_image(marks) else list(marks)
        if len(listed) != len(lessons):
            raise InputError(
                f"there are {len(lessons)} images and {len(listed)} marks; each needs its marks"
            )
        found = [
            mark_files.read(own, pixels, options.max_pixels)
            for own, pixels in zip(listed, lessons, strict=True)
        ]
        numbered = numbering.numbered(found, options.unmarked, lessons.__iter__)
        for numbers, pixels in zip(numbered.numbers, lessons, strict=True):
            if pixels.kept is not None:
                numbers[pixels.kept == 0] = LEFT_OUT
        _check_classes(numbered)
        return numbered


@shows(TeachOptions)
def teach(
    images: Any,
    marks: Any,
    names: Names = None,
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
    if is_path(images) and is_path(marks) and folders.holds_images(Path(marks)):
        stack = parse(options, TeachOptions).stack
        images, marks = map(
            list, zip(*pairing.pairs_in(Path(images), Path(marks), is_output, stack), strict=True)
        )
    return Teacher(images, **options).learn(marks, names)


def _opened(image: Any, options: Options) -> Pixels:
    return open_image(image, options, copy=True).whole("teach")


def _check_classes(numbered: Numbered) -> None:
    present = sorted(numbered.classes.values())
    if len(present) < 2:
        found = f"only class {present[0]}" if present else "no class"
        raise InputError(
            f"the marks show {found}, and teaching needs at least two; mark the background too, "
            "or pass unmarked=None if it is what the marks leave blank. If they are full "
            f"masks, they follow the image no better than chance; {learning.MISPLACED}"
        )
    sizes = np.sum([areas_of(own, present[-1] + 1) for own in numbered.numbers], axis=0)
    if lost := [number for number in present if not sizes[number]]:
        raise InputError(
            f"class {numbered.names.get(lost[0], lost[0])} is marked only on pixels that are left "
            "out, by nodata, mask or roi; mark it where the image has values"
        )


def _weak_classes(model: Model) -> list[str]:
    names = model.names or range(model.n_classes)
    return [
        f"class {name} was learnt weakly: it overlaps held-out marks by {overlap:.2f}; "
        "mark more of it, and more of what it is taken for"
        for name, overlap in zip(names, model.record.held_out, strict=True)  # type: ignore[arg-type]
        if overlap < WEAK
    ]


def _listed(names: Any, numbered: Numbered, model: Model) -> Any:
    listed = [numbered.names.get(number, str(number)) for number in range(model.n_classes)]
    if names is None:
        return listed if len(set(listed)) == len(listed) and numbered.names else None
    if not isinstance(names, Mapping):
        marked = sorted(numbered.classes.values())
        names = names if isinstance(names, str) else list(names)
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
