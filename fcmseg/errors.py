"""The exceptions and the warning that fcmseg raises. Every layer may import them."""

import os
import sys
import warnings


class OptionError(ValueError, TypeError):
    """An option is unknown, or has a value that cannot be used."""


class FileError(ValueError, OSError):
    """A file is damaged, too large, or not of the kind that was asked for."""


class ClusteringWarning(UserWarning):
    """The result is usable, but probably not what was hoped for."""


def warn(message: str) -> None:
    """Warn at the line of the user's own code that called fcmseg."""
    package, frame, level = os.path.dirname(__file__) + os.sep, sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ClusteringWarning, stacklevel=level)
