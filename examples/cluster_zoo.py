"""
The clustering zoo
==================

skunsup's four clusterers, and then scikit-learn's spectral, density and mean-shift methods.
"""

from matplotlib import pyplot
from sklearn import datasets
from sklearn.cluster import DBSCAN, MeanShift, SpectralClustering
from sklearn.preprocessing import scale

from skunsup.cluster import AgglomerativeClustering, KMeans, SingleLinkage
from skunsup.mixture import GaussianMixture

tables = [
    (datasets.make_circles(400, factor=0.5, noise=0.04, random_state=0)[0], 2),
    (datasets.make_moons(400, noise=0.05, random_state=0)[0], 2),
    (datasets.make_blobs(400, random_state=170)[0] @ [[0.6, -0.6], [-0.4, 0.8]], 3),
]
axes = pyplot.subplots(3, 7, figsize=(12, 5.5), layout="constrained")[1]
for row, (X, k) in zip(axes, tables, strict=True):
    X = scale(X)
    clusterers = {
        "k-means": KMeans(k, random_state=0),
        "Ward": AgglomerativeClustering(k),
        "single linkage": SingleLinkage(k),
        "mixture": GaussianMixture(k, random_state=0),
        "spectral": SpectralClustering(k, gamma=30, random_state=0),
        "DBSCAN": DBSCAN(0.25),
        "mean shift": MeanShift(bin_seeding=True),
    }
    for ax, (name, clusterer) in zip(row, clusterers.items(), strict=True):
        ax.scatter(*X.T, c=clusterer.fit_predict(X) % 10, s=5, cmap="tab10", vmin=0, vmax=9)
        ax.set(xticks=[], yticks=[], title=name)
