"""What planning does for a user's estimator. Only a job that has one imports scikit-learn."""

from typing import Any

from leanfit.errors import unknown
from leanfit.models.family import Family
from leanfit.names import expand_names
from leanfit.spec.job import NONE, JobSpec
from leanfit.spec.packages import is_dotted
from leanfit.table import Table


def own_family(spec: JobSpec, given: Family | None) -> Family | None:
    """The estimator that the spec names or that is `given`, with a setting for each parameter that the job sets."""
    if not (given.foreign if given else is_dotted(spec.model or "")):
        return given
    from leanfit.models.estimator import Estimator, named

    varied: dict[str, Any] = {key: spec.search[key] for key in ("ranges", "grid") if spec.search.get(key)}
    if isinstance(given, Estimator):
        return given.configured(spec.params, varied)
    return named(str(spec.model), spec.params, varied)


def with_named_columns(table: Table, spec: JobSpec, given: Family | None, targets: list[str]) -> JobSpec:
    """Drops the columns that a pipeline's ColumnTransformer would throw away, so that none is chosen for nothing."""
    if not (family := own_family(spec.model_copy(update={"search": {}}), given)) or not family.wants_raw:
        return spec
    names, only_these = family.named_columns()
    for name in names:
        if name not in table.by_name:
            raise unknown("column", name, table.by_name, "params")
    if not (names and only_these) or spec.per_target:
        return spec
    roles = [key for key in ("event", "groups", "time", "weights") if getattr(spec, key) not in (None, NONE)]
    settled = {*names, *targets, *(table.column(getattr(spec, key), key).name for key in roles)}
    for key, entries in (("drop", spec.drop), ("keep", spec.keep), *(("together", each) for each in spec.together)):
        settled.update(expand_names(entries, table.by_name, key))
    return spec.model_copy(update={"drop": (*spec.drop, *(name for name in table.by_name if name not in settled))})
