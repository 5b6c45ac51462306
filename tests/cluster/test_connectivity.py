import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from skunsup.cluster import AgglomerativeClustering

LINKAGES = ["ward", "complete", "average", "single"]


def rows(n=150, seed=0):
    return np.random.default_rng(seed).normal(size=(n, 3))


def assert_same_hierarchy(X, **settings):
    ours = AgglomerativeClustering(**settings).fit(X)
    theirs = cluster.AgglomerativeClustering(**settings, compute_distances=True).fit(X)
    assert_allclose(ours.distances_, theirs.distances_, rtol=1e-9)
    assert_array_equal(ours.children_, np.sort(theirs.children_, axis=1))
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert ours.n_connected_components_ == theirs.n_connected_components_
    return ours


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("seed", range(3))
def test_the_hierarchy_is_scikit_learns(linkage, seed):
    X = rows(seed=seed)
    assert_same_hierarchy(X, n_clusters=7, linkage=linkage, connectivity=kneighbors_graph(X, 5))


@pytest.mark.parametrize("linkage", LINKAGES[:3])
def test_a_threshold_counts_the_merges_below_it_though_they_are_out_of_order(linkage):
    settings = {"n_clusters": None, "distance_threshold": 1.5, "linkage": linkage}
    model = assert_same_hierarchy(rows(), connectivity=grid_to_graph(10, 15), **settings)
    assert linkage != "ward" or np.diff(model.distances_).min() < 0


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "precomputed"])
def test_other_metrics(metric):
    X = cdist(rows(), rows()) if metric == "precomputed" else rows()
    graph = grid_to_graph(10, 15)
    assert_same_hierarchy(X, n_clusters=4, linkage="average", metric=metric, connectivity=graph)


@pytest.mark.parametrize("linkage", LINKAGES)
def test_pieces_are_joined_at_their_nearest_rows(linkage):
    X = rows(80)
    with pytest.warns(UserWarning, match="connected components"):
        model = assert_same_hierarchy(
            X, n_clusters=3, linkage=linkage, connectivity=kneighbors_graph(X, 1)
        )
    assert model.n_connected_components_ > 10


@pytest.mark.parametrize("linkage", [*LINKAGES, "genie"])
def test_a_complete_graph_changes_nothing(linkage):
    X = rows(60)
    free = AgglomerativeClustering(4, linkage=linkage).fit(X)
    bound = AgglomerativeClustering(4, linkage=linkage, connectivity=np.ones((60, 60))).fit(X)
    assert_allclose(bound.linkage_matrix_, free.linkage_matrix_)


@pytest.mark.parametrize("linkage", [*LINKAGES, "genie"])
def test_every_cluster_is_connected_even_among_equal_rows(linkage):
    X = np.random.default_rng(0).integers(2, size=(144, 1))
    graph = sparse.csr_array(grid_to_graph(12, 12))
    model = AgglomerativeClustering(linkage=linkage, connectivity=graph).fit(X)
    for k in [2, 9, 100]:
        labels = model.cut(k)
        assert labels.max() == k - 1
        for own in labels == np.arange(k)[:, None]:
            assert sparse.csgraph.connected_components(graph[own][:, own])[0] == 1


def test_any_form_of_the_graph_and_any_origin():
    X = rows()
    graph = kneighbors_graph(X, 5, mode="distance")
    expected = AgglomerativeClustering(5, connectivity=graph).fit_predict(X)
    forms = [graph.T, graph.tolil(), graph.toarray() > 0, pd.DataFrame(graph.toarray())]
    for form in [*forms, lambda table: kneighbors_graph(table - table[0], 5)]:
        found = AgglomerativeClustering(5, connectivity=form).fit_predict(X + 1.7e9)
        assert_array_equal(found, expected)


def test_a_mixed_table_is_cut_into_runs_along_a_chain():
    frame = pd.DataFrame({"shop": list("aaabbbaaa"), "sales": [1.0, 1, 1, 5, 5, 5, 1, 1, 1]})
    model = AgglomerativeClustering(
        3, linkage="average", metric="gower", connectivity=lambda X: np.eye(len(X), k=1)
    )
    assert model.fit_predict(frame).tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_a_graph_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"connectivity must have the shape \(150, 150\)"):
        AgglomerativeClustering(connectivity=np.eye(149)).fit(rows())


def test_too_many_pieces_are_refused_at_once():
    model = AgglomerativeClustering(connectivity=sparse.csr_array((10**6, 10**6)))
    with pytest.raises(MemoryError, match="1,000,000 connected components"):
        model.fit(np.arange(1e6)[:, None])


def test_one_row():
    assert AgglomerativeClustering(1, connectivity=[[0]]).fit_predict([[1.0]]).tolist() == [0]


def test_ward_counts_the_equal_rows_that_have_merged():
    X = rows(40).repeat(np.arange(40) % 4 + 1, axis=0)
    chain = np.eye(len(X), k=1)
    ours = AgglomerativeClustering(connectivity=chain).fit(X)
    theirs = cluster.AgglomerativeClustering(connectivity=chain, compute_distances=True).fit(X)
    assert_allclose(ours.distances_, theirs.distances_, atol=1e-12)
