"""
Factor analysis
===============

Three factors explain the correlations among thirteen measurements of wines, in any units.
"""

from sklearn.datasets import load_wine

from skunsup.decomposition import FactorAnalysis
from skunsup.plot import LoadingsDisplay

model = FactorAnalysis(3, rotation="oblimin").fit(load_wine(as_frame=True).data)
print("Correlations of the factors:", model.factor_correlations_.round(2), sep="\n")
LoadingsDisplay.from_estimator(model)
