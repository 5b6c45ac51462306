"""Feasibility first (Deb, 2000), on the one scale of values that every optimizer ranks by.

An infeasible point's value is minus its violation, times a number so large that it is under every
feasible point's. So feasible points rank by the objective, the others after them by their
violation, and NaN last. Nothing weighs the objective against a violation.
"""

import numpy as np

# Violations are clipped to these, which puts their values between -1e300 and -1e200.
_LEAST_VIOLATION = 1e-50
_GREATEST_VIOLATION = 1e50
_VALUE_PER_VIOLATION = -1e250
# The objective's own values are raised to this, which then stands for minus infinity.
LEAST_FEASIBLE = -1e199


def values_of_violations(violations: np.ndarray) -> np.ndarray:
    """A violation that is NaN counts as the greatest."""
    clipped = np.maximum(np.fmin(violations, _GREATEST_VIOLATION), _LEAST_VIOLATION)
    return _VALUE_PER_VIOLATION * clipped


def violations_in(values: np.ndarray) -> np.ndarray:
    is_infeasible = (values < LEAST_FEASIBLE) & (values > -np.inf)
    return np.where(is_infeasible, values / _VALUE_PER_VIOLATION, 0.0)
