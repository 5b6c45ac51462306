"""The searches for the nearest row, against all of scipy's distances."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from skunsup._core.execution.chunks import slices
from skunsup._numerics import nearest


@pytest.mark.parametrize("width", [2, 30])
def test_the_nearest_row_is_found(width, monkeypatch):
    monkeypatch.setattr(nearest, "_CELLS_FOR_NEAREST", 1000)
    queries, references = np.split(np.random.default_rng(0).normal(size=(300, width)) + 1e8, [200])
    found = nearest.nearest_rows(queries, references)
    assert_array_equal(found, cdist(queries, references).argmin(axis=1))
    cityblock = partial(cdist, metric="cityblock")
    found = nearest.nearest_rows_by(cityblock, queries, references)
    assert_array_equal(found, cityblock(queries, references).argmin(axis=1))


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_the_rough_search_is_right_up_to_rounding_in_any_unit(unit):
    queries, references = np.split(np.random.default_rng(0).normal(size=(300, 8)) * unit, [200])
    found = nearest.roughly_nearest_rows(queries, references, slices(200, 64))
    distances = cdist(queries, references)
    assert_allclose(distances[np.arange(200), found], distances.min(axis=1), rtol=1e-4)
