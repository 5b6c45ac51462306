"""Clustering by centres, hierarchies, density and graphs. Every clusterer can label new rows."""

from skunsup._core.exports import publish
from skunsup.cluster._agglomerative import AgglomerativeClustering
from skunsup.cluster._count.search import ClusterCountSearch
from skunsup.cluster._hdbscan import HDBSCAN
from skunsup.cluster._kleinberg import check_kleinberg
from skunsup.cluster._kmeans import KMeans
from skunsup.cluster._single_linkage import SingleLinkage
from skunsup.cluster._spectral import SpectralClustering

__all__ = [
    "HDBSCAN",
    "AgglomerativeClustering",
    "ClusterCountSearch",
    "KMeans",
    "SingleLinkage",
    "SpectralClustering",
    "check_kleinberg",
]

publish(__name__)
