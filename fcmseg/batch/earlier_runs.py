"""Before a run writes: keep what earlier runs made of other inputs, and renew outdated records."""

import contextlib
import csv
import io
import os
from collections.abc import Collection

import msgspec

from fcmseg.batch import stamps
from fcmseg.batch.failures import FILE_ERRORS
from fcmseg.batch.inputs import Input, Listing
from fcmseg.batch.journal import Journal
from fcmseg.batch.records import (
    FIT_KEY,
    FinishedFit,
    ImageRecord,
    Stamp,
    Stamped,
    VideoRecord,
    frame_keys,
    key_of,
)
from fcmseg.errors import FileError
from fcmseg.io.formats import video
from fcmseg.io.opening import open_image
from fcmseg.io.text import for_a_cell
from fcmseg.options import Options
from fcmseg.output_names import MODEL, REGIONS, SUMMARY


def check_same_inputs(journal: Journal, listing: Listing) -> None:
    """Refuse inputs that only share their names with those whose masks are here.

    A folder that was moved is the same: most of its files are, and the old one is gone.
    """
    fit = journal.get(FIT_KEY, FinishedFit)
    same_folders = bool(fit and fit.folders and fit.folders == listing.folders)
    moved = {
        source: stamp
        for source in listing.inputs
        if (stamp := _stamp_for(journal, source)) and _was_elsewhere(journal, source, stamp)
        if stamp.place or not same_folders
    }
    others = {s: stamp.place for s, stamp in moved.items() if not stamps.unchanged(s, stamp)}
    still_there = any(place and (journal.folder / place).exists() for place in others.values())
    if still_there or 2 * len(others) > len(moved):
        source, place = next(iter(others.items()))
        theirs = os.path.normpath(journal.folder / place) if place else f"another {source.name}"
        raise FileError(
            f"{journal.folder} holds the results of {theirs}, which those of {source.path} would "
            "replace; choose another output folder"
        )


def _stamp_for(journal: Journal, source: Input) -> Stamp | None:
    keys = key_of(source.name), key_of(source.name, 0)  # a video may not have been finished
    return next((record.stamp for key in keys if (record := journal.get(key, Stamped))), None)


def _was_elsewhere(journal: Journal, source: Input, stamp: Stamp) -> bool:
    if stamp.place is None or stamp.place == source.place:
        return stamp.place is None
    return os.path.realpath(journal.folder / stamp.place) != os.path.realpath(source.path)


def has_other_results(journal: Journal, listing: Listing) -> bool:
    own = {key_of(source.name) for source in listing.inputs}
    return any(journal.get(key, Stamped) for key in set(journal.keys_under(key_of(""))) - own)


def keep_overviews(journal: Journal, listing: Listing, names: Collection[str]) -> None:
    """If most of the last run's inputs are missing, its summary and classes get other names."""
    if not journal.files_of(SUMMARY) or not journal.holds(journal.files_of(SUMMARY)):
        return
    text = (journal.folder / SUMMARY).read_bytes().decode("utf-8-sig")
    earlier = {row[0] for row in csv.reader(io.StringIO(text, newline="")) if not row[-1]}
    again = earlier.intersection(for_a_cell(source.name) for source in listing.inputs)
    if 2 * len(again) < len(earlier):
        for name in (name for name in (SUMMARY, REGIONS, MODEL) if name in names):
            if (journal.folder / name).exists() and (name != REGIONS or journal.files_of(name)):
                journal.set_aside(name)


def renew_records(journal: Journal, listing: Listing, options: Options) -> None:
    """Note the new place of inputs that have moved.

    The records of fcmseg 0.1.0 state none. That release misread some inputs, so of its results
    only those of plain 8-bit pictures stand.
    """
    for source in listing.inputs:
        key = key_of(source.name)
        record = journal.get(key, ImageRecord) or journal.get(key, VideoRecord)
        if not record or record.stamp.place == source.place:
            continue
        if not stamps.unchanged(source, record.stamp):
            continue
        is_streamed = getattr(record, "streamed", False)
        if record.stamp.place or (not is_streamed and _is_plain_picture(source, options)):
            stamp = msgspec.structs.replace(record.stamp, place=source.place)
            journal.commit(
                key, msgspec.structs.replace(record, stamp=stamp), kept=journal.files_of(key)
            )
            continue
        for outdated in (FIT_KEY, *journal.keys_under(frame_keys(source.name)), key):
            journal.commit(outdated, kept=journal.files_of(outdated))


def _is_plain_picture(source: Input, options: Options) -> bool:
    with contextlib.suppress(*FILE_ERRORS):
        first = (
            next(video.read_frames(source.path, 1, options.max_pixels))
            if source.is_video
            else source.source
        )
        image = open_image(first, options)
        values, geometry = image.value_range, image.geometry
        is_flat = len(image.shape) < 4 and geometry.depth is None and not geometry.is_on_a_map
        return values.dtype == "uint8" and values.channels <= 3 and is_flat
    return False
