import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score

from skunsup.feature_selection import RelevanceSelector, evaluate_selection

R = np.random.default_rng
# The six attributes of the MONK's problems (Thrun and others 1991).
MONKS = np.array(list(itertools.product(*(range(1, n + 1) for n in (3, 3, 2, 3, 4, 2)))))


def relevance(X, y, seed=0):
    return "".join(kind[0] for kind in RelevanceSelector(random_state=seed).fit(X, y).relevance_)


@pytest.mark.parametrize("seed", range(3))
def test_monks(seed):
    a = MONKS.T
    assert relevance(MONKS, (a[0] == a[1]) | (a[4] == 1), seed) == "ssiisi"
    third = ((a[4] == 3) & (a[3] == 1)) | ((a[4] != 4) & (a[1] != 3))
    assert relevance(MONKS, third, seed) == "isissi"


@pytest.mark.parametrize("is_discrete", [True, False])
@pytest.mark.parametrize("n_inputs", [2, 3])
@pytest.mark.sweep(every=3)
def test_the_inputs_of_parity_are_strong(n_inputs, is_discrete):
    X = R(0).normal(size=(1000, 15))
    y = X[:, :n_inputs].prod(axis=1) > 0
    assert relevance(X > 0 if is_discrete else X, y) == ("s" * n_inputs).ljust(15, "i")


def test_what_others_can_replace_is_weak():
    a, b, c, d, noise = R(0).normal(size=(5, 800))
    X = np.c_[a, a, b, b + noise / 2, c, d, c + d, np.ones(800)]
    assert relevance(X, a + b + c + d) == "wwswwwwi"


def test_nonlinear_regression():
    assert relevance(*make_friedman1(600, 20, noise=1, random_state=0)) == "s" * 5 + "i" * 15


def test_text_and_gaps():
    rng = R(0)
    colour, gap = rng.choice(list("abcdefgh"), 600), rng.random(600) < 0.3
    X = pd.DataFrame({"colour": colour, "x": np.where(gap, np.nan, rng.random(600))})
    y = np.where(np.isin(colour, list("adg")) | gap, "yes", "no")
    assert relevance(X.assign(row=np.arange(600).astype(str)), y) == "ssi"


@pytest.mark.exhaustive
def test_noise_selects_nothing_at_the_stated_rate():
    draws = [
        (R(seed).exponential(size=(100, 12)).round(1), np.arange(100) % 3) for seed in range(40)
    ]
    assert sum(relevance(*draw) != "i" * 12 for draw in draws) <= 5


def test_a_constant_is_irrelevant_yet_useful():
    x = R(0).normal(size=200)
    X, y, model = np.c_[x, np.ones(200)], x + 5, LinearRegression(fit_intercept=False)
    selector = RelevanceSelector(model, random_state=0).fit(X, y)
    assert selector.relevance_.tolist() == ["strong", "irrelevant"]
    without = cross_val_score(model, X[:, :1], y).mean()
    assert selector.usefulness_[1] == pytest.approx(1 - without)


def test_a_column_of_many_labels_replaces_a_noisy_copy_of_y():
    rng = R(0)
    district = rng.integers(100, size=2_000)
    y = rng.integers(2, size=100)[district]
    X = pd.DataFrame({"district": district.astype(str), "noisy": y ^ (rng.random(2_000) < 0.2)})
    assert relevance(X, y) == "sw"


@pytest.mark.parametrize("seed", range(3))
def test_thresholds_and_products_are_replaceable(seed):
    a, b, noise = R(seed).normal(size=(3, 1000))
    assert relevance(np.c_[a, a > 0.5], (a > 0.5) + noise / 3, seed) == "ww"
    assert relevance(np.exp(np.c_[a, b, a + b]), a + b + noise / 3, seed) == "www"


def series(rng, n_rows, n_columns, memory=0.95):
    steps = rng.normal(size=(n_rows, n_columns))
    return signal.lfilter([0.3], [1, -memory], steps, axis=0)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("as_splits", [False, True])
@pytest.mark.sweep(every=3)
def test_of_twenty_series_in_time_only_one_is_relevant(seed, as_splits):
    X = series(R(seed), 500, 21)
    X, y = X[:, :20], X[:, 0] + X[:, 20] / 2
    cv = TimeSeriesSplit().split(X) if as_splits else TimeSeriesSplit()
    selector = RelevanceSelector(LinearRegression(), cv=cv, random_state=0).fit(X, y)
    assert selector.relevance_.tolist() == ["strong"] + 19 * ["irrelevant"]
    assert selector.usefulness_.argmax() == 0
    assert RelevanceSelector(cv=KFold(), random_state=0).fit(X, y).support_.sum() > 10


