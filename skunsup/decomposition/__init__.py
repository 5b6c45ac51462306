"""Linear and kernel transformations of the columns."""

from skunsup._core.exports import publish
from skunsup.decomposition._factor_analysis import FactorAnalysis
from skunsup.decomposition._fast_ica import FastICA
from skunsup.decomposition._ica import ICA
from skunsup.decomposition._kernel_pca import KernelPCA
from skunsup.decomposition._lda import LinearDiscriminantAnalysis
from skunsup.decomposition._pca import PCA
from skunsup.decomposition._pls import PLS
from skunsup.decomposition._pls_regression import PLSRegression
from skunsup.decomposition._random_projection import RandomProjection

__all__ = [
    "ICA",
    "PCA",
    "PLS",
    "FactorAnalysis",
    "FastICA",
    "KernelPCA",
    "LinearDiscriminantAnalysis",
    "PLSRegression",
    "RandomProjection",
]

publish(__name__)
