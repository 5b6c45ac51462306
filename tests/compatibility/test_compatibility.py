"""Programs and files made with an earlier release keep working.

Running this file stores the current version in a folder of its own. Do that once for each release,
with the lowest supported dependencies so that all can read it, and never edit an older folder.
"""

import inspect
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import SGDClassifier

import skunsup
from skunsup.decomposition import LinearDiscriminantAnalysis
from skunsup.feature_selection import FilterSelector, ForwardSelector, scoring
from skunsup.feature_selection.scoring._checkpoint.fingerprint import fingerprint
from skunsup.feature_selection.scoring._checkpoint.journaled import _task_ids
from skunsup.feature_selection.scoring._engines.fast import FastScorer
from skunsup.optimize import problems

HERE = Path(__file__).parent
PACKAGES = [*(getattr(skunsup, name) for name in skunsup.__all__), problems, scoring]
PUBLIC = {f"{p.__name__}.{name}": getattr(p, name) for p in PACKAGES for name in p.__all__}
Y = np.arange(40) % 2
# From integers, since a checkpoint needs the same bits from every NumPy.
X = (np.arange(160) ** 3 % 101).reshape(40, 4) + 60.0 * Y[:, None]
ARGUMENTS = {
    "estimator": LinearDiscriminantAnalysis(),
    "selector": FilterSelector(),
    "param_space": {"shrinkage": [0.1, 0.9]},
    "hidden_layer_sizes": (4,),
    "n_components": 1,
    "perplexity": 5,
    "random_state": 0,
}
each_release = pytest.mark.parametrize(
    "release", sorted(HERE.glob("v*")), ids=lambda path: path.name
)


def signatures():
    members = dict(PUBLIC)
    for name, owner in PUBLIC.items():
        for method, member in inspect.getmembers(owner, callable) if inspect.isclass(owner) else []:
            is_own = str(getattr(member, "__module__", None)).startswith("skunsup")
            if is_own and not method.startswith("_") and not method.endswith("_request"):
                members[f"{name}.{method}"] = member
    return {
        name: [describe(parameter) for parameter in inspect.signature(member).parameters.values()]
        for name, member in members.items()
        if callable(member) and not (inspect.isclass(member) and issubclass(member, Exception))
    }


def describe(parameter):
    text = str(parameter.replace(annotation=parameter.empty))
    return f"keyword {text}" if parameter.kind is parameter.KEYWORD_ONLY else text


def accepts_all_calls(new, old):
    positional = [parameter for parameter in old if not parameter.startswith(("keyword ", "**"))]
    are_added_optional = all("=" in p or "*" in p for p in set(new) - set(old))
    return set(old) <= set(new) and new[: len(positional)] == positional and are_added_optional


def answers(estimator):
    names = [name for name in ("transform", "predict", "score_samples") if hasattr(estimator, name)]
    return {name: getattr(estimator, name)(X[:5]) for name in names}


def checkpointed(path):
    return ForwardSelector(LinearDiscriminantAnalysis(), checkpoint=path).fit(X, Y)


def test_a_changed_signature_is_noticed():
    old = ["a", "b=1", "keyword c=2"]
    assert accepts_all_calls(["a", "b=1", "keyword d=3", "keyword c=2"], old)
    for new in [old[:2], ["a", "b=0", old[2]], ["a", "e=0", *old[1:]], [*old, "keyword d"]]:
        assert not accepts_all_calls(new, old)


@each_release
def test_signatures(release):
    now, then = signatures(), json.loads((release / "signatures.json").read_text())
    assert [n for n in then if n not in now or not accepts_all_calls(now[n], then[n])] == []


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.pickle")), ids=lambda path: path.stem)
def test_pickles_answer_as_they_did(path):
    estimator, expected = pickle.loads(path.read_bytes())
    for name, answer in expected.items():
        np.testing.assert_allclose(answers(estimator)[name], answer, rtol=1e-6, atol=1e-9)


def parameter_names(release, kind):
    stored = json.loads((release / "signatures.json").read_text())
    (listed,) = (own for name, own in stored.items() if PUBLIC.get(name) is kind)
    return {text.removeprefix("keyword ").partition("=")[0] for text in listed}


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.pickle")), ids=lambda path: path.stem)
def test_pickles_have_the_defaults_of_later_parameters(path):
    estimator, _ = pickle.loads(path.read_bytes())
    signature = inspect.signature(type(estimator)).parameters
    later = signature.keys() - parameter_names(path.parent, type(estimator))
    for twin in (estimator, clone(estimator)):
        settings = twin.get_params()
        assert {n: settings[n] for n in later} == {n: signature[n].default for n in later}
        assert repr(twin) == repr(estimator)


