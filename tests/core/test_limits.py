"""Work that no memory can hold is refused before any of it is done."""

import numpy as np
import pytest
from scipy import sparse

from skunsup._core.execution import stopping
from skunsup.decomposition import PCA
from skunsup.information import ChowLiuTree


def test_too_many_columns_for_a_tree_are_refused_before_any_is_coded():
    def fail():
        pytest.fail("A piece of work has begun.")

    with stopping.under(stopping.with_check(fail)), pytest.raises(MemoryError, match="Select"):
        ChowLiuTree().fit(np.zeros((2, 1_000_000), bool))


def test_a_full_svd_of_a_vast_sparse_matrix_names_the_way_out():
    with pytest.raises(MemoryError, match="another svd_solver"):
        PCA(svd_solver="full").fit(sparse.identity(1_000_000, format="csr"))
