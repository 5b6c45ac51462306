"""skunsup's LinearDiscriminantAnalysis.

It differs from scikit-learn's where classes are separated along a direction without scatter. Such
subsets are declined. Dummies that are merely collinear are not among them.
"""

from typing import ClassVar

from skunsup.decomposition import LinearDiscriminantAnalysis
from skunsup.feature_selection.scoring._linalg.singular import ExactPseudoInverse
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.lda import LinearDiscriminant


class OwnDiscriminant(LinearDiscriminant):
    serves: ClassVar = {
        LinearDiscriminantAnalysis: {
            "priors": parameters.is_distribution,
            "solver": parameters.among("lsqr", "eigen"),
            "store_covariance": parameters.is_flag,
        }
    }
    _pseudo_inverse: ClassVar = ExactPseudoInverse

    @staticmethod
    def _is_unbiased() -> bool:
        return False
