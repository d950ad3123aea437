"""Check what a batch is asked for now, and not after thousands of images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fcmseg.api.models import Model
from fcmseg.batch.image_task import ImageTask
from fcmseg.errors import OptionError
from fcmseg.io.formats import video
from fcmseg.model import checked_names
from fcmseg.options import MOST_IMAGE_CLASSES, Options, check_picking, is_number, is_whole
from fcmseg.outputs import OUTPUTS
from fcmseg.palettes import hex_of, rgb_of
from fcmseg.representations import catalog
from fcmseg.subject import Measuring, OutputOptions, is_color


def task_for(
    options: Options, model: Model | None, names: Sequence[str] | None, save: Any,
    binary: Any, palette: Any, measuring: Measuring,
) -> ImageTask:  # fmt: skip
    own = model.representation if model else catalog.from_options(options)
    count, kinds = model.n_classes if model else options.n_clusters, _kinds(save)
    for kind in kinds or ():
        if (needed := OUTPUTS[kind].needs) and not getattr(own.spec, needed):
            raise OptionError(f"save={kind!r} needs the option {needed}")
    if "video" in (kinds or ()):
        video.library("saving a video")
    if names is not None and count == "auto":
        raise OptionError('names need a number of classes, not n_clusters="auto"')
    given = None if names is None else checked_names(names, count)
    known = given or (model.names if model else getattr(own, "names", None)) or ()
    count = len(set(known)) or count
    # Where one class is the point of it all, that one is saved and outlined.
    thing = None if own.usual_class == "brightest" else own.usual_class
    binary = _checked("binary", thing if binary is None and kinds is None else binary, known, count)
    classes = _checked("regions", measuring.classes, known, count)
    is_listed = classes is not None
    is_measured = is_listed or "polygons" in (kinds or ())
    check_picking(measuring.split, measuring.fill_holes, measuring.largest)
    if not is_measured and (measuring.split or measuring.fill_holes or measuring.largest):
        raise OptionError("split, fill_holes and largest need regions: the classes to measure")
    measuring = measuring._replace(classes=classes if is_listed else thing)
    wanted = OutputOptions(binary, _palette(palette, count), measuring if is_measured else None)
    return ImageTask(options, None, given, kinds, wanted, is_listed)


def check_fps(fps: Any) -> None:
    if fps is not None and not is_number(fps, 1e-9, 1e9):
        raise OptionError(f"fps must be a number of frames in a second, above 0, not {fps!r}")


def _kinds(save: str | Sequence[str] | None) -> tuple[str, ...] | None:
    if save is None:
        return None
    kinds = [
        str(kind).strip().replace("colour", "color")
        for kind in (save.split(",") if isinstance(save, str) else save)
    ]
    if kinds == ["none"]:
        return ()
    if unknown := [kind for kind in kinds if kind not in OUTPUTS]:
        raise OptionError(f"save takes {', '.join(OUTPUTS)} or none, not {unknown[0]!r}")
    return tuple(dict.fromkeys(kinds))


def _checked(option: str, classes: Any, names: tuple[str, ...], count: Any) -> Any:
    """Return the classes as plain data."""
    if is_color(classes, names):
        rgb_of(classes)
        return classes
    several = isinstance(classes, (list, tuple, set, range, np.ndarray))
    if not several and classes in (None, "all"):
        return classes
    for one in classes if several else [classes]:
        if not (
            is_whole(one, 0, (MOST_IMAGE_CLASSES if count == "auto" else count) - 1)
            or one in ("brightest", "darkest", *names)
        ):
            raise OptionError(
                f'{option} must be numbers or names of its classes, "brightest", "darkest", "all" '
                f'or a colour like "#ff8c00", not {one!r}'
            )
    if several:
        return [one if isinstance(one, str) else int(one) for one in classes]
    return classes if isinstance(classes, str) else int(classes)


def _palette(colors: Any, count: Any) -> list[str] | None:
    if colors is None:
        return None
    listed = colors.split(",") if isinstance(colors, str) else list(colors)
    if not (1 if count == "auto" else count) <= len(listed) <= MOST_IMAGE_CLASSES:
        raise OptionError(
            f"palette must have a colour for each of {count} classes, not {len(listed)}"
        )
    return [hex_of(rgb_of(color)) for color in listed]
