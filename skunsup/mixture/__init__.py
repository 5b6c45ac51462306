"""Mixture models, fitted by one accelerated EM loop."""

from skunsup._core.exports import publish
from skunsup.mixture._families import (
    Bernoulli,
    Categorical,
    Exponential,
    Family,
    Gaussian,
    Poisson,
)
from skunsup.mixture._gaussian_mixture import GaussianMixture
from skunsup.mixture._mixture_model import MixtureModel

__all__ = [
    "Bernoulli",
    "Categorical",
    "Exponential",
    "Family",
    "Gaussian",
    "GaussianMixture",
    "MixtureModel",
    "Poisson",
]

publish(__name__)
