"""Filters keep only what informs; and their weights, several targets and integer targets."""

import itertools
import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.metrics import mutual_info_score
from sklearn.pipeline import make_pipeline

from skunsup._numerics.levels import Coarsening, Levels
from skunsup.feature_selection import FilterSelector, RelevanceSelector, _significance

INFORMATION = ["information_gain", "mrmr", "jmi", "cmim"]
SUPERVISED = [*INFORMATION, "tree"]
CRITERIA = [*SUPERVISED, "variance", "entropy", "independence"]
R = np.random.default_rng


def in_levels(values, n_levels):
    """Normal values in so many levels of equal chance; None leaves them real."""
    return values if n_levels is None else np.floor(stats.norm.cdf(values) * n_levels)


def noise_constants_and_copies(seed, n_rows=1000, n_levels=None, n_classes=None):
    rng = R(seed)
    z = rng.normal(size=n_rows)
    noise, errors = rng.normal(size=(2, n_rows, 5))
    X = in_levels(np.c_[noise, np.ones((n_rows, 5)), z[:, None] + errors / 2], n_levels)
    return X, in_levels(z + rng.normal(size=n_rows), n_classes)


@pytest.mark.parametrize("criterion", SUPERVISED)
@pytest.mark.parametrize(
    ("seed", "n_rows", "n_levels", "n_classes"),
    [
        (seed, *shape)
        for seed, shape in enumerate(
            itertools.product([300, 1000, 5000], [2, 12, None], [2, 5, None])
        )
    ],
)
@pytest.mark.sweep(every=7)
def test_what_informs_comes_before_noise_and_constants(
    criterion, seed, n_rows, n_levels, n_classes
):
    X, y = noise_constants_and_copies(seed, n_rows, n_levels, n_classes)
    selector = FilterSelector(criterion, n_features_to_select=15).fit(X, y)
    assert set(selector.order_[:5]) == set(range(10, 15))
    assert set(selector.order_[10:]) == set(range(5, 10))
    if criterion != "mrmr":
        # The spread of G is the root of twice its degrees of freedom, which are at most n.
        assert np.abs(selector.scores_[:5]).max() < 2.5 / np.sqrt(n_rows)


@pytest.mark.parametrize("criterion", SUPERVISED)
def test_auto_stops_where_the_evidence_ends(criterion):
    kept = [
        FilterSelector(criterion).fit(*noise_constants_and_copies(s)).support_ for s in range(20)
    ]
    shares = np.mean(kept, axis=0)
    assert not shares[5:10].any()
    # A twentieth of the discoveries may be false.
    assert shares[:5].sum() <= 0.25
    assert shares[10:].min() == 1 or (criterion == "tree" and shares[10:].sum() > 1)


@pytest.mark.parametrize("criterion", ["information_gain", "jmi"])
@pytest.mark.parametrize(
    ("n_rows", "n_levels", "n_classes", "spread"),
    [(40, 2, 2, 0), (200, 14, 12, 0), (200, None, None, 0), (1000, 20, 2, 0), (300, None, 2, 1)],
)
@pytest.mark.sweep(every=4)
def test_noise_has_evidence_at_the_stated_rate(criterion, n_rows, n_levels, n_classes, spread):
    def has_evidence(rng):
        X = in_levels(rng.normal(size=(n_rows, 30)), n_levels)
        y = in_levels(rng.normal(size=n_rows), n_classes)
        weights = rng.lognormal(sigma=spread, size=n_rows)
        return FilterSelector(criterion).fit(X, y, weights).has_evidence_.any()

    assert sum(has_evidence(R(seed)) for seed in range(100)) <= stats.binom.ppf(0.99, 100, 0.06)


def test_a_choice_without_evidence_is_logged(caplog):
    with caplog.at_level(logging.WARNING, "skunsup"):
        FilterSelector().fit(*noise_constants_and_copies(0))
        assert not caplog.records
        assert FilterSelector().fit(np.eye(4), [0, 1, 0, 1]).support_.sum() == 1
    assert "No column shows evidence" in caplog.text


@pytest.mark.parametrize("criterion", ["jmi", "cmim"])
def test_a_column_that_only_adds_to_a_kept_one_has_evidence(criterion):
    X = R(0).integers(2, size=(400, 30))
    y = np.where(R(1).random(400) < 0.35, X[:, 7], X[:, 7] ^ X[:, 20])
    assert FilterSelector("information_gain").fit(X, y).order_.tolist() == [7]
    assert FilterSelector(criterion).fit(X, y).order_.tolist() == [7, 20]


@pytest.mark.parametrize("is_given", [False, True])
def test_chance_is_the_mean_over_shuffles(is_given):
    rng = R(0)
    X = np.c_[rng.integers(9, size=600), rng.random(600) < 0.02, rng.integers(2, size=600)]
    y = rng.geometric(0.5, size=600) - 1
    given = rng.geometric(0.6, size=600) - 1 if is_given else None
    strata = given if is_given else np.zeros(600, int)
    levels = Levels(X.astype(float), np.zeros(3, bool), Coarsening())
    shuffled, found = y.copy(), []
    for _ in range(1500):
        shuffled[np.argsort(strata)] = y[np.argsort(strata + rng.random(600))]
        found.append(levels.compare(shuffled, given).nats)
    errors = np.std(found, axis=0) / np.sqrt(1500)
    assert (np.abs(levels.compare(y, given).chance - np.mean(found, axis=0)) < 4 * errors).all()


