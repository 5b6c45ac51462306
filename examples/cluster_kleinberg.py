"""
Kleinberg's three properties
============================

Each stop rule of single linkage gives up one. The plots are its counterexample to consistency:
no distance grows within a cluster or shrinks between two, and yet the clusters change.
"""

from matplotlib import pyplot
from scipy.spatial.distance import cdist

from skunsup.cluster import SingleLinkage, check_kleinberg

for rule in [{"n_clusters": 3}, {"distance_threshold": 1.0}, {"distance_fraction": 0.5}]:
    report = check_kleinberg(SingleLinkage(**rule), random_state=0)
    print(rule, "fails", [name for name in report if report[name]])

found, axes = report.consistency, pyplot.subplots(1, 2, layout="constrained", figsize=(8, 3.5))[1]
versions = (found.X, found.labels), (found.changed_X, found.changed_labels)
for ax, (X, labels) in zip(axes, versions, strict=True):
    pyplot.colorbar(ax.imshow(cdist(X, X)), label="Distance")
    ax.set_title(f"{labels.max() + 1} clusters")
