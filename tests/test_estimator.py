import numpy as np
import pytest
from helpers import blobs, same_groups
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fcmseg.estimator import FuzzyCMeans


@pytest.mark.filterwarnings(
    "ignore::fcmseg.ClusteringWarning", "ignore::sklearn.exceptions.SkipTestWarning"
)
def test_scikit_learns_checks():
    results = check_estimator(FuzzyCMeans(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert len(results) > 40 and failed <= {"check_sample_weight_equivalence_on_dense_data"}


def test_in_a_pipeline_and_a_search():
    rows, which = blobs(4)
    pipeline = make_pipeline(StandardScaler(), FuzzyCMeans())
    search = GridSearchCV(
        pipeline, {"fuzzycmeans__n_clusters": [2, 4, 6]}, cv=KFold(3, shuffle=True, random_state=0)
    ).fit(rows)
    assert same_groups(search.predict(rows), which)
    np.testing.assert_array_equal(search.predict_proba(rows).argmax(axis=1), search.predict(rows))
