"""Hyperparameter search, driven by the optimizers."""

from skunsup._core.exports import publish
from skunsup.model_selection._search import OptimizerSearchCV

__all__ = ["OptimizerSearchCV"]

publish(__name__)
