"""t-SNE and the auto-encoders, beside their peers."""

import os

import numpy as np
from harness import load, main, race, row, timed
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.neural_network import MLPRegressor

from skunsup.decomposition import PCA
from skunsup.manifold import TSNE
from skunsup.neural_network import Autoencoder, DenoisingAutoencoder

CORES = os.cpu_count()


def images(options):
    X, y = load("mnist", options) or load("digits", options)
    return X.astype("float32"), y


def map_quality(X):
    """The divergence from openTSNE's affinities, and the share of ten neighbours that is kept."""
    from openTSNE.affinity import PerplexityBasedNN

    P = PerplexityBasedNN(X, 30, method="exact", n_jobs=CORES).P.tocoo()
    some = np.arange(0, len(X), len(X) // 10_000 + 1)

    def neighbours(points):
        return NearestNeighbors(n_neighbors=11).fit(points).kneighbors(points[some])[1][:, 1:]

    before = neighbours(X)

    def quality(Y):
        Y = np.array(Y, dtype=float)
        blocks = np.array_split(Y, len(Y) // 100)
        total = sum((1 / (1 + cdist(block, Y, "sqeuclidean"))).sum() for block in blocks) - len(Y)
        divergence = P.data @ np.log(
            P.data * (1 + ((Y[P.row] - Y[P.col]) ** 2).sum(axis=1)) * total
        )
        kept = (neighbours(Y)[:, None] == before[..., None]).sum() / before.size
        return f"{divergence:.3f} and {kept:.3f}"

    return quality


def tsne(options):
    """50 principal components: ratio | ours | peer | peak memory | divergence, neighbours kept"""
    import openTSNE

    X, y = images(options)
    X, n = PCA(50).fit_transform(X), min(10_000, len(X) // 2)
    fits = {}

    def fit(name, model):
        fits[name] = model.fit(X[:n])
        return getattr(fits[name], "embedding_", fits[name])

    peers = {
        "openTSNE": lambda: fit("openTSNE", openTSNE.TSNE(n_jobs=CORES, random_state=0)),
        "scikit-learn": lambda: fit("scikit-learn", manifold.TSNE(n_jobs=CORES, random_state=0)),
    }
    race(f"{n:,} rows", lambda: fit("skunsup", TSNE(random_state=0)), peers, map_quality(X[:n]))
    for name in ["skunsup", "openTSNE"]:
        seconds, placed = timed(lambda: np.array(fits[name].transform(X[-n:])))
        classifier = KNeighborsClassifier(10).fit(
            np.array(getattr(fits[name], "embedding_", fits[name])), y[:n]
        )
        row(
            f"placing {n:,} new rows, {name}",
            f"{seconds:.2f} s",
            f"accuracy {classifier.score(placed, y[-n:]):.4f}",
        )


def exact_tsne(options):
    """All pairs of 1,000 digits: ratio | ours | peer | peak memory | divergence"""
    X = load("digits", options)[0][:1000]
    shared = {"method": "exact", "max_iter": 1000, "random_state": 0}
    race(
        "1,000 rows",
        lambda: TSNE(**shared).fit(X),
        {"scikit-learn": lambda: manifold.TSNE(n_jobs=CORES, **shared).fit(X)},
        lambda model: f"{model.kl_divergence_:.3f}",
    )


def large_tsne(options):
    """The same on all the rows"""
    import openTSNE

    X = PCA(50).fit_transform(images(options)[0])
    peers = {"openTSNE": lambda: openTSNE.TSNE(n_jobs=CORES, random_state=0).fit(X)}
    race(f"{len(X):,} rows", lambda: TSNE(random_state=0).fit_transform(X), peers, map_quality(X))


def torch_predictor(Z, n_epochs):
    import torch
    from torch import nn

    width, data = Z.shape[1], torch.from_numpy(Z)
    layers = nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, 16), nn.Linear(16, 256), nn.ReLU()
    model = nn.Sequential(*layers, nn.Linear(256, width))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for _ in range(n_epochs):
        for rows in torch.randperm(len(data)).split(200):
            optimizer.zero_grad()
            batch = data[rows]
            nn.functional.mse_loss(model(batch), batch).backward()
            optimizer.step()
    return lambda X: model(torch.from_numpy(X)).detach().numpy()


def epochs(options):
    """Three epochs, layers 256, 16, 256, float32: ratio | ours | peer | memory | held-out error"""
    X = images(options)[0]
    X = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).mean())
    train, test = np.split(X, [len(X) * 6 // 7])
    shared = {"max_iter": 3, "batch_size": 200, "random_state": 0}

    def ours():
        model = Autoencoder(16, hidden_layer_sizes=(256,), **shared).fit(train)
        return lambda X: model.inverse_transform(model.transform(X))

    peers = {
        "MLPRegressor": lambda: (
            MLPRegressor(hidden_layer_sizes=(256, 16, 256), **shared).fit(train, train).predict
        ),
        "PyTorch": lambda: torch_predictor(train, 3),
    }
    race("pixels", ours, peers, lambda rebuild: f"{np.mean((rebuild(test) - test) ** 2):.3f}")


def errors(options):
    """At most 20 epochs: held-out error as a share of the best PCA's | time"""
    X = images(options)[0]
    train, test = np.split(X, [len(X) * 6 // 7])
    pca, shared = PCA().fit(train), {"max_iter": 20, "random_state": 0}

    def pca_error(given, k):
        axes = pca.components_[:k]
        return np.mean(((given - pca.mean_) @ axes.T @ axes + pca.mean_ - test) ** 2)

    seconds, model = timed(lambda: Autoencoder(16, **shared).fit(train))
    row("16 components", f"{-model.score(test) / pca_error(test, 16):.2f}", f"{seconds:.0f} s")
    denoiser = DenoisingAutoencoder(64, hidden_layer_sizes=(256,), noise_level=1.0, **shared)
    seconds, model = timed(lambda: denoiser.fit(train))
    noisy = test + np.random.default_rng(0).normal(size=test.shape) * model.scale_
    best = min(pca_error(noisy, k) for k in range(5, 300, 5))
    row(
        "denoising", f"{np.mean((model.denoise(noisy) - test) ** 2) / best:.2f}", f"{seconds:.0f} s"
    )


if __name__ == "__main__":
    main(__doc__, tsne, exact_tsne, large_tsne, epochs, errors)
