"""fcmseg bench"""

from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from fcmseg.cli.flags import say
from fcmseg.errors import OptionError
from fcmseg.io.text import printable


def bench(
    image: Annotated[Path | None, typer.Argument(help="By default, a sample photo.")] = None,
    n_clusters: Annotated[
        int, typer.Option("-c", "--n-clusters", min=2, max=255, help="Number of classes.")
    ] = 4,
    full_size: Annotated[
        bool,
        typer.Option(
            "--full-size", help="Take every pixel, though the reference may then need many minutes."
        ),
    ] = False,
) -> None:
    """Time fcmseg beside the naive NumPy version, and compare their answers."""
    from fcmseg.api.benchmarking import ITERATIONS, as_rgb, compare

    path = image or Path(str(resources.files("fcmseg.sample_images") / "hillside.jpg"))
    if not path.exists():
        raise OptionError(f"{path} does not exist")
    rgb = as_rgb(path)
    say("Timing. The reference takes most of the wait.")
    found = compare(rgb, n_clusters, full_size)
    thinned = (
        f" (one pixel in {found.step} each way; --full-size takes all)" if found.step > 1 else ""
    )
    print(
        f"{printable(path.name)} at {found.shape[0]}x{found.shape[1]}{thinned}, {n_clusters} "
        f"classes\n"
    )
    print(f"Compiling, or loading compiled kernels: {found.first_call:.2f} s, once for a process\n")
    print(
        f"{'':16}{'fcmseg':>11}{'reference':>12}{'ratio':>8}"
        f"{'centres differ':>16}{'labels differ':>15}"
    )
    for title, row in (
        ("Equal work", found.equal_work),
        ("Image to labels", found.image_to_labels),
    ):
        print(
            f"{title:16}{row.ours * 1e3:>8.1f} ms{row.reference * 1e3:>9.0f} "
            f"ms{row.reference / row.ours:>7.0f}x"
            f"{row.center_gap:>16.4f}{row.labels_differ:>15.4%}"
        )
    whole = found.image_to_labels
    print(
        f"\nEqual work: {ITERATIONS} iterations from the same centres, on every pixel and one "
        f"thread."
    )
    print(
        f"Image to labels: the defaults, against one start of the reference "
        f"({whole.reference_iterations} iterations)."
    )
    print(
        f"Centres differ by grey levels. Our objective is {whole.objective_ratio:.5f} of the "
        f"reference's."
    )
    if whole.objective_ratio < 0.9999:
        print("So the answers differ because the reference stopped at a worse optimum.")
