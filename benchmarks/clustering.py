"""The speed of the clusterers, beside their peers."""

import numpy as np
from harness import blobs, load, main, peak_megabytes, race, row, timed
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from skunsup.cluster import (
    HDBSCAN,
    AgglomerativeClustering,
    KMeans,
    SingleLinkage,
    SpectralClustering,
)


def noise(n, width):
    return np.random.default_rng(0).normal(size=(n, width))


def faiss_centres(X, start):
    import faiss

    model = faiss.Kmeans(X.shape[1], len(start), niter=50, max_points_per_centroid=len(X))
    model.train(X.astype("float32", copy=False), init_centroids=start.astype("float32"))
    return model.centroids


def lloyd(options):
    """50 iterations from one start, k=64: ratio | ours | peer | peak memory | inertia"""
    tables = {"blobs": blobs(200_000, 32, 64), "noise": noise(200_000, 32)}
    tables["blobs float32"] = tables["blobs"].astype("float32")
    if options.data:
        tables["mnist float32"] = load("mnist", options)[0].astype("float32")
    for name, X in tables.items():
        shared = {"init": X[:64], "n_init": 1, "max_iter": 50, "tol": 0}
        race(
            name,
            lambda: KMeans(64, **shared).fit(X).cluster_centers_,
            {
                "scikit-learn": lambda: cluster.KMeans(64, **shared).fit(X).cluster_centers_,
                "Elkan": lambda: (
                    cluster.KMeans(64, algorithm="elkan", **shared).fit(X).cluster_centers_
                ),
                "faiss": lambda: faiss_centres(X, X[:64]),
            },
            lambda centres: f"{cdist(X[::10], centres, 'sqeuclidean').min(axis=1).mean():.6g}",
        )


def centroid_index(found, truth):
    distances = cdist(found, truth)
    return max(len(truth) - len(set(distances.argmin(axis=axis))) for axis in (0, 1))


def defaults(options):
    """Ten seeds, against n_init=10: ratio | ours | peer | memory | seeds that find all clusters"""
    for name in ["a3", "d31", "s4", "unbalance", "birch1"] if options.data else ["generated"]:
        X, y = load(f"sipu_{name}", options) or make_blobs(
            5000, centers=20, cluster_std=0.2, random_state=0
        )
        truth = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
        k = len(truth)
        race(
            name,
            lambda: [KMeans(k, random_state=s).fit(X) for s in range(10)],
            {
                "scikit-learn": lambda: [
                    cluster.KMeans(k, n_init=10, random_state=s).fit(X) for s in range(10)
                ]
            },
            lambda fits: sum(centroid_index(fit.cluster_centers_, truth) == 0 for fit in fits),
            seconds=0.3,
        )


def ward(options):
    """Ward on 20,000 x 8: ratio | ours | peer | peak memory | sum of the heights"""
    import fastcluster

    repeated = blobs(500, 8, 10)[np.random.default_rng(0).integers(500, size=20_000)]
    for name, X in [
        ("blobs", blobs(20_000, 8, 10)),
        ("noise", noise(20_000, 8)),
        ("500 distinct", repeated),
    ]:
        race(
            name,
            lambda: AgglomerativeClustering().fit(X).linkage_matrix_,
            {"fastcluster": lambda: fastcluster.linkage_vector(X, "ward")},
            lambda matrix: f"{matrix[:, 2].sum():.9g}",
        )


def connected(options):
    """Along a graph, 20 clusters: ratio | ours | peer | peak memory | sum of the heights"""
    points = blobs(20_000, 8, 1)
    # A smooth field and noise, so that no two distances are equal.
    pixels = gaussian_filter(noise(300, 300), 5) + 0.01 * noise(300, 300).T
    tables = {
        "ten neighbours": (points, kneighbors_graph(points, 10)),
        "image": (pixels.reshape(-1, 1), grid_to_graph(*pixels.shape)),
    }
    for name, (X, graph) in tables.items():
        for linkage in ["ward", "average", "single"]:
            shared = {"linkage": linkage, "connectivity": graph, "compute_distances": True}
            race(
                f"{linkage}, {name}",
                lambda: AgglomerativeClustering(20, **shared).fit(X),
                {"scikit-learn": lambda: cluster.AgglomerativeClustering(20, **shared).fit(X)},
                lambda model: f"{model.distances_.sum():.7g}",
            )


