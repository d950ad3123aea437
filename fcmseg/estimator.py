"""Fuzzy c-means for scikit-learn's pipelines and searches."""

import inspect
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from fcmseg.api.clustering import cluster
from fcmseg.kernels.views import Array
from fcmseg.options import Options, is_whole
from fcmseg.results import Clustering


class FuzzyCMeans(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """The parameters are the options of `fcmseg.cluster`.

    Fitting sets `cluster_centers_`, `labels_`, `memberships_`, `objective_`, `n_iter_`, `m_` and
    `model_`.
    """

    def __init__(
        self,
        n_clusters: int | str = Options.n_clusters,
        *,
        method: str = Options.method,
        m: float | None = Options.m,
        eta: str = Options.eta,
        init: Any = Options.init,
        n_init: int | str = Options.n_init,
        max_iter: int = Options.max_iter,
        tol: float = Options.tol,
        defuzzify: str = Options.defuzzify,
        normalize: str | None = Options.normalize,
        random_state: Any = Options.random_state,
        n_threads: int | None = Options.n_threads,
    ) -> None:
        self.n_clusters, self.method, self.m, self.eta = n_clusters, method, m, eta
        self.init, self.n_init, self.max_iter, self.tol = init, n_init, max_iter, tol
        self.defuzzify, self.normalize = defuzzify, normalize
        self.random_state, self.n_threads = random_state, n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        # Not `get_params`, which gives those of a subclass's own `__init__`.
        options = {name: getattr(self, name) for name in _PARAMETERS}
        rows = validate_data(self, X, dtype=np.float64)
        if is_whole(self.n_clusters, len(rows) + 1):
            raise ValueError(f"n_samples={len(rows)} should be >= n_clusters={self.n_clusters}")
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = check_random_state(self.random_state).randint(2**31)
        result = cluster(rows, sample_weight=sample_weight, **options)
        self.model_, self.cluster_centers_ = result.model, result.centers
        self.labels_, self.memberships_ = result.labels, result.memberships
        self.objective_, self.n_iter_, self.m_ = result.objective, result.n_iter, result.m
        self._n_features_out = len(result.centers)
        return self

    def predict(self, X: Any) -> Array:
        return self._predicted(X).labels

    def predict_proba(self, X: Any) -> Array:
        """The memberships, scaled to sum to 1 for the methods whose own do not."""
        u = self._predicted(X).memberships
        return u / np.maximum(u.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    def transform(self, X: Any) -> Array:
        """The memberships."""
        return self._predicted(X).memberships

    def score(self, X: Any, y: Any = None) -> float:
        """The fuzzy silhouette, which unlike the objective can compare counts and values of m."""
        return float(np.nan_to_num(self._predicted(X).validity["silhouette"]))

    def _predicted(self, X: Any) -> Clustering[Any]:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        return self.model_.predict(rows, n_threads=self.n_threads)


_PARAMETERS = tuple(inspect.signature(FuzzyCMeans).parameters)
