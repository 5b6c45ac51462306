import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from skunsup.feature_selection import RelevanceSelector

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
