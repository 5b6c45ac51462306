"""What a block of rows adds to the gradients of a batch of logistic regressions."""

import numpy as np

from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup.feature_selection.scoring._linalg.vectors import add_scaled, dot
from skunsup.feature_selection.scoring._newton.losses import Loss, to_residuals

# If the subsets use less than this share of a block's columns, loops over their own columns beat
# a product with all of them.
_MAX_SHARE_FOR_LOOPS = 0.25


@summing_kernel
def add_gradients(
    block: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    kind: int,
    power: float,
    offset: float,
    members: np.ndarray,
    coefs: np.ndarray,
    out: np.ndarray,
) -> None:
    """`coefs` and `out` are by subset, logit and column. `members` masks each subset's columns.

    The loss comes field by field, since numba is slow to find the type of a named tuple.
    """
    loss = Loss(targets, weights, is_penalized, kind, power, offset)
    if np.count_nonzero(members) < _MAX_SHARE_FOR_LOOPS * members.size:
        _add_by_loops(block, loss, members, coefs, out)
    else:
        _add_by_products(block, loss, coefs, out)


@inner_kernel
def _add_by_loops(
    block: np.ndarray, loss: Loss, members: np.ndarray, coefs: np.ndarray, out: np.ndarray
) -> None:
    logits = np.empty(loss.targets.shape)
    state = np.empty(loss.targets.shape)
    for subset in range(len(coefs)):
        logits[:] = 0.0
        for column in range(len(block)):
            if not members[subset, column]:
                continue
            for logit in range(len(logits)):
                add_scaled(logits[logit], coefs[subset, logit, column], block[column])
        to_residuals(loss, logits, state)
        for column in range(len(block)):
            if not members[subset, column]:
                continue
            for logit in range(len(logits)):
                out[subset, logit, column] += dot(logits[logit], block[column])


@inner_kernel
def _add_by_products(block: np.ndarray, loss: Loss, coefs: np.ndarray, out: np.ndarray) -> None:
    n_subsets, n_logits, n_columns = coefs.shape
    logits = np.dot(coefs.reshape(n_subsets * n_logits, n_columns), block)
    state = np.empty(loss.targets.shape)
    for first in range(0, len(logits), n_logits):
        to_residuals(loss, logits[first : first + n_logits], state)
    add_scaled(out.reshape(out.size), 1.0, np.dot(logits, block.T).reshape(out.size))
