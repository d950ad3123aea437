"""Check on real photos that the answer is the textbook's: python benchmarks/answers.py DATA"""

from pathlib import Path

import numpy as np
from common import against, needed, read, run_parts, table

import fcmseg
from fcmseg import reference

STARTS = 30


def answers(data: Path | None) -> str:
    images = [read(path) for path in sorted((needed(data) / "bsds").glob("*.jpg"))]
    rows = []
    for count in range(2, 9):
        steps, near = [], []
        for image in images:
            result = fcmseg.segment(image, count)
            moved = (
                reference.fcm(image.reshape(-1, 3), result.centers, max_iter=1).centers
                - result.centers
            )
            steps.append(np.linalg.norm(moved, axis=1).max())
            singles = (
                fcmseg.segment(image, count, init="random", n_init=1, random_state=seed)
                for seed in range(1, STARTS + 1)
            )
            near.append(result.objective <= 1.001 * min(single.objective for single in singles))
        step, share = (
            against("step", max(steps), 0.01, "{:.4f}", False),
            against("best", float(np.mean(near)), 0.95, "{:.2f}"),
        )
        rows.append((count, step, share))
    header = (
        "classes",
        "largest move in one more iteration, in grey levels",
        f"photos within 0.1% of the best of {STARTS} starts",
    )
    return table(header, rows)


def genetic(data: Path | None) -> str:
    images = [read(path) for path in sorted((needed(data) / "bsds").glob("*.jpg"))]
    rows = []
    for count in range(8, 13):
        pairs = [
            (fcmseg.segment(image, count), fcmseg.segment(image, count, init="genetic"))
            for image in images
        ]
        gains = np.array([1 - evolved.objective / usual.objective for usual, evolved in pairs])
        cost = np.median([evolved.elapsed / usual.elapsed for usual, evolved in pairs])
        worse = against("genetic", (gains < 0).sum(), 0, "{:.0f}", False)
        rows.append((count, worse, (gains > 0.001).sum(), f"{gains.max():.1%}", f"{cost:.0f}x"))
    return table(
        (
            "classes",
            f"photos of {len(images)} worse",
            "better by over 0.1%",
            "largest gain",
            "time",
        ),
        rows,
    )


if __name__ == "__main__":
    run_parts(__doc__, {"answers": answers, "genetic": genetic})
