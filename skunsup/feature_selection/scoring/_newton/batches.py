"""Fits of many subsets in one call, each started from what is known of its optimum.

They take a `Design` and a `Loss` field by field, since numba is slow to find the type of a named
tuple.
"""

import numpy as np

from skunsup._core.execution.jit import summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection.scoring._newton.descent import (
    border,
    fill_hessian_rows,
    fill_logits,
    invert_hessian,
    minimize,
    pin,
)
from skunsup.feature_selection.scoring._newton.design import Design, copy_column, empty_design
from skunsup.feature_selection.scoring._newton.losses import Loss, curvatures_of, to_residuals


@summing_kernel
def fit_subsets(
    all_train: np.ndarray,
    all_test: np.ndarray,
    all_penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    kind: int,
    power: float,
    offset: float,
    masks: np.ndarray,
    max_size: int,
    only_labels: bool,
    out: np.ndarray,
) -> np.ndarray:
    """Fit each subset from zero and leave its test logits in `out`; tell which fits to decline.

    The masks do not cover the intercept. Subsets past `max_size` are declined at once.
    """
    loss = Loss(targets, weights, is_penalized, kind, power, offset)
    everything = Design(all_train, all_test, all_penalties)
    none_pinned = np.empty(0, np.int64)
    declined = np.ones(len(masks), np.bool_)
    for subset in range(len(masks)):
        if must_stop(targets.size):
            break
        size = 0
        for is_member in masks[subset]:
            size += is_member
        if size > max_size:
            continue
        design = empty_design(everything, 1 + size)
        place = 0
        for column in range(len(all_train)):
            if column == 0 or masks[subset, column - 1]:
                copy_column(everything, column, design, place)
                place += 1
        coefs = np.zeros((1 + size) * len(targets))
        no_inverse = np.zeros((len(coefs), len(coefs)))
        is_found = minimize(design, loss, coefs, no_inverse, none_pinned, only_labels, out[subset])
        declined[subset] = not is_found
    return declined


@summing_kernel
def fit_base(
    train: np.ndarray,
    test: np.ndarray,
    penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    kind: int,
    power: float,
    offset: float,
    coefs: np.ndarray,
    inverse: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Turn zeros into the optimum's `coefs` and its exact `inverse` Hessian.

    Returns the rows' curvatures there, and whether there is an optimum.
    """
    design = Design(train, test, penalties)
    loss = Loss(targets, weights, is_penalized, kind, power, offset)
    test_logits = np.empty((len(targets), test.shape[1]))
    # A literal False would compile the callee a second time.
    only_labels = np.bool_(False)
    none_pinned = np.empty(0, np.int64)
    is_found = minimize(design, loss, coefs, inverse, none_pinned, only_labels, test_logits)
    logits = np.empty(targets.shape)
    state = np.empty(targets.shape)
    fill_logits(train, coefs, logits)
    to_residuals(loss, logits, state)
    curvatures = curvatures_of(loss, state)
    return curvatures, is_found and invert_hessian(design, curvatures, inverse)


@summing_kernel
def fit_additions(
    base_train: np.ndarray,
    base_test: np.ndarray,
    base_penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    kind: int,
    power: float,
    offset: float,
    base_coefs: np.ndarray,
    base_inverse: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
    all_train: np.ndarray,
    all_test: np.ndarray,
    all_penalties: np.ndarray,
    curvatures: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    max_width: int,
) -> np.ndarray:
    """Fit the base with each block of `columns`, from its optimum; tell which fits to decline.

    Blocks that are wider than `max_width` are declined at once.
    """
    loss = Loss(targets, weights, is_penalized, kind, power, offset)
    everything = Design(all_train, all_test, all_penalties)
    base = Design(base_train, base_test, base_penalties)
    n_base = len(base_train)
    n_known = len(base_coefs)
    most = n_base
    for block in range(len(out)):
        most = max(most, n_base + min(bounds[block + 1] - bounds[block], max_width))
    room = empty_design(base, most)
    for column in range(n_base):
        copy_column(base, column, room, column)

    declined = np.ones(len(out), np.bool_)
    for block in range(len(out)):
        if must_stop(base_inverse.size):
            break
        n_columns = n_base + bounds[block + 1] - bounds[block]
        if n_columns > most:
            continue
        design = Design(room.train[:n_columns], room.test[:n_columns], room.penalties[:n_columns])
        size = n_columns * len(targets)
        coefs = np.zeros(size)
        inverse = np.zeros((size, size))
        for i in range(n_known):
            coefs[i] = base_coefs[i]
            for j in range(n_known):
                inverse[i, j] = base_inverse[i, j]
        hessian = np.zeros((size, size))
        for column in range(n_base, n_columns):
            if must_stop(curvatures.size * column):
                return declined
            copy_column(everything, columns[bounds[block] + column - n_base], design, column)
            fill_hessian_rows(design, curvatures, column, hessian)
        border(inverse, hessian, n_known)
        none_pinned = columns[:0]
        is_found = minimize(design, loss, coefs, inverse, none_pinned, only_labels, out[block])
        declined[block] = not is_found
    return declined


@summing_kernel
def fit_removals(
    train: np.ndarray,
    test: np.ndarray,
    penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    kind: int,
    power: float,
    offset: float,
    base_coefs: np.ndarray,
    base_inverse: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Fit the base with each block of its `columns` held at zero; tell which fits to decline."""
    design = Design(train, test, penalties)
    loss = Loss(targets, weights, is_penalized, kind, power, offset)
    declined = np.empty(len(out), np.bool_)
    for block in range(len(out)):
        if must_stop(base_inverse.size):
            break
        pinned = columns[bounds[block] : bounds[block + 1]]
        coefs = base_coefs.copy()
        inverse = base_inverse.copy()
        pin(inverse, coefs, pinned, len(targets))
        is_found = minimize(design, loss, coefs, inverse, pinned, only_labels, out[block])
        declined[block] = not is_found
    return declined
