"""Give the marks of all images one set of class numbers, and settle what is unmarked."""

import collections
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fcmseg.errors import InputError, OptionError
from fcmseg.image_space import brightness
from fcmseg.io.image import Pixels
from fcmseg.kernels.labelling import LEFT_OUT
from fcmseg.kernels.views import Array
from fcmseg.palettes import hex_of, rgb_of
from fcmseg.teaching import strokes
from fcmseg.teaching.marks import Color, Key, Marks

TOPS = (255, 65535, 2**31 - 1, 2**32 - 1)  # the usual numbers for "unmarked"
PAGES = (0, *TOPS, (0, 0, 0), (255, 255, 255))  # what people paint on
PAGE_SHARE, LONE_SHARE = 0.5, 0.9  # of the image that strokes leave at least; those of one class
GREY_STEP = 16  # numbers that are all this far apart were chosen to be seen


class Numbered(NamedTuple):
    numbers: list[Array]  # for each image; 255 where unmarked
    classes: dict[Key, int]  # the number of each mark
    colors: dict[int, Color]  # of the classes, where the marks have any

    @property
    def names(self) -> dict[int, str]:
        """For the classes whose number does not say which mark they are."""
        numbers = [key for key in self.classes if isinstance(key, int)]
        if len(numbers) > 2 and any(self.classes[key] != key for key in numbers):
            return {self.classes[key]: str(key) for key in numbers}
        paints = (key for key in self.classes if isinstance(key, tuple))
        return {self.classes[paint]: hex_of(paint) for paint in paints}


def numbered(
    all_marks: Sequence[Marks], unmarked: Any, images: Callable[[], Iterable[Pixels]] | None
) -> Numbered:
    """`images` opens them again, which is needed only to tell strokes from a mask.

    Without it, 0, black and white are classes.
    """
    all_marks = _in_one_form(all_marks)
    counts = counts_in(all_marks)
    shown = {key: color for marks in all_marks for key, color in (marks.palette or {}).items()}
    if isinstance(unmarked, str) and unmarked == "auto":
        blank = _guessed(all_marks, counts, images)
    else:
        blank = None if unmarked is None else _stated(unmarked, list(counts), shown)
    classes = _numbers_for([key for key in counts if key != blank])
    colors = {n: key if isinstance(key, tuple) else shown.get(key) for key, n in classes.items()}
    numbers = [_looked_up(marks, classes, LEFT_OUT) for marks in all_marks]
    return Numbered(numbers, classes, {n: color for n, color in colors.items() if color})


def counts_in(all_marks: Sequence[Marks]) -> collections.Counter[Key]:
    counts = collections.Counter[Key]()
    for marks in all_marks:
        own = np.bincount(marks.places.ravel(), marks.sizes).astype(int)
        counts.update(dict(zip(marks.keys, own.tolist(), strict=False)))
    return counts


def nearest(color: Any, paints: Sequence[Color], option: str) -> int:
    """Which paint a colour's name means."""
    gaps = np.abs(np.reshape(paints, (-1, 3)) - rgb_of(color)).max(axis=1)
    if gaps.min(initial=255) > 127:
        have = ", ".join(map(hex_of, paints)) or "no colours"
        raise OptionError(f"{option} has the colour {color!r}, but the marks are in {have}")
    return int(gaps.argmin())


def _looked_up(marks: Marks, classes: dict[Key, int], otherwise: int) -> Array:
    table = [classes.get(key, otherwise) for key in marks.keys]
    return np.array([*table, otherwise], np.min_scalar_type(otherwise))[marks.places]


def _numbers_for(keys: list[Any]) -> dict[Key, int]:
    """Numbers stay, if labels can hold them. Others, and colours, are counted from the lowest."""
    if len(keys) > LEFT_OUT:
        raise InputError(f"the marks have {len(keys)} classes, and an image can have {LEFT_OUT}")
    if all(isinstance(key, int) and 0 <= key < LEFT_OUT for key in keys):
        return {key: key for key in keys}
    ordered = sorted(keys, key=lambda key: (brightness(np.array([key], ndmin=2))[0], key))
    return {key: number for number, key in enumerate(ordered)}


