"""Write files whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path


def partial_name(path: Path) -> str:
    """It ends as `path` does, since a writer may go by that, as for .nii.gz."""
    return f".fcmseg-partial-{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:])[-12:]}"


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path, folder: Path | None = None) -> Iterator[Path]:
    """Yield a path in `folder`, or else beside `path`, that takes its place if all goes well."""
    partial = (folder or path.parent) / partial_name(path)
    try:
        yield partial
        os.replace(partial, path)
    except BaseException as error:
        remove(partial)
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_bytes(path: Path, data: bytes, folder: Path | None = None) -> None:
    with replacing(path, folder) as partial:
        partial.write_bytes(data)
