"""Each method against its naive twin; starts and defuzzifiers."""

import numpy as np
import pytest
from helpers import blobs, gap, matching, photo, same_groups, scene, truth
from hypothesis import given
from hypothesis import strategies as st

import fcmseg
from fcmseg import reference
from fcmseg.engine.methods import METHODS
from fcmseg.engine.settings import STARTS

quiet = pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
VARIANTS = [(name, {}) for name in METHODS] + [("pcm", {"eta": "update"})]


def twin(name, rows, start, m, max_iter, tol=0, **more):
    fuzziness = {} if name == "hcm" else {"m": m}
    return getattr(reference, name)(rows, start, max_iter=max_iter, tol=tol, **fuzziness, **more)


@pytest.mark.parametrize(("name", "more"), VARIANTS)
@given(
    dims=st.sampled_from([1, 2, 3, 7]),
    m=st.sampled_from([1.5, 2, 3]),
    weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_tables_match_the_twin(name, more, dims, m, weighted, seed):
    rng = np.random.default_rng(seed)
    rows = 3 * rng.normal(size=(90, dims)) + 20 * (np.arange(90) % 3)[:, None]
    start, weights = rows[:3] + 0.5, rng.uniform(0.2, 3, 90) if weighted else None
    expected = twin(name, rows, start, m, 3, weights=weights, **more)
    result = fcmseg.cluster(
        rows, method=name, m=m, init=start, tol=0, max_iter=3, sample_weight=weights, **more
    )
    order = matching(result.centers, expected.centers)
    np.testing.assert_allclose(result.centers, expected.centers[order], atol=1e-4)
    np.testing.assert_allclose(
        result.memberships, expected.memberships[:, order], rtol=1e-3, atol=1e-6
    )
    assert result.objective == pytest.approx(expected.objective, rel=1e-4)


@quiet
@pytest.mark.parametrize(("name", "more"), VARIANTS)
def test_shortcuts_keep_the_answer_on_a_photo(name, more):
    image = photo(step=5)
    start = np.array([[70.5, 110.2, 40.1], [150.3, 130.4, 110.6], [210.7, 215.8, 235.9]])
    result = fcmseg.segment(image, method=name, init=start, **more)
    expected = twin(name, image.reshape(-1, 3), start, 2, 600, 1e-4, **more)
    assert result.converged
    assert gap(result.centers, expected.centers) < (0.3 if name == "hcm" else 0.05)
    # Centres may coincide, so the label is one of the classes that tie for the largest.
    chosen = np.take_along_axis(result.memberships, result.labels[..., None], -1)[..., 0]
    np.testing.assert_allclose(chosen, result.memberships.max(axis=-1), rtol=1e-4)


def test_weights_equal_repeated_rows():
    rows, _ = blobs(3)
    counts = np.random.default_rng(0).integers(0, 4, len(rows))
    weighted = fcmseg.cluster(rows, 3, sample_weight=counts, normalize="z-score")
    repeated = fcmseg.cluster(np.repeat(rows, counts, axis=0), 3, normalize="z-score")
    np.testing.assert_allclose(weighted.centers, repeated.centers, atol=1e-5)
    assert weighted.objective == pytest.approx(repeated.objective)
    assert weighted.labels.max() == 2


@pytest.mark.parametrize("init", STARTS)
def test_every_start_finds_clear_groups(init):
    rows, which = blobs(4)
    assert same_groups(fcmseg.cluster(rows, 4, init=init).labels, which)
    assert (
        gap(fcmseg.segment(photo(), 2, init=init).centers, fcmseg.segment(photo(), 2).centers)
        < 0.01
    )


@pytest.mark.parametrize("count", [8, 12])
def test_genetic_is_never_worse(count):
    image = photo("mountains.jpg")
    assert (
        fcmseg.segment(image, count, init="genetic").objective
        <= fcmseg.segment(image, count).objective
    )


def test_genetic_parts_a_grid_of_groups_that_one_start_does_not():
    which = np.repeat(np.arange(49), 12)
    rows = np.c_[which // 7, which % 7] + np.random.default_rng(0).normal(0, 0.12, (len(which), 2))

    def successes(init):
        results = (fcmseg.cluster(rows, 49, init=init, n_init=1, random_state=s) for s in range(4))
        return sum(same_groups(result.labels, which) for result in results)

    assert successes("genetic") == 4 and successes("hcm") < 3


def test_pcm_labels_by_typicality_and_not_by_distance():
    rng = np.random.default_rng(0)
    rows = np.r_[rng.normal(0, 0.2, (300, 2)), rng.normal((12, 0), 1.5, (300, 2))]
    line = np.c_[np.linspace(0, 12, 200), np.zeros(200)]
    result = fcmseg.cluster(rows, 2, method="pcm").model.predict(line)
    np.testing.assert_array_equal(result.labels, result.memberships.argmax(axis=1))
    assert (result.labels != reference.distances(line, result.centers).argmin(axis=1)).sum() > 30


def test_an_empty_hard_class_gets_a_centre_from_the_data():
    rows, _ = blobs(3)
    start = np.array([rows[0], rows[1], [1e3, 1e3]])
    result = fcmseg.cluster(rows, method="hcm", init=start, tol=0, max_iter=4)
    assert gap(result.centers, reference.hcm(rows, start, 4, 0).centers) < 1e-9
    assert fcmseg.segment(
        photo(), method="hcm", init=[[0, 0, 0], [9, 9, 9], [999, 999, 999]]
    ).areas.all()


@pytest.mark.parametrize("method", ["fcm", "pfcm"])
def test_defuzzifiers(method):
    rows = np.random.default_rng(0).random((500, 2))
    u = fcmseg.cluster(rows, 5, method=method).memberships
    expected = {
        "max": u.argmax(axis=1),
        "median": (u.cumsum(axis=1) < 0.5).sum(axis=1),
        "mean": np.rint(u @ np.arange(5)),
    }
    assert len({tuple(labels) for labels in expected.values()}) == 3
    for name, labels in expected.items():
        np.testing.assert_array_equal(
            fcmseg.cluster(rows, 5, method=method, defuzzify=name).labels, labels
        )


def test_gk_follows_long_close_clusters_that_fcm_cuts():
    rng, which = np.random.default_rng(0), np.repeat([0, 1], 300)
    rows = np.stack([rng.uniform(-10, 10, 600), which + rng.normal(0, 0.08, 600)], axis=1) @ [
        [0.8, 0.6],
        [-0.6, 0.8],
    ]
    for seed in range(5):
        assert same_groups(fcmseg.cluster(rows, 2, method="gk", random_state=seed).labels, which)
    assert not same_groups(fcmseg.cluster(rows, 2).labels, which)


def tight_beside_wide(seed):
    rng, tight = np.random.default_rng(seed), np.arange(2000) < 120
    return rng.normal(np.outer(tight, (5, 0)), np.where(tight, 0.2, 1)[:, None]), tight


@pytest.mark.parametrize("seed", range(5))
def test_gg_finds_a_small_tight_class_where_fcm_splits_the_wide_one(seed):
    rows, tight = tight_beside_wide(seed)
    assert (fcmseg.cluster(rows, 2, method="gg").labels == tight).mean() > 0.99
    assert (fcmseg.cluster(rows, 2).labels == tight).mean() < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_gg_ranks_its_runs_by_likelihood_and_not_as_fcm_does(seed):
    rows, tight = tight_beside_wide(seed)
    rows = np.vstack([rows, np.random.default_rng(seed).normal((-12, 0), 1.5, (3000, 2))])
    which = np.append(1 + tight, np.zeros(3000))
    from_fcms_best = fcmseg.cluster(rows, method="gg", init=fcmseg.cluster(rows, 3).centers)
    assert (fcmseg.cluster(rows, 3, method="gg").labels == which).mean() > 0.99
    assert (from_fcms_best.labels == which).mean() < 0.9


def test_gg_does_not_shrink_onto_one_colour_and_survives_a_far_pixel(tmp_path):
    image = scene(0, 12)
    image[truth() == 2] = 255  # clipped
    model = fcmseg.segment(image, 3, method="gg").model
    image[0, 63], image[47, 0] = (254, 255, 254), (0, 255, 0)
    model.save(tmp_path / "m.json")
    result = fcmseg.load(tmp_path / "m.json").segment(image)
    assert (result.labels == truth()).mean() > 0.999 and result.labels[0, 63] == 2
    np.testing.assert_allclose(result.memberships.sum(axis=-1), 1, atol=1e-5)
    np.testing.assert_array_equal(result.memberships, model.segment(image).memberships)


@quiet
def test_gg_with_smooth_extreme_m_and_spare_classes():
    noisy = scene(0, 35, truth(150, 200), [40, 125, 210])
    result = fcmseg.segment(noisy, 3, method="gg", smooth="auto")
    assert (result.labels == truth(150, 200)).mean() > 0.98
    for m in (1.01, 50):
        memberships = fcmseg.segment(photo(step=8), 4, method="gg", m=m).memberships
        np.testing.assert_allclose(memberships.sum(axis=-1), 1, atol=1e-5)
    exact = fcmseg.segment(scene(noise=0), 4, method="gg")
    np.testing.assert_array_equal(exact.memberships, np.eye(4)[truth()])


def test_pcm_warns_when_centres_coincide():
    with pytest.warns(fcmseg.ClusteringWarning, match="pfcm"):
        fcmseg.cluster(np.random.default_rng(0).normal(size=(400, 2)), 3, method="pcm")
