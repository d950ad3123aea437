"""What a release stored opens, and gives what it gave."""

import shutil

import kinds
import numpy as np
import pytest
from helpers import FIXTURES, outputs

import fcmseg

pytestmark = pytest.mark.filterwarnings("ignore::fcmseg.ClusteringWarning")
RESULTS = np.load(kinds.FOLDER / "results.npz")


@pytest.mark.parametrize("name", [*kinds.FITTED, *kinds.TAUGHT, *kinds.TABLES])
def test_a_stored_model_gives_the_labels_that_it_gave(name, tmp_path):
    model = fcmseg.load(kinds.FOLDER / f"{name}.json")
    result = kinds.applied(name, model)
    # Where centres coincide, rounding alone picks the class.
    first, second = np.moveaxis(np.sort(result.memberships, axis=-1)[..., :-3:-1], -1, 0)
    clear = first > 1.0001 * second
    np.testing.assert_array_equal(result.labels[clear], RESULTS[f"{name}.labels"][clear])
    assert (result.labels == RESULTS[f"{name}.labels"]).mean() > 0.99
    np.testing.assert_allclose(
        kinds.some_memberships(result), RESULTS[f"{name}.memberships"], rtol=1e-3, atol=1e-4
    )
    assert result.misfit == pytest.approx(RESULTS[f"{name}.misfit"], rel=1e-4)
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (kinds.FOLDER / f"{name}.json").read_bytes()


@pytest.mark.parametrize("name", [*kinds.FITTED, *kinds.TABLES])
def test_a_new_fit_finds_the_stored_classes(name):
    """A change that is meant to fail this must raise `ALGORITHM` in batch/signatures.py."""
    stored, result = fcmseg.load(kinds.FOLDER / f"{name}.json"), kinds.fitted(name)
    grey_level = np.ptp(np.nan_to_num(stored.centers - stored.centers[0])) / 255
    np.testing.assert_allclose(result.centers, stored.centers, rtol=0, atol=0.05 * grey_level)
    assert result.objective == pytest.approx(kinds.applied(name, stored).objective, rel=1e-3)


@pytest.mark.parametrize("name", kinds.LEARNT)
def test_a_taught_model_of_format_3_gives_the_labels_that_it_gave(name, tmp_path):
    path = FIXTURES / "models-3" / f"{name}.json"
    model, expected = fcmseg.load(path), np.load(path.with_name("labels.npz"))[name]
    assert (model.segment(kinds.LEARNT[name]).labels == expected).mean() > 0.9995
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", ["flatten", "find"])
def test_a_model_of_format_4_gives_the_labels_that_it_gave(name, tmp_path):
    path = FIXTURES / "models-4" / f"{name}.json"
    model, stored = fcmseg.load(path), np.load(path.with_name("labels.npz"))
    assert (model.segment(stored["image"]).labels == stored[name]).mean() > 0.995
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


BATCHES = {
    "each": {"each": True, "names": ["a", "b", "c"], "binary": "c", "every": 2},
    "options": {
        "init": [[0, 0, 0], [250, 250, 250]],
        "m": 1.5,
        "smooth": "auto",
        "roi": (0, 0, 40, 64),
        "mask": np.tri(48, 64, 40, dtype=bool),
        "save": "labels,uncertainty",
    },
}


@pytest.mark.parametrize("name", BATCHES)
def test_a_stored_batch_resumes(name, tmp_path):
    shutil.copytree(FIXTURES / "batches-1", tmp_path, dirs_exist_ok=True)
    before = outputs(tmp_path / name)
    batch = fcmseg.segment_folder(tmp_path / "in", tmp_path / name, **BATCHES[name])
    assert batch.n_skipped == batch.n_images > 3
    after = outputs(tmp_path / name)
    assert after.pop("report.html") and before.pop("report.html") and after == before
