"""max_time, under a clock that moves by one second with each piece of work."""

import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from skunsup._core.execution import stopping
from skunsup.feature_selection import BackwardSelector, ForwardSelector, GeneticSelector
from skunsup.optimize import _cache

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = make_classification(60, 30, random_state=0)
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)
# The guide and the scorer each ask to begin a piece once or twice more, and are refused.
N_REFUSED = 4


@pytest.fixture
def pieces_of(monkeypatch):
    # A look in the cache is a kernel too, but takes microseconds and must not move the clock.
    for name in ("_enter", "_remove"):
        monkeypatch.setattr(_cache, name, stopping.under(stopping.Limits())(getattr(_cache, name)))

    def count(selector, X=X, y=Y):
        now = [0]

        def tick():
            # The compiler's passes are pieces too, but depend on the cache.
            now[0] += not global_compiler_lock.is_locked()

        with monkeypatch.context() as patch, threadpool_limits(1):
            patch.setattr(time, "monotonic", lambda: now[0])
            with stopping.under(stopping.with_check(tick)):
                selector.fit(X, y)
        return now[0]

    return count


@pytest.mark.parametrize(
    "selector",
    [
        ForwardSelector(KNeighborsClassifier()),
        ForwardSelector(RidgeClassifier(), racing=True),
        ForwardSelector(ExtraTreesClassifier(3), engine="fast", shortlist=8, random_state=0),
        ForwardSelector(TREE),
        BackwardSelector(TREE, shortlist=20),
        GeneticSelector(RidgeClassifier(), random_state=0),
        # The classes are separable, so the fast engine declines every subset.
        BackwardSelector(LogisticRegression(C=np.inf)),
    ],
    ids=lambda selector: " ".join(repr(selector).split()),
)
@pytest.mark.parametrize("max_time", [1, 40])
def test_the_limit_is_overrun_by_one_subset_at_most(pieces_of, selector, max_time):
    selector.set_params(cv=3, n_features_to_select=10, max_time=max_time)
    one_subset = ForwardSelector(
        selector.estimator, n_features_to_select=10, cv=3, engine=selector.engine, random_state=0
    )
    assert pieces_of(selector) <= max_time + N_REFUSED + pieces_of(one_subset, X[:, :10])
    assert selector.support_.sum() == 10
    assert selector.best_score_ == pytest.approx(
        one_subset.fit(X[:, selector.support_], Y).best_score_,
        abs=0.15 * (selector.engine == "fast"),
    )


@pytest.mark.parametrize("kind", [ForwardSelector, BackwardSelector])
def test_a_race_has_an_answer_wherever_time_ends(pieces_of, kind):
    selector = kind(RidgeClassifier(), n_features_to_select=3, cv=4, racing=True)
    for max_time in range(1, pieces_of(selector, X[:, :6]), 2):
        pieces_of(selector.set_params(max_time=max_time), X[:, :6])
        kept = X[:, :6][:, selector.support_]
        assert kept.shape[1] == 3
        expected = cross_val_score(RidgeClassifier(), kept, Y, cv=4).mean()
        assert selector.best_score_ == pytest.approx(expected)


def test_a_forward_search_gives_up_on_all_the_columns(pieces_of):
    selector = ForwardSelector(TREE, cv=10, max_time=10)
    with pytest.warns(ConvergenceWarning, match="before even all the columns had a score"):
        pieces_of(selector)
    assert list(selector.best_by_size_) == [1]
    expected = cross_val_score(TREE, X[:, selector.support_], Y, cv=10).mean()
    assert selector.best_score_ == pytest.approx(expected)


def test_the_deadline_is_not_raised_through_the_model(pieces_of):
    class Pausing(RidgeClassifier):
        n_open = 0

        def fit(self, X, y):
            Pausing.n_open += 1
            for _ in range(7):
                stopping.end_piece()
            Pausing.n_open -= 1
            return super().fit(X, y)

    pieces_of(ForwardSelector(Pausing(), cv=2, n_features_to_select=2, max_time=20), X[:, :4])
    assert Pausing.n_open == 0
