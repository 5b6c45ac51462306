"""The tests of scikit-learn that fail on a deliberate difference.

For each namesake: the words in which doc/moving.rst states a difference, and the tests it explains.
"""

FLOAT64 = "Fitted arrays are float64"
PROGRESS_BAR = "``verbose`` shows a progress bar"
PRIVATE = "Names that begin with an underscore differ"
SERVED = "refuses or warns of only for its solver's sake is served"
NEVER_CHANGED = "X is never changed, whatever ``copy`` says"

DIFFERENCES = {
    "KMeans": {
        "which may take an iteration more": ["test_kmeans_relocated_clusters"],
        # It watches a private function.
        PRIVATE: ["test_kmeans_blas_limited_in_openmp_loop"],
        PROGRESS_BAR: ["test_kmeans_verbose"],
        SERVED: ["test_warning_elkan_1_cluster"],
    },
    "AgglomerativeClustering": {
        "The whole tree is always built, with its distances": [
            "test_agglomerative_clustering_distances",
            "test_compute_full_tree",
        ],
        "Labels follow the order of the rows": [
            "test_agglomerative_clustering_with_distance_threshold"
        ],
        "``n_clusters=None`` means 2": ["test_dist_threshold_invalid_parameters"],
    },
    "HDBSCAN": {
        SERVED: [
            "test_hdbscan_algorithms",
            "test_hdbscan_sparse",
            "test_hdbscan_tree_invalid_metric",
            "test_hdbscan_cosine_metric_invalid_algorithm",
        ],
        "A dense matrix of distances must be finite": ["test_hdbscan_usable_inputs"],
        "A sparse graph of distances may fall apart": [
            "test_hdbscan_sparse_distances_too_few_nonzero",
            "test_hdbscan_sparse_distances_disconnected_graph",
        ],
        NEVER_CHANGED: ["test_hdbscan_default_copy_warning", "test_hdbscan_precomputed_copy"],
    },
    "SpectralClustering": {
        "A graph in pieces gives no warning": [
            "test_affinities",
            "test_precomputed_nearest_neighbors_filtering",
        ],
        PROGRESS_BAR: ["test_verbose"],
    },
    "GaussianMixture": {
        "``converged_`` needs the gains to have died down": ["test_monotonic_likelihood"],
        "Even at 0 a component cannot collapse": ["test_regularisation"],
        # It counts the calls of a private function.
        PRIVATE: ["test_gaussian_mixture_all_init_does_not_estimate_gaussian_parameters"],
    },
    "PCA": {
        SERVED: [
            "test_sparse_pca_solver_error",
            "test_pca_validation",
            "test_n_components_mle_error",
        ],
        "``fit_transform`` equals ``transform``": [
            "test_pca_explained_variance_empirical",
            "test_pca_singular_values",
        ],
        "keeps the rank with every solver": ["test_n_components_none"],
        "``score`` does not depend on ``whiten``": ["test_pca_score"],
        FLOAT64: ["test_pca_dtype_preservation"],
    },
    "KernelPCA": {
        "keeps at least one column": ["test_remove_zero_eig"],
        "A precomputed kernel must be symmetric": ["test_kernel_pca_precomputed_non_symmetric"],
        "Negative eigenvalues are left out": ["test_precomputed_kernel_not_psd"],
    },
    "FastICA": {
        "It keeps no more sources than the rank": ["test_fastica_eigh_low_rank_warning"],
    },
    "LinearDiscriminantAnalysis": {
        SERVED: ["test_lda_predict", "test_lda_transform"],
        "along which the classes do not differ is zero": ["test_lda_orthogonality"],
        "Shrinkage is towards each column's own variance": ["test_lda_shrinkage"],
        "is one share for the pooled covariance": ["test_lda_ledoitwolf"],
        FLOAT64: ["test_lda_dtype_match"],
        "So one row for each class is enough": [
            "test_raises_value_error_on_same_number_of_classes_and_samples"
        ],
    },
    "PLSRegression": {
        "Components are exact eigenvectors": [
            "test_sanity_check_pls_regression",
            "test_sanity_check_pls_regression_constant_column_y",
        ],
        NEVER_CHANGED: ["test_copy"],
    },
    "TSNE": {
        "The early phase is at most a third": ["test_optimization_minimizes_kl_divergence"],
        "``n_iter_`` is their number": ["test_max_iter_used"],
        PROGRESS_BAR: [
            "test_verbose",
            "test_n_iter_without_progress",
            "test_accessible_kl_divergence",
        ],
        "Outputs have the dtype of the input": ["test_64bit"],
        "The rows are put in an order of their own": ["test_tsne_with_different_distance_metrics"],
        "maps equal rows as one": ["test_tsne_pca_init_constant_data"],
        "need no ``metric_params``": ["test_tsne_with_mahalanobis_distance"],
        "A perplexity that is too large is lowered": ["test_tsne_perplexity_validation"],
    },
    "SequentialFeatureSelector": {
        "All columns may be asked for": ["test_bad_n_features_to_select"],
        "with routing off too": ["test_fit_rejects_params_with_no_routing_enabled"],
    },
    "mutual_info_classif": {
        "continuous columns of a sparse matrix are accepted": ["test_mutual_info_options"],
    },
}
