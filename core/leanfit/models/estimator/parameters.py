"""Which parameters an estimator may have: none that leads to a file, the network, other code or more threads.

scikit-learn has a few such, which are refused by name. The boosting libraries have dozens, under many aliases, and pass
unknown ones on to compiled code. So of theirs only those that are known to shape the fit are allowed.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sklearn.base import clone

from leanfit.models.estimator.classes import is_estimator, refusal
from leanfit.spec.packages import package_of

THREADS = {"n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count"}
_ONLY: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(THREADS, (None, 1)),
    "memory": (None,),
    "input": ("content",),
    "pre_dispatch": ("2*n_jobs",),
    "allow_writing_files": (None, False),
    "device": (None, "cpu"),
    "task_type": (None, "CPU"),
}
"""The values that these may have, in any package."""
_SHARED = """n_estimators learning_rate eta max_depth max_leaves max_bin objective random_state seed subsample
    reg_lambda min_child_samples min_data_in_leaf num_leaves scale_pos_weight monotone_constraints verbose"""
_SHAPING = {
    "lightgbm": """boosting_type boosting subsample_for_bin class_weight min_split_gain min_child_weight subsample_freq
        colsample_bytree colsample_bynode reg_alpha importance_type verbosity metric num_iterations feature_fraction
        feature_fraction_bynode bagging_fraction bagging_freq pos_bagging_fraction neg_bagging_fraction lambda_l1
        lambda_l2 linear_lambda linear_tree min_gain_to_split min_sum_hessian_in_leaf max_delta_step extra_trees
        path_smooth min_data_in_bin drop_rate max_drop skip_drop uniform_drop xgboost_dart_mode top_rate other_rate
        data_sample_strategy min_data_per_group max_cat_threshold cat_l2 cat_smooth max_cat_to_onehot alpha fair_c
        poisson_max_delta_step tweedie_variance_power is_unbalance sigmoid boost_from_average reg_sqrt use_missing
        zero_as_missing monotone_constraints_method monotone_penalty interaction_constraints deterministic
        force_col_wise force_row_wise feature_pre_filter bagging_seed feature_fraction_seed extra_seed drop_seed""",
    "xgboost": """booster tree_method grow_policy gamma min_split_loss min_child_weight max_delta_step sampling_method
        colsample_bytree colsample_bylevel colsample_bynode reg_alpha alpha lambda base_score missing num_parallel_tree
        interaction_constraints importance_type validate_parameters enable_categorical feature_weights verbosity
        max_cat_to_onehot max_cat_threshold eval_metric tweedie_variance_power quantile_alpha huber_slope num_class
        rate_drop skip_drop one_drop sample_type normalize_type""",
    "catboost": """iterations depth l2_leaf_reg model_size_reg rsm colsample_bylevel loss_function eval_metric
        border_count feature_border_type leaf_estimation_iterations leaf_estimation_method random_seed random_strength
        leaf_estimation_backtracking nan_mode one_hot_max_size has_time bagging_temperature bootstrap_type mvs_reg
        boosting_type grow_policy score_function boost_from_average class_weights auto_class_weights langevin
        diffusion_temperature posterior_sampling model_shrink_rate model_shrink_mode sampling_frequency silent
        logging_level num_trees num_boost_round""",
}
SHAPING = {package: {*_SHARED.split(), *names.split()} for package, names in _SHAPING.items()}
_GRIDS = ("param_grid", "param_distributions")
MOST_SWAPS = 200


def within(value: Any) -> Iterator[Any]:
    """Every estimator in the value, or in the parameters of one, outermost first."""
    if is_estimator(type(value)):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from within(item)


def check_parameters(estimator: Any) -> None:
    """Raises an InputError unless this estimator's own parameters are harmless."""
    owner, shaping = type(estimator).__name__, SHAPING.get(package_of(type(estimator).__module__))
    for name, value in estimator.get_params(deep=False).items():
        if name in _ONLY:
            if value not in _ONLY[name]:
                cause = "leanfit runs each fit on one thread" if name in THREADS else "it could reach outside the fit"
                raise refusal(f'{owner} may not be given "{name}" {value!r:.60}, as {cause}. Leave it out.', "params")
        elif shaping and value is not None and not (name in shaping and _is_plain(value)):
            cause = "only parameters that are known to shape the fit, and to reach no file, network or code, are taken"
            raise refusal(f'{owner} may not be given "{name:.60}" {value!r:.60}: {cause}.', "params")


def check_grid(search: Any) -> None:
    """A search such as GridSearchCV gives its estimator further parameters as it runs."""
    for grids in filter(None, map(search.get_params(deep=False).get, _GRIDS)):
        for grid in grids if isinstance(grids, list | tuple) else [grids]:
            if any(name.rpartition("__")[2] in _GRIDS for name in grid):
                raise refusal("A grid may not hold another grid.", "params")
            for tried in variants(search.estimator, grid):
                for each in within(tried):
                    check_parameters(each)
                    check_grid(each)


def variants(estimator: Any, grid: Mapping[str, Sequence[Any]]) -> Iterator[Any]:
    """Copies with each of the grid's values in turn.

    What a name reaches depends on the estimators that the grid swaps in, so each is tried under every choice of those.
    """
    swaps = {name: values for name, values in grid.items() if list(within(values))}
    if math.prod(map(len, swaps.values())) > MOST_SWAPS:
        raise refusal(f"A grid may have at most {MOST_SWAPS} combinations of estimators.", "params")
    others = [{name: value} for name, values in grid.items() if name not in swaps for value in values]
    for parts, other in itertools.product(itertools.product(*swaps.values()), [{}, *others]):
        tried = clone(estimator)
        tried.set_params(**clone(dict(zip(swaps, parts, strict=True)) | other, safe=False))
        yield tried


def _is_plain(value: Any) -> bool:
    """LightGBM joins its parameters with spaces, so a value with one in it would be a further parameter."""
    if isinstance(value, dict):
        return _is_plain([*value, *value.values()])
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return not re.search(r"\s", value) if isinstance(value, str) else not callable(value)


def confine(estimator: Any) -> None:
    """By default the boosting libraries take every core and print as they go, and CatBoost writes a folder."""
    for each in within(estimator):
        package, given = package_of(type(each).__module__), each.get_params(deep=False)
        if package == "catboost":
            talks = given.keys() & {"verbose", "silent", "logging_level"}
            each.set_params(thread_count=1, allow_writing_files=False, **({} if talks else {"verbose": False}))
        elif package in SHAPING:
            each.set_params(n_jobs=1)
        if package == "lightgbm":
            # Left to itself, it times two ways of summing and takes the faster, which rounds differently.
            layout = {} if given.get("force_row_wise") else {"force_col_wise": True}
            each.set_params(**layout, **({} if given.keys() & {"verbose", "verbosity"} else {"verbose": -1}))