@pytest.mark.parametrize("path", sorted(HERE.glob("v*/*.pickle")), ids=lambda path: path.stem)
def test_later_parameters_leave_the_fingerprint_of_a_model_as_it_was(path):
    now = clone(pickle.loads(path.read_bytes())[0])
    then = type(now).__new__(type(now))
    vars(then).update({n: getattr(now, n) for n in parameter_names(path.parent, type(now))})
    assert fingerprint(now) == fingerprint(then)


def test_a_later_parameter_that_is_set_changes_the_fingerprint():
    models = [LinearDiscriminantAnalysis(tol=tol) for tol in (None, 0.0, 0.5)]
    assert len(set(map(fingerprint, models))) == 3


@each_release
def test_pickled_pls_transforms_targets(release):
    stored, _ = pickle.loads((release / "PLS.pickle").read_bytes())
    np.testing.assert_allclose(stored.transform(X, Y), clone(stored).fit(X, Y).transform(X, Y))


@each_release
def test_a_checkpoint_spares_all_the_scoring(release, tmp_path, monkeypatch):
    expected = checkpointed(None).cv_results_["mean_test_score"]
    monkeypatch.delattr(FastScorer, "_score_fold")
    resumed = checkpointed(shutil.copy(release / "checkpoint.db", tmp_path))
    np.testing.assert_allclose(resumed.cv_results_["mean_test_score"], expected)


def test_a_checkpoint_of_refits_serves_a_task_that_is_fast_now(tmp_path, monkeypatch):
    """Release 0.1.0 wrote the file with this call, and had no fast form of the metric."""

    def search(path):
        model = LinearDiscriminantAnalysis()
        return ForwardSelector(model, scoring="neg_brier_score", checkpoint=path).fit(X, Y)

    expected = search(None).cv_results_["mean_test_score"]
    monkeypatch.delattr(FastScorer, "_score_fold")
    resumed = search(shutil.copy(HERE / "refitted_by_0.1.0.db", tmp_path))
    assert (resumed.engine_, resumed.n_refits_) == ("fast", 0)
    np.testing.assert_allclose(resumed.cv_results_["mean_test_score"], expected)


@each_release
def test_a_pickled_selector_still_lists_its_results(release):
    stored, _ = pickle.loads((release / "ForwardSelector.pickle").read_bytes())
    found, expected = stored.cv_results_, clone(stored).fit(X, Y).cv_results_
    assert found["features"] == expected["features"]
    for name in expected.keys() - {"features"}:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-12)


@each_release
def test_a_pickled_selector_gives_another_size(release):
    stored, _ = pickle.loads((release / "ForwardSelector.pickle").read_bytes())
    kept = stored.with_size(2).get_support(indices=True)
    assert tuple(kept) == stored.best_by_size_[2]["features"]


def test_refits_of_0_1_are_not_read_where_it_left_a_setting_uncut():
    def n_readable_tasks(model, **params):
        task = scoring.Task(model, X, Y, params=params)
        return len(_task_ids(task, [], "refit"))

    assert n_readable_tasks(HistGradientBoostingClassifier(monotonic_cst=[1, 0, 0, 0])) == 2
    assert n_readable_tasks(SGDClassifier(), coef_init=np.ones((1, 4))) == 1


if __name__ == "__main__":
    folder = HERE / f"v{skunsup.__version__}"
    folder.mkdir()
    lines = [f"{json.dumps(name)}: {json.dumps(own)}" for name, own in sorted(signatures().items())]
    (folder / "signatures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    checkpointed(folder / "checkpoint.db")
    for kind in PUBLIC.values():
        if inspect.isclass(kind) and issubclass(kind, BaseEstimator) and hasattr(kind, "fit"):
            names = inspect.signature(kind).parameters.keys() & ARGUMENTS.keys()
            fitted = kind(**{name: ARGUMENTS[name] for name in names}).fit(X, Y)
            (folder / f"{kind.__name__}.pickle").write_bytes(
                pickle.dumps((fitted, answers(fitted)))
            )
