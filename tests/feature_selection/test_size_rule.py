"""When a greedy search stops, and which size is the answer, on scores that are set by hand."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from skunsup.feature_selection import ForwardSelector
from skunsup.feature_selection._wrapper.size_rule import OneStandardErrorRule, selection_bias
from skunsup.feature_selection.scoring import Scorer, Scores
from skunsup.optimize import Subsets


def chosen_size(values, standard_errors):
    """Each list has an entry for each size."""

    class BySize(Scorer):
        def score(self, subsets):
            masks = np.asarray(subsets)
            rows = masks.sum(axis=1) - 1
            # The first columns are the best, so that no step has a tie.
            gaps = (~masks & (np.arange(len(values)) <= rows[:, None])).sum(axis=1)
            return Scores(np.array(values)[rows] - gaps, np.array(standard_errors)[rows])

    selector = ForwardSelector(DummyRegressor(), engine=BySize)
    return selector.fit(np.eye(len(values)), np.arange(len(values))).support_.sum()


def test_the_smallest_size_within_the_best_ones_standard_error_wins():
    assert chosen_size([0.5, 0.79, 0.81, 0.9, 0.85], [0.5, 0.5, 0.5, 0.1, 0.5]) == 3


def test_a_gain_that_is_only_rounding_buys_no_column():
    assert chosen_size([-1.0, -1e-13, -1e-15, -1e-16], [0.0] * 4) == 2


@pytest.mark.parametrize(
    ("values", "adding", "ends"),
    [
        ([5, 5, 5, 5, 5], True, False),
        ([5, 5, 5, 5, 5, 5], True, True),
        ([5, 5, 5, 9, 5, 5], True, False),
        # To climb out of a dip is no gain.
        ([9, 1, 8, 8, 8, 8, 8], True, True),
        ([5, 4.1, 4.1, 4.1, 4.1, 4.1], False, False),
        ([5, 3.9, 3.9, 3.9, 3.9, 3.9], False, True),
        ([-np.inf] * 6, True, False),
    ],
)
def test_a_path_ends_after_five_steps_that_do_not_pay(values, adding, ends):
    rule = OneStandardErrorRule(Subsets(20), n_fixed=0, n_samples=100)
    assert rule.ends_path(values, adding, standard_error=1.0) == ends


@pytest.mark.parametrize(("n_columns", "n_rows"), [(100, 400), (1000, 200)])
def test_the_selection_bias_is_what_the_best_useless_column_gains(n_columns, n_rows):
    rng = np.random.default_rng(0)
    targets = rng.normal(size=(300, n_rows))
    correlations = np.corrcoef(targets, rng.normal(size=(n_columns, n_rows)))[:300, 300:]
    gain = (correlations**2).max(axis=1).mean()
    standard_error = (targets**2).mean(axis=1).std()
    assert selection_bias(n_columns, n_rows) == pytest.approx(gain / standard_error, rel=0.15)
