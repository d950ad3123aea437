"""An output folder and its journal, which together survive a stop at any moment.

A record names its files, with their size and CRC, before they are put in place. So a file that is
there is either known to be ours, or is someone else's and is left alone. docs/batch.md has the
format.
"""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from fcmseg.batch.inputs import fingerprint
from fcmseg.errors import FileError
from fcmseg.files import writing
from fcmseg.files.folders import RECORDS

FORMAT, VERSION = "fcmseg-batch", 1
Record = dict[str, Any]
Content = bytes | Path  # a path is that of a finished file in the scratch folder


class Output:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / RECORDS / "scratch"
        self.previews = folder / RECORDS / "previews"
        self._path = folder / RECORDS / "journal.jsonl"
        self._records: dict[str, Record] = {}
        self._written: dict[str, list[list[int]]] = {}  # what each file may hold, newest last
        self._lines = 0
        self._journal: BinaryIO

    @contextlib.contextmanager
    def opened(self) -> Iterator["Output"]:
        self.previews.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / RECORDS / "lock")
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
            with self._path.open("ab", buffering=0) as self._journal:
                yield self
            writing.remove(self.scratch)
        finally:
            lock.release()

    def get(self, key: str) -> Record | None:
        return self._records.get(key)

    def holds(self, files: Mapping[str, list[int]]) -> bool:
        """Whether these files are in place, as they were written."""
        try:
            return all(fingerprint(self.folder / name) == mark for name, mark in files.items())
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
        if not (short and isinstance(content, bytes) and content.startswith(path.read_bytes())):
            why = (
                "has been changed since fcmseg wrote it"
                if name in self._written
                else "was not written by fcmseg"
            )
            raise FileError(
                f"{path} {why}, so it is left alone; move it away, or choose another output folder"
            )

    def commit(
        self,
        key: str,
        record: Record,
        files: Mapping[str, Content],
        kept: Mapping[str, list[int]] | None = None,
    ) -> None:
        """Record `files` under `key`, and put them in place. Earlier ones go, unless `kept`."""
        for name, content in files.items():
            self.check_free(name, content)
        marks = {**(kept or {}), **{name: fingerprint(content) for name, content in files.items()}}
        for name in set((self.get(key) or {}).get("files", ())) - set(marks):
            if (self.folder / name).exists() and self._is_ours(name):
                writing.remove(self.folder / name)
        self._append({"key": key, **record, "files": marks})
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
        return [key for key in self._records if key.startswith(prefix)]

    def _is_ours(self, name: str) -> bool:
        return name in self._written and fingerprint(self.folder / name) in self._written[name]

    def _append(self, record: Record) -> None:
        line = _encoded([record])
        while line:  # on a full disk, a write is first short and then fails
            line = line[self._journal.write(line) :]
        self._note(record)

    def _note(self, record: Record) -> None:
        self._records[record["key"]] = record
        self._lines += 1
        for name, mark in record["files"].items():
            marks = self._written.setdefault(name, [])
            if mark not in marks:
                marks.append(mark)

    def _load(self) -> None:
        header = {"format": FORMAT, "version": VERSION}
        if not self._path.exists():
            writing.write_bytes(self._path, _encoded([header]), self.scratch)
        with self._path.open("r+b") as file:
            line = b"\n"
            for line in file:
                with contextlib.suppress(
                    ValueError, KeyError, TypeError, AttributeError
                ):  # a torn line
                    record = json.loads(line)
                    if record.get("format") == FORMAT:
                        header = record
                    elif all(map(_stays_inside, record["files"])):
                        self._note(record)
            if header["version"] != VERSION:
                raise FileError(
                    f"{self.folder} holds a batch of format {header['version']}; upgrade fcmseg "
                    f"to resume it"
                )
            if not line.endswith(b"\n"):
                file.write(b"\n")
        # Old records go once they are most of the journal, unless an old file still needs them.
        if self._lines > 3 * len(self._records) + 64:
            current = {
                name: mark for r in self._records.values() for name, mark in r["files"].items()
            }
            if self.holds(
                {name: mark for name, mark in current.items() if (self.folder / name).exists()}
            ):
                writing.write_bytes(
                    self._path, _encoded([header, *self._records.values()]), self.scratch
                )


def _stays_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _encoded(records: Iterable[Record]) -> bytes:
    return b"".join(
        json.dumps(record, separators=(",", ":")).encode() + b"\n" for record in records
    )
