"""A column's location and size, in ways that outliers and distant clusters do not spoil."""

from typing import NamedTuple

import numpy as np


class Scale(NamedTuple):
    """`spread` covers the bulk of the values; `grain` is their size where they lie densest.

    For normal values both are about the standard deviation.
    """

    centre: float
    spread: float
    grain: float


def scale_of(values: np.ndarray, weights: np.ndarray) -> Scale:
    some = np.arange(0, len(values), len(values) // 4096 + 1)
    if np.isnan(values[some]).any():
        known = np.flatnonzero(~np.isnan(values))
        some = known[:: len(known) // 4096 + 1]
    some = some[np.argsort(values[some])]
    ends = weights[some].cumsum()
    places = np.searchsorted(ends, (np.arange(1, 10) / 10 - 1e-9) * ends[-1])
    deciles = values[some[places]].astype(float)
    gaps, centre = np.diff(deciles), float(deciles[4])
    if gaps.any():
        spread = gaps.sum() / 2.56
        return Scale(centre, spread, min(4 * gaps[gaps > 0].min(), spread))
    deviation = np.sqrt(np.nansum(weights * (values.astype(float) - centre) ** 2) / weights.sum())
    deviation = deviation or 1.0
    return Scale(centre, deviation, deviation)
