"""Seeds for other people's estimators."""

from typing import Any

from sklearn.base import clone


def seeded(estimator: Any, seed: int) -> Any:
    """A clone with `seed` wherever it has none, so that all its fits meet the same randomness."""
    estimator = clone(estimator)
    unseeded = {
        name: seed
        for name, value in estimator.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    }
    return estimator.set_params(**unseeded)
