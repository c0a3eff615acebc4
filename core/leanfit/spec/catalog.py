"""The model families and strategies by name. Each module is imported when it is first used."""

FAMILIES = {
    "ridge": "leanfit.models.linear.ridge",
    "logistic": "leanfit.models.linear.logistic",
    "kernel-ridge": "leanfit.models.kernel.kernel_ridge",
    "network": "leanfit.models.network.family",
    "svm": "leanfit.models.svm.family",
    "knn": "leanfit.models.neighbours.knn",
    "model-tree": "leanfit.models.trees.model_tree",
    "forest": "leanfit.models.trees.forest:FOREST",
    "extra-trees": "leanfit.models.trees.forest:EXTRA_TREES",
    "boosting": "leanfit.models.trees.boosting",
    "blend": "leanfit.models.blend",
    "constant": "leanfit.models.constant",
}

STRATEGIES = {
    "auto": "leanfit.search.auto",
    "steady-state": "leanfit.search.steady_state",
    "parsimony": "leanfit.search.parsimony",
    "rfe-pca": "leanfit.search.rfe_pca",
}
