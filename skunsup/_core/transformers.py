"""What the numeric transformers share."""

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skunsup._core.aliases import Table
from skunsup._core.input.magnitudes import refuse_extreme
from skunsup._core.input.validation import check_array


class NumericTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Gives ``n_components_`` columns, named after the class, in the dtype of its input."""

    n_components_: int
    _takes_sparse = False

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _codes(self, X: Table, name: str = "X") -> np.ndarray:
        """The input of `inverse_transform`."""
        check_is_fitted(self)
        codes = check_array(X, dtype=[np.float64, np.float32], ensure_min_features=0)
        if codes.shape[1] != self.n_components_:
            raise ValueError(f"{name} has {codes.shape[1]} columns; expected {self.n_components_}.")
        largest = max(codes.max(initial=0), -codes.min(initial=0))
        refuse_extreme(float(largest), name, allows_tiny=True)
        return codes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
