"""Pairwise information and the spanning tree, against scikit-learn and scipy."""

import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import mutual_info_score

from skunsup._numerics.dependency_tree import maximum_spanning_tree, pairwise_information


@pytest.mark.parametrize("n_rows", [1, 40, 64, 65, 3000])
def test_pairwise_information_and_its_tree(n_rows):
    n_values = np.array([2, 1, 5, 3, 9, 2])
    codes = np.random.default_rng(n_rows).integers([2, 1, 3, 3, 9, 2], size=(n_rows, 6))
    codes[:, 5] = codes[:, 4] > 5
    expected = np.zeros((6, 6))
    for i, j in itertools.permutations(range(6), 2):
        expected[i, j] = mutual_info_score(codes[:, i], codes[:, j])
    information = pairwise_information(codes, n_values)
    np.testing.assert_allclose(information, expected, atol=1e-13)
    assert not information[1].any()

    order, parents = maximum_spanning_tree(information)
    lightest = minimum_spanning_tree(10 - information - 10 * np.eye(6)).sum()
    assert information[order[1:], parents[order[1:]]].sum() == pytest.approx(50 - lightest)