def test_false_discoveries_are_controlled_as_scipy_does():
    for seed in range(20):
        p_values = R(seed).random(30) ** R(seed).integers(1, 5)
        expected = stats.false_discovery_control(p_values) <= 0.05
        assert_array_equal(_significance.are_significant(p_values), expected)


def mixed_table(n_rows):
    rng = R(0)
    X = (rng.normal(size=(n_rows, 6)) * 20).round() * (
        rng.random((n_rows, 6)) < [1, 1, 1, 0.3, 0.1, 0]
    )
    y = X[:, 0] + X[:, 3] + rng.normal(size=n_rows) * 9
    X[::17, 1:4] = np.nan
    return X, y


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.sweep(every=3)
def test_whole_weights_are_repeated_rows(criterion, form, has_classes):
    X, y = mixed_table(300)
    y = y > 0 if has_classes else y
    weights = R(1).integers(4, size=300)
    selector = FilterSelector(criterion, n_features_to_select=4, discrete_features=[2])
    expected = vars(selector.fit(X.repeat(weights, axis=0), y.repeat(weights))).copy()
    selector.fit(form(X), y, sample_weight=weights)
    for name in ("scores_", "order_", "has_evidence_"):
        assert_allclose(getattr(selector, name), expected[name], atol=1e-8)


@pytest.mark.parametrize("criterion", SUPERVISED)
def test_other_weights_are_proportions(criterion):
    X = R(0).integers(2, size=(2000, 3))
    is_recent = np.arange(2000) < 800
    y = np.where(is_recent, X[:, 1], X[:, 0])
    weights = np.where(is_recent, 1.0, 0.01)
    selector = FilterSelector(criterion, n_features_to_select=1)
    assert selector.fit(X, y).order_ == [0]
    scores = selector.fit(X, y, weights).scores_
    assert selector.order_ == [1]
    assert_allclose(selector.fit(X, y, weights * 1e-9).scores_, scores, atol=1e-8)
    if criterion != "tree":
        table = pd.crosstab(X[:, 1], y, 100 * weights, aggfunc="sum").to_numpy().round()
        bits = mutual_info_score(None, None, contingency=table) / np.log(2)
        assert scores[1] == pytest.approx(bits, abs=0.002)


@pytest.mark.parametrize("criterion", SUPERVISED)
def test_several_targets(criterion):
    X = R(0).random((500, 6))
    labels = X[:, [1, 4]] > 0.5
    mixed = pd.DataFrame({"text": np.where(labels[:, 0], "yes", "no"), "number": X[:, 4]})
    for Y in (labels, sparse.csr_array(labels), mixed):
        selector = FilterSelector(criterion).fit(X, Y)
        assert selector.get_support(indices=True).tolist() == [1, 4]
    assert selector.target_kinds_ == ["classes", "quantity"]
    if criterion == "information_gain":
        alone = [FilterSelector().fit(X, mixed[name]).scores_ for name in mixed]
        assert_allclose(selector.scores_, sum(alone), atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scale", [1.2, 2.5])
def test_whole_numbers_are_a_quantity_only_if_their_order_tells(seed, scale):
    rng = R(seed)
    X = rng.normal(size=(150, 10))
    y = np.round(scale * (X[:, :3].sum(axis=1) + rng.normal(size=150) / 3)).astype(int)
    selector = FilterSelector().fit(X, y)
    assert selector.target_kinds_ == ["quantity"]
    assert selector.support_[:3].all()

    classes = rng.integers(12, size=150)
    X[:, :3] += 2 * rng.normal(size=(12, 3))[classes]
    assert selector.fit(X, classes).target_kinds_ == ["classes"]
    assert FilterSelector(discrete_target=True).fit(X, y).target_kinds_ == ["classes"]


@pytest.mark.parametrize("n_others", [0, 300])
def test_independence_does_not_depend_on_the_order_of_the_columns(n_others):
    other, part1, part2, error = R(0).normal(size=(4, 500))
    X = pd.DataFrame({"other": other, "part1": part1, "part2": part2})
    X["total"] = part1 + part2 + error / 100
    constants = pd.DataFrame(0, X.index, [f"constant {at}" for at in range(n_others)])
    answers = {
        frozenset(
            FilterSelector("independence").fit(X[[*names]].join(constants)).get_feature_names_out()
        )
        for names in itertools.permutations(X)
    }
    (answer,) = answers
    assert len(answer) == 3
    assert n_others or "total" not in answer


@pytest.mark.parametrize("is_in_y", [False, True])
def test_heavy_rows_that_share_a_level_are_no_evidence(is_in_y):
    is_heavy = np.arange(1000) < 15
    weights = np.where(is_heavy, 20.5, 1)

    def has_evidence(noise):
        X, y = (noise, is_heavy) if is_in_y else (is_heavy, noise)
        return FilterSelector().fit(X[:, None], y, weights).has_evidence_[0]

    assert sum(has_evidence(R(seed).random(1000) < 0.5) for seed in range(100)) <= 12


@pytest.mark.parametrize("kind", [FilterSelector, RelevanceSelector])
def test_routed_weights_pass_a_selector_by_until_it_asks(kind):
    X = R(0).integers(2, size=(300, 2))
    is_first = np.arange(300) < 150
    y = np.where(is_first, X[:, 0], X[:, 1])
    seeded = kind(random_state=0) if kind is RelevanceSelector else kind()
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(seeded, Ridge().set_fit_request(sample_weight=True))
        assert model.fit(X, y, sample_weight=is_first)[0].support_.all()
        model[0].set_fit_request(sample_weight=True)
        assert model.fit(X, y, sample_weight=is_first)[0].support_[0]
        assert model[0].support_.sum() == 1
