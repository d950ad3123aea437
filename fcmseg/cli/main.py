"""The `fcmseg` command."""

import gc
import io
import logging
import os
import re
import sys
import warnings
from typing import Annotated, Any

import typer

import fcmseg
from fcmseg.cli import bench, cluster, score, segment, teach
from fcmseg.cli.flags import say
from fcmseg.errors import ClusteringWarning, InputError, OptionError, SetupError
from fcmseg.io.text import cause_of

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (segment.segment, teach.teach, score.score, cluster.cluster, bench.bench):
    app.command()(command)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context, version: Annotated[bool, typer.Option("--version")] = False
) -> None:
    """Fuzzy-clustering image segmentation."""
    if version or context.invoked_subcommand is None:
        print(f"fcmseg {fcmseg.__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str] | None = None) -> int:
    """Return the exit status. Bad input gets one line, and a fault of the program its traceback."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", ClusteringWarning)
            warnings.showwarning = _show_warning
            return int(
                app(
                    _completed(sys.argv[1:] if arguments is None else arguments),
                    prog_name="fcmseg",
                    standalone_mode=False,
                )
                or 0
            )
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except (InputError, SetupError, OSError, MemoryError, ImportError) as error:
        say(f"fcmseg: {cause_of(error)}")
        return WRONG_CALL if isinstance(error, OptionError) else FAILED
    except Exception as error:
        if not hasattr(error, "format_message"):  # which the parser's errors have
            raise
        say(f"fcmseg: {error.format_message()}")
        return WRONG_CALL


def _completed(arguments: list[str]) -> list[str]:
    """Let some flags stand alone for auto; the parser has no optional values."""
    return [
        f"{word}=auto"
        if word in ("--smooth", "--superpixels", "--flatten") and re.match(r"$|-\D", after)
        else word
        for word, after in zip(arguments, [*arguments[1:], ""], strict=False)
    ]


def _show_warning(message: Any, *where: Any, **more: Any) -> None:
    say(f"Warning: {message}")


def main() -> None:
    # Collecting among Numba's many objects, as it loads and at exit, is a quarter of a short run.
    gc.set_threshold(200_000)
    # A pipe on Windows has a code page, which lacks most letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    # What the readers remark on is either harmless, or ends in an error of ours.
    for library in ("imagecodecs", "tifffile", "nibabel", "pydicom"):
        logging.getLogger(library).addHandler(logging.NullHandler())
    status = run()
    gc.freeze()
    sys.exit(status)
