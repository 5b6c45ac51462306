"""Run the installed scikit-learn's own tests, with one import changed to skunsup's namesake.

A test that passes counts only if it reaches skunsup. Each one that fails gets a cause:

wording
    It passes once the text of errors and warnings is not compared.
private name
    It reads an attribute that begins with an underscore.
difference
    doc/moving.rst lists the behaviour and its reason. `swapped_differences.py` says which.

Any other failure is printed, and makes the exit status 1.
"""

import argparse
import contextlib
import functools
import importlib
import io
import multiprocessing
import re
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest
import sklearn
from sklearn.utils import all_estimators
from swapped_differences import DIFFERENCES


class Suite(NamedTuple):
    their_package: str
    our_package: str
    names: list[str]
    file: str


def suite(their_package, our_package, names, file):
    folder = Path(sklearn.__file__).parent
    # discriminant_analysis is a single module, whose tests lie at the top.
    tests = (
        folder / their_package / "tests" if (folder / their_package).is_dir() else folder / "tests"
    )
    return Suite(their_package, our_package, names.split(), str(tests / f"test_{file}.py"))


SUITES = [
    suite("cluster", "cluster", "KMeans", "k_means"),
    suite("cluster", "cluster", "AgglomerativeClustering", "hierarchical"),
    suite("cluster", "cluster", "HDBSCAN", "hdbscan"),
    suite("cluster", "cluster", "SpectralClustering", "spectral"),
    suite("mixture", "mixture", "GaussianMixture", "gaussian_mixture"),
    suite("decomposition", "decomposition", "PCA", "pca"),
    suite("decomposition", "decomposition", "KernelPCA", "kernel_pca"),
    suite("decomposition", "decomposition", "FastICA", "fastica"),
    suite("decomposition", "decomposition", "FactorAnalysis", "factor_analysis"),
    suite(
        "discriminant_analysis",
        "decomposition",
        "LinearDiscriminantAnalysis",
        "discriminant_analysis",
    ),
    suite("cross_decomposition", "decomposition", "PLSRegression", "pls"),
    suite("manifold", "manifold", "TSNE", "t_sne"),
    suite("feature_selection", "feature_selection", "SequentialFeatureSelector", "sequential"),
    suite(
        "feature_selection",
        "information",
        "mutual_info_classif mutual_info_regression",
        "mutual_info",
    ),
]
CAUSES = ["wording", "private name", "difference", "unknown argument", "unexplained"]


class Recorder:
    """A pytest plugin that keeps, for each test that reaches skunsup, its error or None."""

    def __init__(self, wanted):
        self.errors = {}
        self._wanted = wanted
        self._has_reached_us = False

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if self._wanted(item.name)]

    def pytest_collectreport(self, report):
        if report.failed:
            self.errors["collection"] = report.longreprtext

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        self._has_reached_us = False
        sys.setprofile(self._watch)
        try:
            return (yield)
        finally:
            sys.setprofile(None)

    def pytest_runtest_logreport(self, report):
        # An unknown argument fails before any of our code has run.
        is_counted = report.when == "call" and self._has_reached_us and not report.skipped
        if is_counted or report.failed:
            name = report.nodeid.partition("::")[2]
            self.errors[name] = report.longreprtext if report.failed else None

    def _watch(self, frame, event, argument):
        if frame.f_globals.get("__name__", "").startswith("skunsup."):
            self._has_reached_us = True
            sys.setprofile(None)


def swap(suite):
    """Change what the tests import. scikit-learn's own modules load first, and keep theirs."""
    all_estimators()
    theirs = importlib.import_module(f"sklearn.{suite.their_package}")
    ours = importlib.import_module(f"skunsup.{suite.our_package}")
    for name in suite.names:
        setattr(theirs, name, getattr(ours, name))


def overlook_wording():
    """An error or a warning must still come, and be of the right class."""

    def without_match(check):
        return functools.wraps(check)(lambda *args, match=None, **kwargs: check(*args, **kwargs))

    pytest.raises = without_match(pytest.raises)
    pytest.warns = without_match(pytest.warns)


def run(suite, wanted):
    recorder = Recorder(wanted)
    # This project's own settings, such as warnings as errors, are not those of their tests.
    options = ["-c", "/dev/null", "-p", "no:cacheprovider", "--tb=short"]
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        pytest.main([suite.file, *options], plugins=[recorder])
    return recorder.errors


def outcomes(suite, only):
    """For each test, None if it passes; or else its cause and its error."""
    swap(suite)
    errors = run(suite, lambda name: only in name)
    failed = {name for name, error in errors.items() if error}
    overlook_wording()
    deeper_errors = run(suite, failed.__contains__) if failed else {}
    causes = {
        name: (cause(suite, name, deeper_errors[name]), deeper_errors[name]) for name in failed
    }
    return dict.fromkeys(errors) | causes


def cause(suite, name, error):
    if error is None:
        return "wording"
    if re.search("unexpected keyword argument|Invalid parameter '", error):
        return "unknown argument"
    if re.search(r"AttributeError: .* has no attribute '_", error):
        return "private name"
    function = name.partition("[")[0]
    listed = DIFFERENCES.get(suite.names[0], {}).values()
    return "difference" if any(function in tests for tests in listed) else "unexplained"


def unlisted_differences():
    """The differences that excuse a test, though the manual does not name them."""
    manual = " ".join((Path(__file__).parents[1] / "doc/moving.rst").read_text().split())
    return [words for listed in DIFFERENCES.values() for words in listed if words not in manual]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", help="the namesakes to try; by default all")
    parser.add_argument("--only", default="", help="run only the tests whose name has this text")
    parser.add_argument("--verbose", action="store_true", help="print every failure")
    options = parser.parse_args()
    chosen = [s for s in SUITES if not options.names or set(options.names) & set(s.names)]
    if not chosen:
        parser.error(f"choose among {', '.join(s.names[0] for s in SUITES)}")

    print(f"scikit-learn {sklearn.__version__}", "passed", *CAUSES, sep=" | ")
    totals = Counter()
    for suite in chosen:
        # A swap lasts as long as its process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            found = process.submit(outcomes, suite, options.only).result()
        counts = Counter(outcome[0] if outcome else "passed" for outcome in found.values())
        print_counts(", ".join(suite.names), counts)
        for name, outcome in found.items():
            if outcome and (options.verbose or outcome[0] in CAUSES[-2:]):
                print(f"\n--- {name}: {outcome[0]}\n{outcome[1] or ''}")
        totals += counts
    print_counts("all", totals)
    unlisted = unlisted_differences()
    for words in unlisted:
        print(f"doc/moving.rst does not say: {words}")
    return int(bool(unlisted or totals["unknown argument"] or totals["unexplained"]))


def print_counts(label, counts):
    passed = (
        f"{counts['passed']} of {counts.total()} ({counts['passed'] / max(counts.total(), 1):.0%})"
    )
    print(label, passed, *(counts[name] for name in CAUSES), sep=" | ", flush=True)


if __name__ == "__main__":
    sys.exit(main())
