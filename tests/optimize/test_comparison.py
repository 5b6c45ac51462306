"""The history's table, the warning about direction, and comparisons of optimizers."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from skunsup.optimize import MIMIC, BitStrings, compare_optimizers, maximize, minimize, problems


def test_the_table_has_each_call_in_its_order(monkeypatch):
    def objective(points):
        batches.append(points @ np.sin(np.arange(20)))
        return batches[-1]

    batches = []
    monkeypatch.setattr(time, "perf_counter", lambda: 100.0 + len(batches))
    result = minimize(
        objective, BitStrings(20), max_evaluations=99, vectorized=True, random_state=0
    )
    table = pd.DataFrame(result.history_table)
    assert table["evaluation"].tolist() == list(range(1, 100))
    assert_array_equal(table["value"], np.concatenate(batches))
    assert_array_equal(table["best"], table["value"].cummin())
    assert table.groupby("batch").size().tolist() == list(map(len, batches))
    assert_array_equal(table["seconds"], table["batch"])


@pytest.mark.parametrize(
    ("problem", "wrong", "right"),
    [(problems.NQueens(8), maximize, minimize), (problems.OneMax(8), minimize, maximize)],
)
def test_the_wrong_direction_warns_at_the_call(problem, wrong, right):
    with pytest.warns(UserWarning, match=f"worst point. Call {right.__name__}") as caught:
        wrong(problem, problem.space, max_evaluations=9)
    assert [warning.filename for warning in caught] == [__file__]
    right(problem, problem.space, max_evaluations=9)


@pytest.fixture(scope="module")
def queens():
    problem = problems.NQueens(12)
    optimizers = {"tabu": "tabu", "chain": MIMIC(model="chain")}
    options = {"max_evaluations": 300, "target": 1, "vectorized": True}
    found = compare_optimizers(problem, None, optimizers, n_seeds=5, random_state=0, **options)
    by_hand = {
        label: [minimize(problem, problem.space, o, random_state=s, **options) for s in found.seeds]
        for label, o in optimizers.items()
    }
    return pickle.loads(pickle.dumps(found)), by_hand


def test_a_comparison_is_the_loop_that_one_would_write(queens):
    found, by_hand = queens
    runs = pd.DataFrame(found.runs)
    summary = pd.DataFrame(found.summary).set_index("optimizer")
    assert len(set(found.seeds)) == 5
    for label, results in by_hand.items():
        bests = np.array([result.fun for result in results])
        found_at = [result.history.argmin() + 1 for result in results]
        assert_array_equal(runs[runs.optimizer == label].best, bests)
        assert_array_equal(runs[runs.optimizer == label].evaluations_to_best, found_at)
        quartiles = summary.loc[label, ["lower_quartile", "median", "upper_quartile"]]
        assert_allclose(quartiles, np.percentile(bests, [25, 50, 75]))
        assert summary.loc[label, "reached_target"] == (bests <= 1).mean()
        assert label in repr(found)


@pytest.mark.parametrize(("by", "column"), [("evaluations", "evaluation"), ("seconds", "seconds")])
def test_a_curve_is_the_median_of_the_best_so_far(queens, by, column):
    found, _ = queens
    curves = pd.DataFrame(found.curves(by))
    for label, results in found.results.items():
        own = curves[curves.optimizer == label]
        tables = [result.history_table for result in results]
        expected = [
            np.median([t["value"][t[column] <= spent].min(initial=np.inf) for t in tables])
            for spent in own[by]
        ]
        assert_array_equal(own["median"].fillna(np.inf), expected)
        assert own[by].max() == max(table[column][-1] for table in tables)


def test_the_objective_is_called_only_by_the_runs_and_workers_change_nothing():
    calls = []
    options = {"direction": "maximize", "n_seeds": 2, "max_evaluations": 30, "random_state": 0}
    alone = compare_optimizers(lambda x: calls.append(x) or x.sum(), BitStrings(20), **options)
    assert len(calls) == 5 * 2 * 30
    shared = compare_optimizers(sum, BitStrings(20), n_jobs=2, **options)
    assert_array_equal(alone.runs["best"], shared.runs["best"])


def test_runs_with_no_feasible_point_warn_once():
    with pytest.warns(ConvergenceWarning, match="No run") as caught:
        found = compare_optimizers(problems.OneMax(4), constraints=lambda x: 1, n_seeds=2)
    assert len(caught) == 1
    assert np.isnan(found.summary["median"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direction": None}, "direction must be one of"),
        ({"space": None}, "space must be a Space"),
        ({"optimizers": "tabu"}, "a list or a dict"),
        ({"optimizers": ["tabu", "tabu"]}, "all different"),
        ({"optimizers": ["tabu", "newton"]}, "only a Box"),
        ({"n_seeds": 0}, "n_seeds"),
    ],
)
def test_a_mistake_is_refused_before_any_run(options, message):
    options = {"space": BitStrings(4), "direction": "minimize"} | options
    with pytest.raises((TypeError, ValueError), match=message):
        compare_optimizers(lambda x: pytest.fail("evaluated"), **options)
