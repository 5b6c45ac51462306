"""The decompositions, beside their peers."""

import numpy as np
from harness import load, main, peak_megabytes, race, row, timed
from scipy import sparse
from sklearn import decomposition, discriminant_analysis, random_projection
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_classification
from sklearn.metrics import r2_score

from skunsup.decomposition import (
    ICA,
    PCA,
    PLS,
    FactorAnalysis,
    KernelPCA,
    LinearDiscriminantAnalysis,
    RandomProjection,
)

RNG = np.random.default_rng(0)


def gradient_norm(sources):
    y = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    products = np.tanh(y).T @ y / len(y)
    signed = np.sign((1 - np.tanh(y) ** 2).mean(axis=0) - products.diagonal())[:, None] * products
    return np.abs(signed - signed.T).max()


def ica(options):
    """To a gradient of about 1e-5: ratio | ours | peer | peak memory | gradient"""
    from picard import picard

    sources = np.hstack([RNG.laplace(size=(50_000, 8)), RNG.uniform(size=(50_000, 8))])
    tables = {"easy": sources @ RNG.normal(size=(16, 16))}
    if options.data:
        with np.load(options.data / "eeg_eeglab.npz") as arrays:
            tables["eeg"] = arrays["X"].astype(float)
    for name, X in tables.items():
        # FastICA's tolerance is on the square of a step.
        tols = [1e-4, 1e-8] if name == "easy" else [1e-8]
        peers = {
            f"FastICA at tol={tol}": lambda tol=tol: decomposition.FastICA(
                tol=tol, max_iter=2000, random_state=0
            ).fit_transform(X)
            for tol in tols
        }
        peers["picard"] = lambda: picard(X.T, tol=5e-6, random_state=0)[2].T
        race(
            name,
            lambda: ICA(random_state=0).fit_transform(X),
            peers,
            lambda y: f"{gradient_norm(y):.0e}",
        )


def factors(options):
    """Ten factors: ratio | ours | peer | peak memory | mean log-likelihood"""
    X = (load("usps", options) or load("digits", options))[0]
    peer = decomposition.FactorAnalysis(10, svd_method="lapack")
    race(
        "usps" if options.data else "digits",
        lambda: FactorAnalysis(10).fit(X),
        {"lapack": lambda: peer.fit(X)},
        lambda m: f"{m.score(X):.4f}",
    )


def kernel(options):
    """Ten components, RBF, 10,000 rows: ratio | ours | peer | memory | worst eigenvalue's error"""
    tables = {"generated": make_classification(10_000, 20, n_informative=10, random_state=0)[0]}
    if options.data:
        tables["mnist"] = load("mnist", options)[0][:10_000]
    for name, X in tables.items():
        shared = {"kernel": "rbf", "gamma": 1 / X.var(axis=0).sum() / 2, "random_state": 0}
        exact = KernelPCA(10, eigen_solver="dense", **shared).fit(X).eigenvalues_
        peers = {
            solver: lambda solver=solver: decomposition.KernelPCA(
                10, eigen_solver=solver, **shared
            ).fit(X)
            for solver in ["arpack", "randomized"]
        }
        race(
            name,
            lambda: KernelPCA(10, **shared).fit(X),
            peers,
            lambda m: f"{np.abs(m.eigenvalues_ / exact - 1).max():.2%}",
        )
    X = make_classification(200_000, 20, n_informative=10, random_state=0)[0]
    model = KernelPCA(10, kernel="rbf", gamma=0.01, random_state=0)
    row(
        "200,000 rows",
        f"{timed(lambda: model.fit(X))[0]:.1f} s",
        f"{peak_megabytes(lambda: model.fit(X)):.0f} MB",
    )


def shapes():
    def dense(n, width):
        return make_classification(n, width, n_informative=20, n_classes=5, random_state=0)

    words = sparse.random(20_000, 5_000, 0.005, "csr", random_state=RNG).multiply(
        np.arange(1, 5_001) ** -0.5
    )
    tall, labels = dense(200_000, 100)
    return {
        "tall": (tall, labels),
        "tall float32": (tall.astype("float32"), labels),
        "wide": dense(500, 20_000),
        "sparse": (words.tocsr(), RNG.integers(5, size=20_000)),
    }


def linear(options):
    """fit_transform: ratio | ours | peer | peak memory | variance kept, accuracy or norm ratio"""
    for name, (X, y) in shapes().items():
        race(
            f"PCA {name}",
            lambda: PCA(10, random_state=0).fit_transform(X),
            {"scikit-learn": lambda: decomposition.PCA(10, random_state=0).fit_transform(X)},
            lambda codes: f"{codes.var(axis=0, dtype=float).sum():.5g}",
        )
        # scikit-learn's LDA takes only dense data, and its other solvers cannot hold wide data.
        rows = X[:, :500] if name == "sparse" else X
        full = rows.toarray() if name == "sparse" else rows
        peers = {
            solver: lambda solver=solver: discriminant_analysis.LinearDiscriminantAnalysis(
                solver
            ).fit(full, y)
            for solver in (["svd"] if name == "wide" else ["svd", "lsqr"])
        }
        race(
            f"LDA fit {name}",
            lambda: LinearDiscriminantAnalysis().fit(rows, y),
            peers,
            lambda m: f"{m.score(full, y):.4f}",
        )
        k, norm = min(X.shape[1] // 2, 500), sparse.linalg.norm(sparse.csr_array(X))
        for kind, peer in [
            ("gaussian", random_projection.GaussianRandomProjection(k, random_state=0)),
            ("sparse", random_projection.SparseRandomProjection(k, random_state=0)),
        ]:
            race(
                f"RandomProjection {kind} {name}",
                lambda: RandomProjection(k, kind=kind, random_state=0).fit_transform(X),
                {"scikit-learn": lambda: peer.fit_transform(X)},
                lambda codes: f"{sparse.linalg.norm(sparse.csr_array(codes)) / norm:.2f}",
                seconds=0.5,
            )


def pls(options):
    """10,000 x 500, 50 targets, 20 components: ratio | ours | peer | peak memory | R²"""
    from ikpls.numpy import PLS as KernelPLS

    X = RNG.normal(size=(10_000, 30)) @ RNG.normal(size=(30, 500)) + RNG.normal(size=(10_000, 500))
    y = X[:, :40] @ RNG.normal(size=(40, 50)) + 10 * RNG.normal(size=(10_000, 50))

    def ikpls(algorithm):
        model = KernelPLS(algorithm)
        model.fit(X, y, 20)
        return lambda: model.predict(X, 20)

    def predictor(model):
        return lambda: model.predict(X)

    peers = {
        "scikit-learn": lambda: predictor(PLSRegression(20).fit(X, y)),
        "ikpls 1": lambda: ikpls(1),
        "ikpls 2": lambda: ikpls(2),
    }
    race(
        "many targets",
        lambda: predictor(PLS(20).fit(X, y)),
        peers,
        lambda predict: f"{r2_score(y, predict()):.4f}",
    )


if __name__ == "__main__":
    main(__doc__, ica, factors, kernel, linear, pls)
