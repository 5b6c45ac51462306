"""scikit-learn's models, in the spelling of the installed release."""

import numpy as np
from sklearn.linear_model import LogisticRegression


def exact_logistic(strength=1.0, **params):
    """A logistic regression that converges. `strength` is its penalty, the inverse of C."""
    model = LogisticRegression(solver="newton-cg", tol=1e-13, max_iter=1000).set_params(**params)
    # From release 1.10 on, alpha takes the place of C.
    if "alpha" in model.get_params():
        return model.set_params(alpha=strength)
    # Older releases default to penalty="l2", and turn it off by None, not by an infinite C.
    if strength == 0 and model.penalty == "l2":
        return model.set_params(penalty=None)
    return model.set_params(C=1 / strength if strength else np.inf)
