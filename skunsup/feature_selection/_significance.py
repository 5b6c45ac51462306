"""Whether a column tells more about a target than chance would."""

import numpy as np
from scipy import special

from skunsup._numerics.levels import Information

FALSE_DISCOVERY_RATE = 0.05
# Evidence is *firm* if chance gives as much to any of the columns with at most this probability.
FIRM_LEVEL = 0.01


def p_values(
    information: Information, n_rows: float, level: float = FALSE_DISCOVERY_RATE
) -> np.ndarray:
    """Those of G-tests, with ``G = 2 * n_rows * nats``. One above `level` may be 1."""
    freedom = np.maximum(information.degrees_of_freedom, 1)
    # Cells of a few rows inflate G, so it is scaled to the mean of its chi-squared distribution.
    inflation = np.maximum(2 * n_rows * information.chance / freedom, 1)
    statistics = 2 * n_rows * information.nats / inflation
    # At such levels, a chi-squared tail is heavier than the normal one of the same moments.
    is_tested = statistics >= freedom - special.ndtri(level) * np.sqrt(2 * freedom)
    found = np.ones(len(freedom))
    found[is_tested] = special.chdtrc(freedom[is_tested], statistics[is_tested])
    return found


def are_significant(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's procedure, which controls the share of false discoveries."""
    small = np.sort(p_values[p_values <= FALSE_DISCOVERY_RATE])
    bounds = FALSE_DISCOVERY_RATE * np.arange(1, len(small) + 1) / len(p_values)
    return p_values <= small[small <= bounds].max(initial=-1.0)


def are_firm(p_values: np.ndarray) -> np.ndarray:
    """Bonferroni's procedure."""
    return p_values <= FIRM_LEVEL / len(p_values)
