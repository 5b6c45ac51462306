"""The fast engine's metrics, against scikit-learn's scorers on real fits."""

import numpy as np
import pytest
from reference_models import exact_logistic
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from skunsup.decomposition import LinearDiscriminantAnalysis as OwnLDA
from skunsup.feature_selection import BackwardSelector, ForwardSelector
from skunsup.feature_selection.scoring import check_engine

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
VALUES = X[:, 0] - X[:, 1] + RNG.normal(size=120)
# One class is rare, so that some subsets never predict it.
BINARY = (VALUES > 1.2) * 1
TEXT = np.array(["no", "yes"])[BINARY]
THREE = np.digitize(VALUES, [-0.5, 1.8])
WEIGHTS = RNG.integers(4, size=120) * 0.7
LOGISTIC = exact_logistic()
PROBABILITIES = {"response_method": "predict_proba"}


def check(model, y, scoring, weights=None):
    params = {"sample_weight": weights}
    return check_engine("fast", model, X, y, scoring=scoring, cv=2, params=params, tolerance=1e-8)


@pytest.mark.parametrize("model", [LOGISTIC, GaussianNB()], ids=["logistic", "bayes"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("y", "scoring"),
    [
        *((BINARY, name) for name in ["precision", "recall", "matthews_corrcoef"]),
        *((BINARY, name) for name in ["average_precision", "neg_brier_score"]),
        *((THREE, name) for name in ["precision_macro", "recall_weighted", "f1_micro"]),
        *((THREE, name) for name in ["matthews_corrcoef", "average_precision"]),
        (BINARY, make_scorer(metrics.precision_score, zero_division=1)),
        (TEXT, make_scorer(metrics.f1_score, pos_label="no")),
        (TEXT, make_scorer(metrics.accuracy_score, greater_is_better=False)),
        (TEXT, make_scorer(metrics.roc_auc_score, **PROBABILITIES)),
        (TEXT, make_scorer(metrics.average_precision_score, pos_label="no", **PROBABILITIES)),
        (TEXT, make_scorer(metrics.brier_score_loss, pos_label="no", **PROBABILITIES)),
        (THREE, make_scorer(metrics.log_loss, **PROBABILITIES)),
    ],
)
@pytest.mark.sweep(every=2)
def test_batch_metrics(model, y, scoring, weights):
    report = check(model, y, scoring, weights)
    assert report.n_refits == 0
    assert "calls the scorer" not in report.reason


@pytest.mark.parametrize("scoring", ["average_precision", "roc_auc"])
def test_tied_scores_share_a_threshold(scoring):
    assert check(KNeighborsClassifier(3), BINARY, scoring).n_refits == 0


def test_rows_that_tie_once_a_column_is_removed():
    flags = np.column_stack([X[:, 0] > 0, X[:, 1] > 0.5, X[:, 2]])
    scoring = make_scorer(metrics.average_precision_score, **PROBABILITIES)
    model = LinearDiscriminantAnalysis()
    selector = BackwardSelector(model, n_features_to_select=2, scoring=scoring).fit(flags, BINARY)
    row = selector.cv_results_["features"].index((0, 1))
    expected = cross_val_score(model, flags[:, :2], BINARY, scoring=scoring).mean()
    assert selector.cv_results_["mean_test_score"][row] == pytest.approx(expected)


def f1_score(y, predicted):
    """Only its name is that of a served metric."""
    return np.mean(predicted)


def margin(model, X, y):
    return np.mean(model.decision_function(X) ** 2) + model.score(X, y)


@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        (Ridge(), VALUES, "neg_median_absolute_error"),
        (Ridge(), np.column_stack([VALUES, X[:, 3]]), "explained_variance"),
        (GaussianNB(), THREE, "roc_auc_ovr"),
        (KNeighborsClassifier(), THREE, "roc_auc_ovo"),
        (GaussianNB(), TEXT, make_scorer(metrics.fbeta_score, beta=2, pos_label="yes")),
        (GaussianNB(), THREE, make_scorer(metrics.recall_score, average="macro", labels=[0, 2])),
        (GaussianNB(), BINARY, make_scorer(f1_score)),
        (GaussianNB(), BINARY, make_scorer(metrics.roc_auc_score)),
        (LOGISTIC, TEXT, lambda model, X, y: model.predict_proba(X)[y == model.classes_[1]].std()),
        *((m, THREE, margin) for m in [LOGISTIC, RidgeClassifier(), LinearDiscriminantAnalysis()]),
        (OwnLDA(), THREE, margin),
    ],
)
@pytest.mark.sweep(every=3)
def test_other_scorers_get_the_fast_models_predictions(model, y, scoring):
    report = check(model, y, scoring)
    assert "calls the scorer" in report.reason
    # The one fit that tries the scorer.
    assert report.n_refits == 1


def test_weights_reach_a_scorer_that_is_called():
    assert check(Ridge(), VALUES, "neg_median_absolute_error", WEIGHTS + 0.1).n_refits == 1


def test_a_scorer_that_only_sometimes_reads_the_model_gets_it_then():
    def scorer(model, X, y):
        score = model.score(X, y)
        return score + model.coef_.sum() if score > 0.5 else score

    report = check(Ridge(), VALUES, scorer)
    assert 1 < report.n_refits < 2 * report.n_subsets


@pytest.mark.parametrize(
    ("y", "scoring", "message"),
    [(TEXT, "precision", "pos_label"), (THREE, "recall", "multiclass")],
)
def test_a_metric_that_does_not_suit_y_raises_its_own_error(y, scoring, message):
    with pytest.raises(ValueError, match=message):
        ForwardSelector(GaussianNB(), scoring=scoring, cv=2).fit(X, y)
