"""The exceptions and the warning that fcmseg raises. Every layer may import them."""

import os
import sys
import warnings


class InputError(ValueError):
    """What fcmseg was given cannot be used. Any other exception is a fault of the program."""


class OptionError(InputError, TypeError):
    """An option is unknown, or has a value that cannot be used."""


class FileError(InputError, OSError):
    """A file is damaged, too large, or not of the kind that was asked for."""


class SetupError(RuntimeError):
    """The environment does not let fcmseg run."""


class Cancelled(Exception):
    """`Teacher.cancel` has stopped the work."""


class ClusteringWarning(UserWarning):
    """The result is usable, but probably not what was hoped for."""


def warn(*messages: str) -> None:
    """Warn at the line of the user's own code that called fcmseg."""
    if not messages:
        return
    package, caller, level = os.path.dirname(__file__) + os.sep, sys._getframe(), 1
    while caller.f_back and caller.f_code.co_filename.startswith(package):
        caller, level = caller.f_back, level + 1
    for message in messages:
        warnings.warn(message, ClusteringWarning, stacklevel=level)
