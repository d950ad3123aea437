"""An output folder and its journal, which together survive a stop at any moment.

A record names its files, with their size and CRC, before they are put in place. So a file that is
there is either known to be ours, or is someone else's and is left alone. docs/batch.md has the
format.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import filelock
import msgspec
from msgspec import Struct

from fcmseg.batch.inputs import checksum
from fcmseg.batch.records import Checksum
from fcmseg.errors import FileError
from fcmseg.io import writing

Record = TypeVar("Record", bound=Struct)
Content = bytes | Path  # a path is that of a finished file in the scratch folder

OWN_FOLDER = ".fcmseg"
FORMAT, VERSION = "fcmseg-batch", 1


class _Line(Struct):
    """What every line but the first has, beside its record."""

    key: str
    files: dict[str, Checksum]


def preview_name(key: str) -> str:
    """Under the output folder."""
    digest = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()
    return f"{OWN_FOLDER}/previews/{digest[:20]}.jpg"


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / OWN_FOLDER / "scratch"
        self._path = folder / OWN_FOLDER / "journal.jsonl"
        self._lines: dict[str, dict[str, Any]] = {}  # the last for each key
        self._written: dict[str, list[Checksum]] = {}  # what each file may hold, newest last
        self._n_lines = 0
        self._file: BinaryIO

    @contextlib.contextmanager
    def opened(self) -> Iterator["Journal"]:
        self.preview_path("").parent.mkdir(parents=True, exist_ok=True)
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

    def preview_path(self, key: str) -> Path:
        return self.folder / preview_name(key)

    def holds(self, files: Mapping[str, Checksum]) -> bool:
        """Whether these files are in place, as they were written."""
        try:
            return all(checksum(self.folder / name) == mark for name, mark in files.items())
        except OSError:
            return False

    def check_free(self, name: str, content: Content | None = None) -> None:
        path = self.folder / name
        if not path.exists() or self._is_ours(name):
            return
        # Nothing is lost by completing a file, as one cut short by a power failure.
        short = (
            isinstance(content, bytes) and path.is_file() and path.stat().st_size <= len(content)
        )
        if short and isinstance(content, bytes) and content.startswith(path.read_bytes()):
            return
        changed = name in self._written
        why = "has been changed since fcmseg wrote it" if changed else "was not written by fcmseg"
        raise FileError(
            f"{path} {why}, so it is left alone; move it away, or choose another output folder"
        )

    def commit(
        self,
        key: str,
        record: Struct | None = None,
        files: Mapping[str, Content] | None = None,
        kept: Mapping[str, Checksum] | None = None,
    ) -> None:
        """Record `files` under `key`, and put them in place. Earlier ones go, unless `kept`."""
        files = files or {}
        for name, content in files.items():
            self.check_free(name, content)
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

    def _is_ours(self, name: str) -> bool:
        return name in self._written and checksum(self.folder / name) in self._written[name]

    def _append(self, line: dict[str, Any]) -> None:
        data = _encoded([line])
        while data:  # on a full disk, a write is first short and then fails
            data = data[self._file.write(data) :]
        self._note(line)

    def _note(self, line: dict[str, Any]) -> None:
        self._lines[line["key"]] = line
        self._n_lines += 1
        for name, mark in line["files"].items():
            marks = self._written.setdefault(name, [])
            if mark not in marks:
                marks.append(mark)

    def _load(self) -> None:
        header = {"format": FORMAT, "version": VERSION}
        if not self._path.exists():
            writing.write_bytes(self._path, _encoded([header]), self.scratch)
        with self._path.open("r+b") as file:
            text = b"\n"
            for text in file:
                with contextlib.suppress(ValueError, msgspec.ValidationError):  # a torn line
                    line = msgspec.convert(json.loads(text), dict[str, Any])
                    if line.get("format") == FORMAT:
                        header = line
                    elif all(map(_stays_inside, files := msgspec.convert(line, _Line).files)):
                        self._note(line | {"files": files})
            if header.get("version") != VERSION:
                raise FileError(
                    f"{self.folder} holds a batch of format {header.get('version')}; "
                    "upgrade fcmseg to resume it"
                )
            if not text.endswith(b"\n"):
                file.write(b"\n")
        if self._n_lines > 3 * len(self._lines) + 64 and self._no_file_needs_an_old_line():
            writing.write_bytes(self._path, _encoded([header, *self._lines.values()]), self.scratch)

    def _no_file_needs_an_old_line(self) -> bool:
        files = (item for line in self._lines.values() for item in line["files"].items())
        return self.holds({name: mark for name, mark in files if (self.folder / name).exists()})


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _encoded(lines: Iterable[dict[str, Any]]) -> bytes:
    """Python's JSON, since msgspec's cannot hold a file name that is not Unicode."""
    return b"".join(json.dumps(line, separators=(",", ":")).encode() + b"\n" for line in lines)
