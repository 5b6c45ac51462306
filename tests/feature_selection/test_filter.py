import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.metrics import mutual_info_score

from skunsup.feature_selection import FilterSelector

STEPWISE = ["mrmr", "jmi", "cmim"]
SUPERVISED = ["information_gain", "tree", *STEPWISE]
CRITERIA = [*SUPERVISED, "variance", "entropy", "independence"]
R = np.random.default_rng


def order(criterion, X, y=None, size="auto", **options):
    return FilterSelector(criterion, n_features_to_select=size, **options).fit(X, y).order_.tolist()


def info(x, y, given=None):
    """In nats, less its mean over shuffles of y within the values of `given`."""
    if given is not None:
        strata = [given == value for value in np.unique(given)]
        return sum(rows.mean() * info(x[rows], y[rows]) for rows in strata)
    chance = 0
    for a, b in itertools.product(*(np.unique(v, return_counts=True)[1] for v in (x, y))):
        counts = np.arange(min(a, b) + 1)
        terms = special.xlogy(counts, counts * len(y) / a / b)
        chance += stats.hypergeom.pmf(counts, len(y), a, b) @ terms
    return mutual_info_score(x, y) - chance / len(y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", ["information_gain", *STEPWISE])
@pytest.mark.sweep(every=3)
def test_order_is_that_of_the_definition(criterion, seed):
    X = R(seed).integers(-1, 2, size=(600, 8))
    y = X[:, :5].sum(axis=1) // 4

    def score(column):
        own, kept = X[:, column], X[:, chosen].T
        if not chosen or criterion == "information_gain":
            return info(own, y)
        if criterion == "mrmr":
            return info(own, y) - np.mean([info(own, other) for other in kept])
        added = [info(own, y, other) for other in kept]
        return np.mean(added) if criterion == "jmi" else min(added)

    chosen, scores = [], []
    for _ in range(5):
        best = max((column for column in range(8) if column not in chosen), key=score)
        scores.append(score(best) / np.log(2))
        chosen.append(best)
    selector = FilterSelector(criterion, n_features_to_select=5).fit(X, y)
    assert selector.order_.tolist() == chosen
    assert_allclose(selector.scores_[chosen], scores, atol=1e-5)
    others = sorted(
        set(range(8)) - set(chosen),
        key=lambda column: (not selector.has_evidence_[column], -selector.scores_[column]),
    )
    assert selector.ranking_[chosen + others].tolist() == list(range(1, 9))


@pytest.mark.parametrize("criterion", STEPWISE)
@pytest.mark.parametrize(
    "draw", [lambda: R(0).integers(2, size=(2, 500)), lambda: R(0).random((2, 500))]
)
def test_a_copy_is_passed_over(criterion, draw):
    a, b = draw()
    assert sorted(order(criterion, np.c_[a, a, b], 3 * a + 2 * b, 2)) == [0, 2]


@pytest.mark.parametrize("criterion", SUPERVISED)
@pytest.mark.parametrize("copies", [1, 3])
def test_a_row_id_is_not_first(criterion, copies):
    y = R(0).integers(2, size=900)
    ids = np.arange(900) // copies
    X = pd.DataFrame({"text": ids.astype(str), "number": ids, "weak": y ^ (R(1).random(900) < 0.3)})
    assert order(criterion, X, y, 1) == order(criterion, X, y, 1, discrete_features=True) == [2]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_form_of_the_data_gives_one_answer(criterion):
    X = (R(0).normal(size=(300, 6)) * 20).round() * (
        R(1).random((300, 6)) < [1, 1, 0.3, 0.3, 0.1, 0]
    )
    y = X[:, 0] + X[:, 2] > 0
    X[::17, 1:3] = np.nan
    selector = FilterSelector(criterion, n_features_to_select=3)
    expected = selector.fit(X, y).scores_
    for form in [sparse.csr_array(X), X.tolist(), pd.DataFrame(X).astype("Int64"), X + 1.7e9]:
        assert_allclose(selector.fit(form, y).scores_, expected, atol=1e-6)


def test_sparse_input_is_never_made_dense():
    rows = np.arange(200_000)
    X = sparse.csr_array((np.ones(len(rows)), (rows, np.where(rows % 2, 7, rows))))
    selector = FilterSelector("jmi", n_features_to_select=2).fit(X, rows % 2)
    assert selector.order_[0] == 7
    assert sparse.issparse(selector.transform(X))


def test_variance_and_entropy():
    X = np.c_[R(0).normal(size=(400, 2)) * [1, 3], np.full(400, 0.1), np.arange(400) % 4]
    assert_allclose(FilterSelector("variance").fit(X).scores_, X.var(axis=0), atol=1e-12)
    assert order("variance", X) == [1, 3, 0]
    assert_allclose(FilterSelector("entropy").fit(X).scores_[2:], [0, 2])


def test_independence_drops_sums_and_recodings():
    a, b, c = R(0).normal(size=(3, 500))
    label = np.arange(500) % 3
    X = pd.DataFrame({"a": a, "b": b, "sum": a + b, "exp": np.exp(3 * a), "c": c, "one": 1})
    X = X.assign(label=label, text=np.array(list("zax"))[label])
    kept = set(X.columns[order("independence", X)])
    assert len(kept & {"a", "b", "sum"}) == 2
    assert len(kept & {"a", "exp"}) == len(kept & {"label", "text"}) == 1
    assert "c" in kept
    assert "one" not in kept


@pytest.mark.parametrize("criterion", SUPERVISED)
def test_automatic_size(criterion):
    X = R(0).normal(size=(1000, 20))
    assert sorted(order(criterion, X, (X[:, 3] > 0) & (X[:, 8] > -0.5))) == [3, 8]
    assert sorted(order(criterion, X, X[:, 3] + X[:, 8])) == [3, 8]


def test_groups_and_fixed_columns():
    a, b, c = R(0).integers(2, size=(3, 200))
    X = pd.DataFrame({"c": c, "a": a, "copy": a, "noise": c, "b": b})
    options = {"fixed_features": ["copy"], "feature_groups": [["noise", "b"]]}
    assert order("cmim", X, a ^ b, 2, **options) == [2, 4, 3]


def test_frames_keep_their_dtypes():
    X = pd.DataFrame({"noise": [1.5, None] * 10, "text": ["a", "a", None, None] * 5})
    selected = FilterSelector().fit_transform(X, [0, 0, 1, 1] * 5)
    pd.testing.assert_frame_equal(selected, X[["text"]])
    assert_array_equal(FilterSelector("entropy").fit(X).scores_, [1, 1])


def test_the_tree_groups_labels_whatever_their_order():
    rng = R(0)
    district = rng.integers(100, size=2_000)
    y = rng.integers(2, size=100)[district]
    noise = rng.integers(100, size=2_000).astype(str)
    X = pd.DataFrame({"noisy": y ^ (rng.random(2_000) < 0.05), "district": district.astype(str)})
    scores = FilterSelector("tree").fit(X.assign(noise=noise), y).scores_
    assert scores[1] > 0.9
    assert scores[2] == 0


def test_too_many_independent_columns_are_refused_at_once():
    with pytest.raises(MemoryError, match="n_features_to_select"):
        FilterSelector("independence").fit(sparse.eye(10**6, format="csr"))


def test_a_mostly_zero_column_keeps_what_its_other_values_tell():
    rng = R(0)
    amount = rng.lognormal(size=5000) * (rng.random(5000) < 0.07)
    y = np.where(amount > 0, amount > 1, rng.random(5000) < 0.5)
    gain = FilterSelector("information_gain").fit(amount[:, None], y).scores_[0]
    assert gain == pytest.approx(0.07, abs=0.02)
    masked = rng.lognormal(size=(5000, 4)) * (amount > 0)[:, None]
    assert len(order("independence", masked)) == 4


def test_fixed_columns_and_groups_take_no_significant_columns_place():
    X = R(0).normal(size=(1000, 8))
    y = X[:, :3].sum(axis=1) > 0
    assert set(order("information_gain", X, y, fixed_features=[5, 6, 7])) == {0, 1, 2, 5, 6, 7}
    grouped = order("information_gain", X, y, feature_groups=[[0, 5, 6], [1, 7]])
    assert set(grouped) == {0, 1, 2, 5, 6, 7}


def test_many_labels_do_not_pass_for_significance():
    rng = R(0)
    y = rng.integers(26, size=1000)
    flag = (y < 13) ^ (rng.random(1000) < 0.25)
    X = np.c_[rng.integers(30, size=(1000, 200)), flag]
    assert order("information_gain", X, y, discrete_features=True) == [200]


def test_discrete_features_by_name():
    X = pd.DataFrame({"size": R(0).normal(size=900), "zone": R(1).integers(40, size=900)})
    scores = [
        FilterSelector("information_gain", discrete_features=given).fit(X, X.zone % 2).scores_
        for given in (["zone"], [1])
    ]
    assert_array_equal(*scores)
    assert scores[0][1] == pytest.approx(info(X.zone, X.zone % 2) / np.log(2))


@pytest.mark.parametrize(
    "form",
    [
        lambda days: days,
        lambda days: days.dt.tz_localize("UTC"),
        lambda days: days.dt.date,
        lambda days: days.dt.to_period("D"),
        lambda days: days - days.min(),
    ],
)
def test_times_of_any_kind_are_ordered_numbers(form):
    steps = R(0).permutation(600)
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D"))
    found, expected = (
        FilterSelector("information_gain").fit(X, steps > 250).scores_
        for X in (form(days).to_frame("day"), steps[:, None])
    )
    assert_allclose(found, expected)
