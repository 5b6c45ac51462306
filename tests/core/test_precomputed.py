"""Each estimator refuses the precomputed matrices that it cannot use, and no others."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from skunsup.cluster import SingleLinkage
from skunsup.decomposition import KernelPCA
from skunsup.manifold import TSNE

# More rows than are checked for symmetry in one block.
POINTS = np.random.default_rng(0).normal(size=(300, 2))
DISTANCES = cdist(POINTS, POINTS)
FITS = {
    "hierarchy": SingleLinkage(metric="precomputed").fit,
    "tsne": TSNE(metric="precomputed", max_iter=1).fit,
    "kernel": KernelPCA(2, kernel="precomputed").fit,
    "sparse kernel": lambda X: KernelPCA(2, kernel="precomputed").fit(sparse.csr_array(X)),
}


def changed(cells, value):
    matrix = DISTANCES.copy()
    matrix[cells] = value
    return matrix


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize(
    ("matrix", "fault", "refused_by"),
    [
        (DISTANCES[:, 1:], "square", set(FITS)),
        (changed((298, 299), 20), "symmetric", {"hierarchy", "kernel", "sparse kernel"}),
        (changed(([0, 1], [1, 0]), -1), "Negative", {"hierarchy", "tsne"}),
        (changed((5, 5), 1e-3), "diagonal", {"hierarchy", "tsne"}),
        (DISTANCES + np.tri(300) * 1e-6, "rounding", set()),
    ],
)
def test_what_is_refused(name, matrix, fault, refused_by):
    if name in refused_by:
        with pytest.raises(ValueError, match=fault):
            FITS[name](matrix)
    else:
        FITS[name](matrix)
