"""What a batch's outputs are made of: a result, and the options that change no label."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from fcmseg.caching import cached_property
from fcmseg.lengths import Length
from fcmseg.palettes import TINT

if TYPE_CHECKING:
    from fcmseg.measure.region_table import Regions
    from fcmseg.results import Segmentation


class Measuring(NamedTuple):
    classes: Any
    split: bool = False
    fill_holes: bool = False
    largest: int | None = None
    pixel_size: Length | None = None  # in place of the file's


class OutputOptions(NamedTuple):
    binary: Any = None
    palette: list[str] | None = None
    measuring: Measuring | None = None

    @property
    def chosen(self) -> Any:
        """The classes that an overlay outlines, if not all."""
        return (
            self.binary if self.binary is not None or not self.measuring else self.measuring.classes
        )

    @property
    def opacity(self) -> float:
        """Of the tint on those. What is only measured keeps its own colours."""
        return TINT * (self.binary is not None)


@dataclass(eq=False)
class Subject:
    result: "Segmentation[Any]"
    wanted: OutputOptions

    def numbers_of(self, classes: Any) -> list[int]:
        model = self.result.model
        return (
            [model.class_near(classes)]
            if is_color(classes, model.names)
            else model.numbers_of(classes)
        )

    @property
    def chosen(self) -> list[int]:
        return [] if self.wanted.chosen is None else self.numbers_of(self.wanted.chosen)

    @property
    def measured(self) -> list[int]:
        wanted = self.wanted.measuring and self.wanted.measuring.classes
        return self.numbers_of("all" if wanted is None else wanted)

    @cached_property
    def regions(self) -> "Regions":
        assert self.wanted.measuring
        _, split, fill_holes, largest, size = self.wanted.measuring
        return self.result.regions(self.measured, split, fill_holes, largest).scaled_if_known(size)


def is_color(classes: Any, names: tuple[str, ...] | None) -> bool:
    """Whether a class is asked for by its colour. Painted classes have names that look like one."""
    return isinstance(classes, str) and classes.startswith("#") and classes not in (names or ())
