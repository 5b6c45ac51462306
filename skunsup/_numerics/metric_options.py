"""The arguments of the metrics that depend on the spread of the data."""

from collections.abc import Mapping

import numpy as np

from skunsup._core.aliases import Matrix, MetricName, Setting
from skunsup._core.input.numeric import dense, rough_centre


def metric_options(
    name: MetricName, given: Mapping[str, Setting] | None, X: Matrix
) -> dict[str, Setting]:
    """Give the user's arguments, or else those that scipy would estimate anew from each batch."""
    if given or name not in ("seuclidean", "mahalanobis"):
        return dict(given or {})
    X = dense(X).astype(float, copy=False)
    if name == "seuclidean":
        variances = (X - rough_centre(X)).var(axis=0, ddof=1)
        return {"V": np.where(variances > 0, variances, np.inf)}
    # By way of the correlations, so that a column in small units is not lost.
    covariances = np.atleast_2d(np.cov((X - X[0]).T))
    deviations = np.sqrt(np.where(covariances.diagonal() > 0, covariances.diagonal(), 1))
    units = np.outer(deviations, deviations)
    return {"VI": np.linalg.pinv(covariances / units, hermitian=True) / units}
