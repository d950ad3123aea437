import os

import hypothesis
import pytest
from helpers import flame, save

os.environ.setdefault("MPLBACKEND", "Agg")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def frames(tmp_path):
    """A folder in which a flame goes out."""
    for number, size in enumerate([20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0, 0], 1):
        save(tmp_path / "frames" / f"f{number}.png", flame(size, number))
    return tmp_path / "frames"


@pytest.fixture
def command(capsys):
    """Run the command line here; return its status, output and errors."""
    from fcmseg.cli.main import run

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, errors = capsys.readouterr()
        return (
            status,
            out,
            "".join(line for line in errors.splitlines(True) if "compiling" not in line),
        )

    return call
