"""What is a file's fault, and is listed with it. Other errors stop the run with a traceback."""

import errno
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from fcmseg.errors import InputError
from fcmseg.io.text import cause_of

Outcome = TypeVar("Outcome")

FILE_ERRORS = InputError, OSError, MemoryError
_DISK_ERRORS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.EFBIG,
)  # every other file would fail too


@dataclass(frozen=True)
class Failure:
    cause: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise error
        return cls(cause_of(error))


def attempted(work: Callable[..., Outcome], *arguments: object) -> Outcome | Failure:
    try:
        return work(*arguments)
    except FILE_ERRORS as error:
        return Failure.of(error)
