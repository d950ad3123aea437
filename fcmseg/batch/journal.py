"""An output folder and its journal, which together survive a stop at any moment.

A record names its files, with their size and CRC, before they are put in place. So a file that is
there is either known to be ours, or is someone else's and is left alone. docs/batch.md has the
format.
"""

import contextlib
import hashlib
import itertools
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import filelock
import msgspec
from msgspec import Struct

from fcmseg.batch.records import OVERVIEWS, Checksum
from fcmseg.batch.stamps import checksum
from fcmseg.errors import FileError
from fcmseg.io import writing
from fcmseg.output_names import PICTURES, REGIONS

Record = TypeVar("Record", bound=Struct)
Content = bytes | Path  # a path is that of a finished file in the scratch folder

OWN_FOLDER = ".fcmseg"
FORMAT, VERSION = "fcmseg-batch", 1
ENDINGS = SMALL, IMAGE, MASK = ".jpg", ".image.jpg", ".mask.png"  # of the report's pictures


class _Line(Struct):
    """What every line but the first has, beside its record."""

    key: str
    files: dict[str, Checksum]


def digest_of(key: str) -> str:
    """Names the files of a record that users do not look for by name."""
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:20]


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / OWN_FOLDER / "scratch"
        self._path = folder / OWN_FOLDER / "journal.jsonl"
        self._lines: dict[str, dict[str, Any]] = {}  # the last for each key
        self._written: dict[str, list[Checksum]] = {}  # what each file may hold, newest last
        self._n_lines = 0
        self._vouched: set[str] = set()  # the files that a sound line names
        self._has_run = self._is_damaged = self._lacks_images = False
        self.notes: list[str] = []
        self._file: BinaryIO

    @contextlib.contextmanager
    def opened(self) -> Iterator["Journal"]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / OWN_FOLDER / "lock")
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise FileError(
                f"another run is writing to {self.folder}; wait for it to end"
            ) from None
        try:
            writing.remove(self.scratch)
            self.scratch.mkdir()
            self._gather_pictures()
            self._load()
            with self._path.open("ab", buffering=0) as self._file:
                yield self
            writing.remove(self.scratch)
        finally:
            lock.release()

    def get(self, key: str, kind: type[Record]) -> Record | None:
        """The last record under `key`, if it is a sound one of this kind."""
        try:
            return msgspec.convert(self._lines[key], kind) if key in self._lines else None
        except msgspec.ValidationError:
            return None

    def files_of(self, key: str) -> dict[str, Checksum]:
        return self._lines[key]["files"] if key in self._lines else {}

    def picture_path(self, key: str, ending: str) -> Path:
        return self.folder / PICTURES / f"{digest_of(key)}{ending}"

    def replace_pictures(self, key: str, pictures: Mapping[str, bytes]) -> None:
        """Those of the report. The small one comes last, and so says that all are there."""
        for ending in ENDINGS[::-1]:
            if ending in pictures:
                writing.write_bytes(self.picture_path(key, ending), pictures[ending], self.scratch)
            else:
                self.picture_path(key, ending).unlink(missing_ok=True)

    def _gather_pictures(self) -> None:
        """A batch of fcmseg 0.1.0 has its small ones in the hidden folder."""
        (self.folder / PICTURES).mkdir(exist_ok=True)
        for path in (self.folder / OWN_FOLDER).glob("previews/*.jpg"):
            path.replace(self.folder / PICTURES / path.name)

    def holds(self, files: Mapping[str, Checksum]) -> bool:
        """Whether these files are in place, as they were written."""
        try:
            return all(checksum(self.folder / name) == mark for name, mark in files.items())
        except OSError:
            return False

    def check_free(self, name: str, content: Content | None = None) -> None:
        if not self._is_in_the_way(name, content) or self._may_be_ours(name):
            return
        changed = name in self._written
        why = "has been changed since fcmseg wrote it" if changed else "was not written by fcmseg"
        raise FileError(
            f"{self.folder / name} {why}, so it is left alone; "
            "move it away, or choose another output folder"
        )

    def _is_in_the_way(self, name: str, content: Content | None) -> bool:
        path = self.folder / name
        if not path.exists() or self._is_ours(name):
            return False
        if not isinstance(content, bytes) or not path.is_file():
            return content is None or checksum(content) != checksum(path)
        # Nothing is lost by completing a file, as one cut short by a power failure.
        return path.stat().st_size > len(content) or not content.startswith(path.read_bytes())

    def _may_be_ours(self, name: str) -> bool:
        """Whether its record may have been lost."""
        if name.startswith(f"{OWN_FOLDER}/"):
            return True
        if name == REGIONS:  # not every run writes one
            return self._is_damaged
        if name in OVERVIEWS:
            return self._is_damaged or (self._has_run and name not in self._vouched)
        return self._lacks_images and name not in self._vouched

    def set_aside(self, name: str) -> None:
        """Keep a file under another name."""
        path = self.folder / name
        names = (path.with_name(f"earlier-{i}.{path.name}") for i in itertools.count(1))
        kept = next(one for one in names if not one.exists() or checksum(one) == checksum(path))
        if kept.exists():
            writing.remove(path)
        else:
            path.rename(kept)
        self.notes.append(f"The {name} of an earlier run is now {kept.name}.")

    def commit(
        self,
        key: str,
        record: Struct | None = None,
        files: Mapping[str, Content] | None = None,
        kept: Mapping[str, Checksum] | None = None,
    ) -> None:
        """Record `files` under `key`, and put them in place. Earlier ones go, unless `kept`."""
        files = files or {}
        in_the_way = [name for name, content in files.items() if self._is_in_the_way(name, content)]
        for name in in_the_way:
            self.check_free(name, files[name])
        for name in (name for name in in_the_way if not name.startswith(f"{OWN_FOLDER}/")):
            self.set_aside(name)
        marks = {**(kept or {}), **{name: checksum(content) for name, content in files.items()}}
        for name in set(self.files_of(key)) - set(marks):
            if (self.folder / name).exists() and self._is_ours(name):
                writing.remove(self.folder / name)
        self._append({"key": key, **msgspec.to_builtins(record or {}), "files": marks})
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                writing.write_bytes(path, content, self.scratch)
            else:
                if path.is_dir():
                    path.replace(self.scratch / writing.partial_name(path))
                content.replace(path)

    def keys_under(self, prefix: str) -> list[str]:
        return [key for key in self._lines if key.startswith(prefix)]

    def keys_after(self, key: str) -> set[str]:
        return set(itertools.takewhile(key.__ne__, reversed(self._lines)))

    def _is_ours(self, name: str) -> bool:
        return name in self._written and checksum(self.folder / name) in self._written[name]

    def _append(self, line: dict[str, Any]) -> None:
        data = _encoded([line])
        while data:  # on a full disk, a write is first short and then fails
            data = data[self._file.write(data) :]
        self._note(line)

    def _note(self, line: dict[str, Any], is_sound: bool = True) -> None:
        """The files of a damaged line still count, since a file that matches them is ours."""
        self._lines.pop(line["key"], None)  # so that they stay in the order of time
        self._lines[line["key"]] = (
            line if is_sound else {"key": line["key"], "files": line["files"]}
        )
        self._vouched.update(line["files"] if is_sound else ())
        self._n_lines += 1
        for name, mark in line["files"].items():
            marks = self._written.setdefault(name, [])
            if mark not in marks:
                marks.append(mark)

    def _load(self) -> None:
        header: dict[str, Any] = {"format": FORMAT, "version": VERSION}
        sound = set[str]()  # the keys that have such a line
        if not self._path.exists():
            writing.write_bytes(self._path, _encoded([header]), self.scratch)
        with self._path.open("r+b") as file:
            text = b"\n"
            for text in file:
                try:
                    line = msgspec.convert(json.loads(text), dict[str, Any])
                    if line.get("format") == FORMAT:
                        is_stated = "crc" not in line or _is_sound(text, line)
                        header["version"] = line.get("version") if is_stated else VERSION
                    elif all(map(_stays_inside, files := msgspec.convert(line, _Line).files)):
                        is_sound = _is_sound(text, line)
                        self._is_damaged |= not is_sound
                        sound.update([line["key"]] * is_sound)
                        self._note(line | {"files": files}, is_sound)
                except (ValueError, RecursionError, msgspec.ValidationError):
                    self._is_damaged = True
            if header.get("version") != VERSION:
                raise FileError(
                    f"{self.folder} holds a batch of format {header.get('version')}; "
                    "upgrade fcmseg to resume it"
                )
            if not text.endswith(b"\n"):
                file.write(b"\n")
        # Each image's preview is written just after its record.
        n_previews = sum(name.count(".") == 1 for name in os.listdir(self.folder / PICTURES))
        self._has_run = n_previews > 0
        self._lacks_images = n_previews > sum(key.startswith(("file:", "frame:")) for key in sound)
        if self._n_lines > 3 * len(self._lines) + 64 and self._no_file_needs_an_old_line():
            writing.write_bytes(self._path, _encoded([header, *self._lines.values()]), self.scratch)

    def _no_file_needs_an_old_line(self) -> bool:
        files = (item for line in self._lines.values() for item in line["files"].items())
        return self.holds({name: mark for name, mark in files if (self.folder / name).exists()})


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _is_sound(text: bytes, line: dict[str, Any]) -> bool:
    """A line ends with the CRC of what comes before. Those of fcmseg 0.1.0 have none."""
    if "crc" not in line:
        return list(line)[-1] == "files"
    return bool(line.pop("crc") == zlib.crc32(text[: text.rfind(b',"crc":')]))


def _encoded(lines: Iterable[dict[str, Any]]) -> bytes:
    """Python's JSON, since msgspec's cannot hold a file name that is not Unicode."""
    texts = (json.dumps(line, separators=(",", ":")).encode()[:-1] for line in lines)
    return b"".join(b'%s,"crc":%d}\n' % (text, zlib.crc32(text)) for text in texts)
