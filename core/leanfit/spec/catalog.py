"""The model families and strategies by name. Each module is imported when it is first used."""

FAMILIES = {
    "ridge": "leanfit.models.ridge",
    "logistic": "leanfit.models.logistic",
    "kernel-ridge": "leanfit.models.kernel_ridge",
    "network": "leanfit.models.network",
    "svm": "leanfit.models.svm",
    "knn": "leanfit.models.knn",
    "model-tree": "leanfit.models.model_tree",
    "forest": "leanfit.models.forest",
    "extra-trees": "leanfit.models.extra_trees",
    "boosting": "leanfit.models.boosting",
    "blend": "leanfit.models.blend",
    "constant": "leanfit.models.constant",
}

STRATEGIES = {
    "auto": "leanfit.search.auto",
    "steady-state": "leanfit.search.steady_state",
    "parsimony": "leanfit.search.parsimony",
    "rfe-pca": "leanfit.search.rfe_pca",
}
