import numpy as np
from helpers import blobs, photo

import fcmseg
from fcmseg import plots, relation


def test_points_validity_and_dendrogram():
    rows = blobs(3, 4, 5)[0]
    result = fcmseg.cluster(rows, "auto")
    samples, centers = plots.points(rows, result, (0, 2)).axes[0].collections
    np.testing.assert_allclose(centers.get_offsets(), result.centers[:, [0, 2]])
    np.testing.assert_allclose(
        samples.get_facecolors(), centers.get_facecolors()[result.labels], atol=0.1
    )
    assert len(plots.points(rows, result).axes[0].collections[0].get_offsets()) == 15
    assert list(plots.validity(result).axes[0].lines[0].get_ydata()) == list(result.scores.values())
    figure = plots.dendrogram(relation.similarity(rows, "euclidean"), list("abcdefghijklmno"), 0.7)
    assert sorted(text.get_text() for text in figure.axes[0].get_xticklabels()) == list(
        "abcdefghijklmno"
    )


def test_sheet():
    axes = plots.sheet(photo(step=8), 3).axes
    assert all(ax.images for ax in axes) and {
        'method="gk"',
        'init="genetic"',
        'defuzzify="mean"',
    } < {ax.get_title() for ax in axes}
