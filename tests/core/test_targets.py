"""The rules for whether y holds classes, at their documented limits."""

import numpy as np
import pandas as pd
import pytest

from skunsup._core.input import targets


@pytest.mark.parametrize(
    ("n_values", "for_a_filter", "for_a_subsample"),
    [(20, True, True), (21, False, True), (25, False, True), (26, False, False)],
)
@pytest.mark.parametrize("dtype", [int, float])
def test_each_guess_has_its_own_limit(n_values, dtype, for_a_filter, for_a_subsample):
    y = (np.arange(100) % n_values).astype(dtype)
    assert targets.has_classes(np.unique(y), len(y)) == for_a_filter
    assert targets.can_stratify(y) == for_a_subsample


def test_no_rule_takes_fractions_for_classes():
    y = np.tile([0.5, 1.0], 50)
    assert not targets.has_classes(np.unique(y), len(y))
    assert not targets.can_stratify(y)
    for trust_dtype in (False, True):
        with pytest.raises(ValueError, match="continuous"):
            targets.require_classes(y, trust_dtype=trust_dtype)


def test_only_one_column_that_a_classifier_takes_is_stratified():
    y = np.arange(40) % 2
    assert targets.can_stratify(y.astype(str).astype(object))
    assert not targets.can_stratify(y.astype(object))
    assert not targets.can_stratify(np.column_stack([y, y]))


def test_a_trusted_dtype_brings_no_warning():
    targets.require_classes(np.arange(100), trust_dtype=True)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_label_is_refused(gap):
    labels = np.array(["a", "b", gap], dtype=object)
    with pytest.raises(ValueError, match="y contains NaN"):
        targets.read_target(labels, 3)
    with pytest.raises(ValueError, match="y contains NaN"):
        targets.refuse_missing_labels(labels)
    with pytest.raises(ValueError, match="groups has missing"):
        targets.read_groups(labels)
