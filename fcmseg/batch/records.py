"""What a batch writes down about its work. docs/batch.md describes the format."""

from msgspec import Struct

from fcmseg.output_names import MODEL, REGIONS, REPORT, SUMMARY

Checksum = tuple[int, int]  # a file's size and CRC-32

OVERVIEWS = MODEL, SUMMARY, REGIONS, REPORT


class Stamp(Struct, frozen=True):
    """An input as it was read."""

    times: tuple[int, int, int]  # its size, and when its content and its status last changed
    content: Checksum
    place: str | None = None  # its path from the output folder


class FitPlan(Struct):
    """The fit of shared classes has begun."""

    signature: str
    planned: list[str]


class FinishedFit(Struct):
    signature: str
    model: str  # as it is saved
    folders: list[str]  # that the inputs were looked for in, as seen from the output
    planned_times: dict[str, tuple[int, int] | None]  # of some inputs, to know them again
    missed: list[str]  # inputs that could not be read
    notes: list[str]


class Legend(Struct):
    """What the summary and the report say of each class."""

    centers: list[list[float] | None]
    colors: list[str]
    names: tuple[str, ...] | None


class Stamped(Struct):
    """What was done, and to which content."""

    signature: str
    stamp: Stamp


class ImageRecord(Stamped, omit_defaults=True):
    """A finished image, or frame of a video."""

    streamed: bool
    notes: list[str]
    areas: list[list[int]]  # in pixels, for each frame of a stack
    misfit: float
    exposure: float
    time: float | None
    pixel_size: tuple[float, float, str] | None
    classes: Legend | None = None  # if they are its own
    probe: tuple[float, float] | None = None  # RMS distance to the shared centres, and to its own
    depth: float | None = (
        None  # of a voxel, in the unit of `pixel_size`; each frame is then a volume
    )
    is_scan: bool = False
    ground: list[list[float]] | None = None  # `areas` on the ground, where a map distorts them
    stated_names: tuple[str, ...] | None = None  # of the classes, if its files state them
    counts: list[list[int | None]] | None = None  # of regions, as `areas`; None if not measured
    chosen: list[int] | None = None  # the classes that a video outlines, if not all
    size: tuple[int, ...] | None = None  # of its labels


class VideoRecord(Stamped):
    """A video whose frames have all been taken."""

    frames: int


class SequenceRecord(Struct):
    """An output of many frames."""

    of: str  # a signature of them


FIT_KEY, SEQUENCE_KEYS = "fit", "sequence:"


def key_of(name: str, frame: int | None = None) -> str:
    return f"file:{name}" if frame is None else f"{frame_keys(name)}{frame}"


def frame_keys(name: str) -> str:
    """How the keys of a video's frames begin."""
    return f"frame:{name}//"
