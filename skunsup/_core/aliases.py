"""Names for the types that users pass.

scikit-learn, SciPy's sparse matrices and the data frame libraries ship no complete types, so
these names tell the reader more than they tell the type checker.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

Estimator: TypeAlias = BaseEstimator
Sparse: TypeAlias = sparse.sparray
# A pandas or polars data frame. Neither library is a dependency, so neither can be named.
Frame: TypeAlias = Any
# A NumPy array or a sparse matrix, with two dimensions.
Matrix: TypeAlias = Any
# A Matrix or a Frame; as an argument of a public function, also nested lists.
Table: TypeAlias = Any
# A metric's name, a function of (estimator, X, y), or None for the estimator's own score.
Scoring: TypeAlias = str | Callable[..., float] | None
# The name of a distance, or a function of two rows.
MetricName: TypeAlias = str | Callable[..., float]
# A number of folds, a splitter, or pairs of training and test rows.
CV: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
# The value of a parameter of someone else's estimator, whose type only that estimator knows.
Setting: TypeAlias = Any
# Keyword arguments of `fit` or of a scorer.
Params: TypeAlias = dict[str, object]