def clustered(rng, n_columns):
    """Shuffled rows in groups of uneven size, whose columns are nearly constant within each."""
    groups = rng.permutation(np.repeat(np.arange(40), rng.integers(3, 25, size=40)))
    X = rng.normal(size=(40, n_columns))[groups] + rng.normal(size=(len(groups), n_columns)) / 3
    return X, groups


def test_groups_are_shuffled_whole():
    X, groups = clustered(R(0), 13)
    X[:, 1] = R(1).normal(size=len(X))
    X, y = X[:, :12], X[:, 0] + X[:, 1] + X[:, 12] / 2
    selector = RelevanceSelector(LinearRegression(), random_state=0)
    selector.fit(X, y, groups=[f"patient {group}" for group in groups])
    assert selector.relevance_.tolist() == 2 * ["strong"] + 10 * ["irrelevant"]
    assert selector.fit(X, y).support_.sum() > 6
    with pytest.raises(ValueError, match="groups must have"):
        selector.fit(X, y, groups=groups[1:])


def test_how_the_rows_are_read_is_told_and_groups_get_through():
    X, groups = clustered(R(0), 7)
    X, y = X[:, :6], X[:, 0] + X[:, 6] / 2
    selector = RelevanceSelector(LinearRegression(), cv=KFold(3), random_state=0)
    assert selector.fit(X, y, groups=groups).dependence_ == "groups"
    report = evaluate_selection(selector, X, y, cv=GroupKFold(2), params={"groups": groups})
    assert report.selection_frequency.tolist() == [1, 0, 0, 0, 0, 0]
    hold_out = [(np.arange(200), np.arange(200, 300))]
    assert RelevanceSelector(cv=hold_out).fit(X[:, :1], y).dependence_ == "none"
    with pytest.warns(UserWarning, match="cv cannot split"):
        RelevanceSelector(cv=GroupKFold()).fit(X[:, :1], y)


@pytest.mark.exhaustive
@pytest.mark.parametrize("memory", [0.95, 1.0, None], ids=["stationary", "walks", "groups"])
def test_dependent_noise_selects_nothing_at_the_stated_rate(memory):
    def selects(rng):
        X, groups = clustered(rng, 9) if memory is None else (series(rng, 300, 9, memory), None)
        selector = RelevanceSelector(cv=TimeSeriesSplit(), random_state=rng)
        return selector.fit(X[:, 1:], X[:, 0], groups=groups).support_.any()

    assert sum(selects(R(seed)) for seed in range(30)) <= 5


def test_whole_weights_are_repeated_rows():
    X = R(0).normal(size=(150, 5))
    y, weights = X[:, 0] + X[:, 1], R(1).integers(3, size=150)
    weighted = RelevanceSelector(random_state=0).fit(X, y, sample_weight=weights)
    repeated = RelevanceSelector(random_state=0).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_array_equal(weighted.p_values_, repeated.p_values_)
    np.testing.assert_array_equal(weighted.relevance_, repeated.relevance_)
    with pytest.raises(MemoryError, match="divide them by their sum"):
        weighted.fit(X, y, sample_weight=weights * 10**12)


@pytest.mark.parametrize("is_discrete", [False, True])
def test_other_weights_say_which_rows_matter(is_discrete):
    X = R(0).normal(size=(900, 6))
    X = 1.0 * (X > 0) if is_discrete else X
    is_recent = np.arange(900) < 400
    y = np.where(is_recent, X[:, 0] + X[:, 1], X[:, 2])
    selector = RelevanceSelector(random_state=0).fit(X, y, np.where(is_recent, 0.5, 1e-4))
    assert "".join(kind[0] for kind in selector.relevance_) == "ssiiii"
    assert relevance(X, y) == "sssiii"


def test_several_targets():
    X = R(0).random((400, 6))
    assert relevance(X, X[:, [1, 4]] > 0.5) == "isiisi"


def test_whole_numbers_with_an_order_are_a_quantity():
    X = R(0).normal(size=(150, 10))
    y = np.round(2.5 * X[:, :3].sum(axis=1) + R(1).normal(size=150)).astype(int)
    selector = RelevanceSelector(random_state=0).fit(X, y)
    assert (selector.target_kinds_, selector.support_.tolist()) == (["quantity"], 3 * [1] + 7 * [0])