def _in_one_form(all_marks: Sequence[Marks]) -> Sequence[Marks]:
    """All numbers, or all colours. Palettes that were each made for one file number nothing."""
    entries = {entry for marks in all_marks for entry in (marks.palette or {}).items()}
    numbers_agree = len(entries) == len({number for number, _ in entries})
    if numbers_agree and not any(marks.is_painted for marks in all_marks):
        return all_marks
    tolerance, paints = max(marks.tolerance for marks in all_marks), list[Color]()

    def paint_for(color: Color, taken: list[Color]) -> Color:
        gaps = {paint: np.abs(np.subtract(color, paint)).max() for paint in paints}
        near = [paint for paint in paints if gaps[paint] <= tolerance and paint not in taken]
        paints.extend([] if near else [color])
        return min(near, key=gaps.__getitem__, default=color)

    painted = []
    for marks in all_marks:
        keys: list[Color] = []
        for color in _colors_of(marks):
            keys.append(paint_for(color, keys if tolerance else []))
        painted.append(replace(marks, keys=keys, palette=None))
    return painted


def _colors_of(marks: Marks) -> list[Color]:
    if marks.palette:
        return list(marks.palette.values())
    if not marks.is_painted and not set(marks.keys) <= {0, 255}:
        raise InputError(
            f"some marks are in colours, but {marks.name} holds numbers; give all in one form"
        )
    return [key if isinstance(key, tuple) else (key, key, key) for key in marks.keys]


def _stated(unmarked: Any, keys: list[Any], shown: dict[int, Color]) -> Key:
    is_painted = any(isinstance(key, tuple) for key in keys)
    if isinstance(unmarked, int) and not is_painted:
        return unmarked
    color = (unmarked,) * 3 if isinstance(unmarked, int) else unmarked
    choices = {key: key for key in keys} if is_painted else shown
    return list(choices)[nearest(color, list(choices.values()), "unmarked")]


def _guessed(
    all_marks: Sequence[Marks],
    counts: collections.Counter[Key],
    images: Callable[[], Iterable[Pixels]] | None,
) -> Key | None:
    numbers = sorted(key for key in counts if isinstance(key, int))
    negative = [number for number in numbers if number < 0]
    is_black_and_white = len(numbers) == 2 and numbers[0] == 0
    top = [number for number in numbers[-1:] if number in TOPS and not is_black_and_white]
    if len(negative) > 1:
        raise _unclear(all_marks, counts, negative[0])
    is_grey = bool(top) and len(numbers) > 2 and np.diff(numbers).min() >= GREY_STEP
    usual = next(iter(negative + top * (not is_grey)), None)
    page, count = counts.most_common(1)[0]
    others = [key for key in counts if key not in (page, usual)]
    verdict, share = "mask", count / sum(marks.places.size for marks in all_marks)
    if (
        images
        and page != usual
        and others
        and share > (PAGE_SHARE if len(others) > 1 else LONE_SHARE)
    ):
        classes = {key: i for i, key in enumerate([page, *others])}
        own = (_looked_up(marks, classes, len(classes)) for marks in all_marks)
        verdict = strokes.verdict(zip(images(), own, strict=True), 0, len(classes))
    if len(others) < 2 and (verdict != "strokes" or usual is not None):
        verdict = "mask"  # as nearly all marks of two classes are
    if verdict == "strokes" and page in PAGES and usual is None:
        return page
    if verdict != "mask" and (page in PAGES or verdict == "strokes"):
        raise _unclear(all_marks, counts, page)
    if is_grey and not negative:
        raise _unclear(all_marks, counts, top[0])
    return usual


def _unclear(all_marks: Sequence[Marks], counts: collections.Counter[Key], key: Key) -> InputError:
    name = "the marks" if len(all_marks) > 1 else all_marks[0].name
    mark = hex_of(key) if isinstance(key, tuple) else key
    return InputError(
        f"{mark}, which is {counts[key] / counts.total():.0%} of {name}, may be a class or "
        f"unmarked; pass unmarked={mark!r} (--unmarked {mark!r}) if it is unmarked, and else "
        "unmarked=None (--unmarked none)"
    )
