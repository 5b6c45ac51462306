"""The outputs of a batch of linear models on a fold's test rows."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup.feature_selection._task.blocks import Blocks


class LowRank(NamedTuple):
    """Outputs of models that each differ from `base` along a few directions.

    For target t, model m gives ``base[t] + coefs[own, t] @ directions[own]``, where `own` is the
    slice from ``bounds[m]`` to ``bounds[m + 1]``. The last axis is that of the test rows.
    """

    base: np.ndarray
    coefs: np.ndarray
    directions: np.ndarray
    bounds: np.ndarray


# Low-rank updates, or an array of shape (n_models, n_targets, n_test).
Outputs: TypeAlias = LowRank | np.ndarray
# From the blocks to add or remove, to the outputs and which of them cannot be trusted.
Updater: TypeAlias = Callable[[Blocks], tuple[Outputs, np.ndarray]]


def on_rows(outputs: Outputs, rows: slice) -> Outputs:
    if isinstance(outputs, LowRank):
        return outputs._replace(base=outputs.base[:, rows], directions=outputs.directions[:, rows])
    return outputs[:, :, rows]


def as_array(outputs: Outputs, offsets: np.ndarray | float = 0.0) -> np.ndarray:
    """The outputs plus `offsets`, which broadcast to (n_models, n_targets)."""
    if not isinstance(outputs, LowRank):
        return outputs + np.asarray(offsets)[..., None]
    offsets = np.zeros((len(outputs.bounds) - 1, len(outputs.base))) + offsets
    return _expanded(*map(np.ascontiguousarray, outputs), offsets)


@inner_kernel
def fill_output(
    base: np.ndarray,
    coefs: np.ndarray,
    directions: np.ndarray,
    first: int,
    stop: int,
    target: int,
    offset: float,
    out: np.ndarray,
) -> None:
    """One target's output of the model that owns the directions from `first` to `stop`."""
    coef = coefs[first, target]
    for row in range(len(out)):
        out[row] = base[target, row] + coef * directions[first, row] + offset
    for direction in range(first + 1, stop):
        coef = coefs[direction, target]
        for row in range(len(out)):
            out[row] += coef * directions[direction, row]


@summing_kernel
def _expanded(
    base: np.ndarray,
    coefs: np.ndarray,
    directions: np.ndarray,
    bounds: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    n_targets, n_test = base.shape
    out = np.empty((len(bounds) - 1, n_targets, n_test))
    for model in range(len(out)):
        for target in range(n_targets):
            first, stop = bounds[model], bounds[model + 1]
            offset = offsets[model, target]
            fill_output(base, coefs, directions, first, stop, target, offset, out[model, target])
    return out
