"""
Ward's dendrogram, and a mixture
================================

Two views of the groups among the iris flowers.
"""

from sklearn.datasets import load_iris

from skunsup.cluster import AgglomerativeClustering
from skunsup.mixture import GaussianMixture
from skunsup.plot import DendrogramDisplay, MixtureDisplay

X = load_iris(as_frame=True).data
DendrogramDisplay.from_estimator(AgglomerativeClustering(3).fit(X))
MixtureDisplay.from_estimator(GaussianMixture(3, random_state=0).fit(X), X, features=(0, 2))
