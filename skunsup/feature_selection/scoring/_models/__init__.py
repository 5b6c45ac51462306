"""The model families, one in each module."""

from skunsup.feature_selection.scoring._family import Family
from skunsup.feature_selection.scoring._models.discrete_bayes import DiscreteBayes
from skunsup.feature_selection.scoring._models.elastic_net import SparseLinear
from skunsup.feature_selection.scoring._models.glm import GeneralizedLinear
from skunsup.feature_selection.scoring._models.lda import LinearDiscriminant
from skunsup.feature_selection.scoring._models.least_squares import LeastSquares
from skunsup.feature_selection.scoring._models.linear_svc import SquaredHinge
from skunsup.feature_selection.scoring._models.logistic import Logistic
from skunsup.feature_selection.scoring._models.naive_bayes import NaiveBayes
from skunsup.feature_selection.scoring._models.neighbors import Neighbors
from skunsup.feature_selection.scoring._models.own_lda import OwnDiscriminant
from skunsup.feature_selection.scoring._models.pls import PartialLeastSquares
from skunsup.feature_selection.scoring._models.ridge_cv import TunedRidge
from skunsup.feature_selection.scoring._models.svm import SupportVectors
from skunsup.feature_selection.scoring._models.trees import Trees

FAMILIES: list[type[Family]] = [
    LeastSquares,
    NaiveBayes,
    LinearDiscriminant,
    OwnDiscriminant,
    Neighbors,
    Logistic,
    SquaredHinge,
    GeneralizedLinear,
    TunedRidge,
    SupportVectors,
    DiscreteBayes,
    SparseLinear,
    PartialLeastSquares,
]
# These equal a refit only in distribution, so they serve only when engine="fast" asks for them.
RANDOM_FAMILIES: list[type[Family]] = [Trees]