def single(options):
    """Single linkage on 100,000 x 3: ratio | ours | peer | peak memory | sum of the heights"""
    import genieclust

    for name, X in [("blobs", blobs(100_000, 3, 10)), ("noise", noise(100_000, 3))]:
        race(
            name,
            lambda: SingleLinkage().fit(X),
            {"genieclust": lambda: genieclust.Genie(gini_threshold=1.0).fit(X)},
            lambda model: f"{model.distances_.sum():.7g}",
        )
    X = blobs(1_000_000, 3, 10)
    seconds = timed(lambda: SingleLinkage().fit(X))[0]
    megabytes = peak_megabytes(lambda: SingleLinkage().fit(X))
    row("a million rows", f"{seconds:.2f} s", f"{megabytes:.0f} MB")


def genie(options):
    """Genie, ten clusters: ratio | ours | peer | peak memory | adjusted Rand index with ours"""
    import genieclust

    tables = {"blobs 100,000 x 3": blobs(100_000, 3, 10)}
    if options.data:
        tables["usps"] = load("usps", options)[0]
    for name, X in tables.items():
        model = AgglomerativeClustering(10, linkage="genie")
        ours = model.fit_predict(X)
        race(
            name,
            lambda: model.fit_predict(X),
            {"genieclust": lambda: genieclust.Genie(10).fit_predict(X)},
            lambda labels: f"{adjusted_rand_score(labels, ours):.3f}",
        )


def density(options):
    """HDBSCAN: ratio | ours | peer | peak memory | clusters, noise, and index with our labels"""
    import fast_hdbscan

    moons = make_moons(100_000, noise=0.08, random_state=0)[0]
    cases = [
        ("blobs 100,000 x 3", blobs(100_000, 3, 10), 5, 5),
        ("blobs 100,000 x 3", blobs(100_000, 3, 10), 100, 15),
        ("blobs 100,000 x 3", blobs(100_000, 3, 10), 100, 100),
        ("blobs 100,000 x 5", blobs(100_000, 5, 10), 100, 15),
        ("moons 100,000 x 2", moons, 100, 15),
    ]
    if options.data:
        cases.append(("birch1", load("sipu_birch1", options)[0], 100, 15))
        cases.append(("usps", load("usps", options)[0], 15, 5))
    for name, X, size, n_samples in cases:
        label = f"{name}, min_cluster_size={size}, min_samples={n_samples}"
        if options.only not in label:
            continue
        model = HDBSCAN(size, n_samples)
        ours = model.fit_predict(X)
        # fast_hdbscan does not count a row among its own neighbours.
        peer = fast_hdbscan.HDBSCAN(min_cluster_size=size, min_samples=n_samples - 1)
        peers = {"fast_hdbscan": lambda: peer.fit_predict(X)}
        # It compiles on its first call.
        peer.fit(X[:1000])
        if len(X) < 20_000:
            brute = cluster.HDBSCAN(size, n_samples, algorithm="brute", n_jobs=-1)
            peers["scikit-learn"] = lambda: brute.fit_predict(X)
        race(
            label,
            lambda: model.fit_predict(X),
            peers,
            lambda labels: (
                f"{labels.max() + 1}, {np.mean(labels < 0):.1%}, "
                f"{adjusted_rand_score(labels, ours):.3f}"
            ),
            seconds=2,
        )


def spectral(options):
    """Ten neighbours, equal weights: ratio | ours | peer | peak memory | adjusted Rand index"""
    cases = {
        "moons 50,000 x 2": make_moons(50_000, noise=0.1, random_state=0),
        "blobs 30,000 x 3": make_blobs(30_000, 3, centers=10, cluster_std=1.5, random_state=0),
        "blobs 20,000 x 16": make_blobs(20_000, 16, centers=8, cluster_std=5, random_state=0),
    }
    if options.data:
        cases |= {name: load(name, options) for name in ["sipu_a3", "sipu_s4", "usps"]}
    for name, (X, y) in cases.items():
        if options.only not in name:
            continue
        shared = {"affinity": "nearest_neighbors", "random_state": 0}
        shared["n_clusters"] = len(np.unique(y))
        # ARPACK's factorization takes minutes on a large graph of many dimensions.
        solvers = ["amg", "lobpcg"] + ["arpack"] * (X.shape[1] <= 3 or len(X) < 10_000)
        peers = {
            solver: cluster.SpectralClustering(eigen_solver=solver, n_jobs=-1, **shared)
            for solver in solvers
        }
        race(
            name,
            lambda: SpectralClustering(**shared).fit_predict(X),
            {solver: lambda peer=peer: peer.fit_predict(X) for solver, peer in peers.items()},
            lambda labels: f"{adjusted_rand_score(y, labels):.3f}",
        )


if __name__ == "__main__":
    main(__doc__, lloyd, defaults, ward, connected, single, genie, density, spectral)
