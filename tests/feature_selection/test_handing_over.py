"""The fast engine is never much dearer than refits, and tells where it leaves the work to them."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.svm import SVC

from skunsup.feature_selection import BackwardSelector, ForwardSelector
from skunsup.feature_selection.scoring import Engine, Task
from skunsup.feature_selection.scoring._newton.solver import NewtonSolver

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    ("model", "cause"), [(SVC(), "44,850 machines"), (LogisticRegression(C=np.inf), "Hessian")]
)
def test_hundreds_of_classes_are_refitted_unless_asked_otherwise(model, cause):
    def engine(n_classes, wanted):
        X = np.random.default_rng(0).normal(size=(10_000, 2))
        return Engine(Task(model, X, np.arange(len(X)) % n_classes), wanted)

    assert engine(300, "auto").name == "refit"
    assert cause in engine(300, "auto").reason
    assert engine(300, "fast").name == engine(20, "auto").name == "fast"


@pytest.mark.parametrize(("C", "n_asked"), [(np.inf, 4), (1.0, 30)])
def test_a_family_that_keeps_failing_is_asked_about_few_subsets(monkeypatch, C, n_asked):
    counts = []
    empty_logits = NewtonSolver._empty_logits
    monkeypatch.setattr(
        NewtonSolver, "_empty_logits", lambda self, n: counts.append(n) or empty_logits(self, n)
    )
    # So wide that any labels are separable.
    X = np.random.default_rng(0).normal(size=(24, 30))
    y = np.arange(24) % 2
    selector = BackwardSelector(
        LogisticRegression(C=C), n_features_to_select=29, scoring="neg_log_loss", cv=2
    ).fit(X, y)
    assert sum(counts) == 2 * n_asked
    assert ("mostly failed" in selector.engine_reason_) == (n_asked < 30)
    if n_asked < 30:
        refitted = clone(selector).set_params(engine="refit").fit(X, y)
        assert selector.n_refits_ == refitted.n_refits_
        found, expected = (each.cv_results_["mean_test_score"] for each in (selector, refitted))
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model", [BernoulliNB(), MultinomialNB(fit_prior=False), ComplementNB(alpha=0.3)], ids=repr
)
@pytest.mark.sweep(every=3)
def test_ties_of_naive_bayes_on_counts_need_few_refits(model, store):
    X = store(np.random.default_rng(0).choice([0.0, 0.0, 1.0, 2.0], size=(40, 25)))
    y = np.repeat(np.arange(7), [2, 2, 6, 6, 8, 8, 8])
    fast = ForwardSelector(model, n_features_to_select=3, cv=2).fit(X, y)
    refitted = clone(fast).set_params(engine="refit").fit(X, y)
    assert fast.n_refits_ <= 2
    assert fast.cv_results_["features"] == refitted.cv_results_["features"]
    found, expected = (each.cv_results_["mean_test_score"] for each in (fast, refitted))
    np.testing.assert_allclose(found, expected)
