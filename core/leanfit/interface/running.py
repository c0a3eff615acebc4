"""leanfit from Python: run a job, and use, save and load what it found."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leanfit.arrays import Floats
from leanfit.errors import InputError
from leanfit.interface.keywords import job_inputs
from leanfit.joint_result import AnyResult, JointResult
from leanfit.outputs import REPORT_FILE, job_files, open_files, read_files
from leanfit.outputs.folder import write_files
from leanfit.prediction.horizon import at_horizon
from leanfit.prediction.joint import AnyPredictions, AnyPredictor, JointPredictions, at_level, predictor_of
from leanfit.prediction.sheet import as_arrays
from leanfit.report import joint, summary, verdicts
from leanfit.result import Result
from leanfit.study.finished import AnyFinished, FinishedTargets
from leanfit.tasks.prediction import Sheet

if TYPE_CHECKING:
    import pandas as pd

    from leanfit.interface.remote import Client
    from leanfit.prediction.by_target import JointFormula, JointValidation
    from leanfit.prediction.formula import Formula
    from leanfit.prediction.scoring import Validation
    from leanfit.study.joint.plan import AnyPlan
    from leanfit.study.progress import Progress
    from leanfit.study.scheduler import AnswerLog


class PredictionWarning(UserWarning):
    """New rows have missing cells, or values unlike those that the model was fitted to."""


class LeanModel:
    """A finished job. Every key of its Result is an attribute, such as `features` and `estimate`.

    `data` is a path, a DataFrame or an array. It needs only the chosen columns, which are found by name.
    """

    job_id: str | None = None
    """Its id on the service that ran it, if one did."""

    def __init__(self, result: AnyResult, predictor: AnyPredictor, origin: AnyFinished | dict[str, bytes]) -> None:
        self.result = result
        self.predictor = predictor
        self._origin = origin

    def __getattr__(self, name: str) -> Any:
        if name not in (*Result.model_fields, *JointResult.model_fields):
            raise AttributeError(f"'LeanModel' object has no attribute {name!r}")
        if not hasattr(self.result, name):
            raise AttributeError(f"Each target has its own {name!r}: use {self._of_one}.{name}.")
        return getattr(self.result, name)

    @property
    def targets(self) -> dict[str, "LeanModel"]:
        """Each target's own model, by the target's name."""
        if isinstance(self.result, Result):
            return {self.result.target: self}
        jobs = self._origin.jobs if isinstance(self._origin, FinishedTargets) else {}
        return {
            target: LeanModel(result, self.predictor.targets[target], jobs.get(target) or {})
            for target, result in self.result.targets.items()
        }

    @property
    def _of_one(self) -> str:
        return f"targets[{list(self.predictor.targets)[-1]!r}]"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *type(self.result).model_fields]

    def __repr__(self) -> str:
        if isinstance(self.result, JointResult):
            return "\n".join(joint.brief(self.result))
        brief = verdicts.brief(self.result, self.predictor.targets[self.result.target].metadata.interval)
        return "\n".join([*brief, summary.model_sentence(self.result)])

    def _repr_html_(self) -> str | None:
        """The report, in a notebook."""
        from leanfit.report.page import framed, report_of

        if not isinstance(self._origin, dict):
            return framed(report_of(self._origin, self.predictor))
        return framed(self._origin[REPORT_FILE].decode(errors="replace")) if REPORT_FILE in self._origin else None

    def predict(self, data: Any) -> Any:
        """(rows,): values in the target's units, labels as they were spelt, or risks. With several, a DataFrame."""
        predictions = self._predictions(data)
        if isinstance(predictions, JointPredictions):
            return _frame({target: each.predicted for target, each in predictions.targets.items()}, data)
        return as_arrays({"predicted": predictions.predicted})["predicted"]

    def predict_proba(self, data: Any) -> Floats:
        """(rows, classes), in the order of `classes`."""
        predictions = self._predictions(data)
        if isinstance(predictions, JointPredictions):
            raise InputError(f"Each target has its own classes: use {self._of_one}.predict_proba, or predict_frame.")
        return predictions.whole.probabilities

    def predict_frame(
        self, data: Any, carry: str | Sequence[str] = (), horizon: float | None = None, level: float | None = None
    ) -> "pd.DataFrame":
        """What `leanfit predict` writes, with the index of `data` if that is a DataFrame. `level` is by default 0.9."""
        columns = self._predictions(data, [carry] if isinstance(carry, str) else carry, horizon, level).columns()
        return _frame(columns, data)

    def score(self, data: Any, horizon: float | None = None) -> "Validation | JointValidation":
        """The metrics on a separate table that has the target."""
        from leanfit.prediction.by_target import scores_of

        return scores_of(at_horizon(self.predictor, horizon), data)

    def formula(self) -> "Formula | JointFormula":
        """A linear model or model tree as an equation, and as formulas for a spreadsheet."""
        from leanfit.prediction.by_target import formulas_of

        return formulas_of(self.predictor)

    def optimize(self, **goals: Any) -> "pd.DataFrame":
        """A few distinct settings that serve the goals, best first. `attrs["notes"]` says what to know of them.

        The keywords are maximize, minimize, aim, require, fix, range, step, mixture, count, chance and seed.
        """
        from leanfit.interface.deciding import best_settings

        return best_settings(self.predictor, self.result, goals)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the files that `leanfit run` writes."""
        files = self._origin if isinstance(self._origin, dict) else job_files(self._origin, predictor=self.predictor)
        if not files:
            raise InputError("This is one target of a saved job. Save the whole job.")
        write_files(Path(folder).expanduser(), files, overwrite)

    def _predictions(
        self, data: Any, carry: Sequence[str] = (), horizon: float | None = None, level: float | None = None
    ) -> AnyPredictions:
        predictions = at_level(at_horizon(self.predictor, horizon), level).predict(data, carry=carry)
        for note in predictions.notes:
            warnings.warn(note, PredictionWarning, stacklevel=3)
        return predictions


def _frame(columns: Sheet, data: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(as_arrays(columns), index=data.index if isinstance(data, pd.DataFrame) else None)


def run(
    data: Any, target: Any = None, *, workers: int | None = None, server: "str | Client | None" = None, **spec: Any
) -> LeanModel:
    """Choose the columns of `data` that predict `target`, fit the model, and estimate its error on new rows.

    `data` is a path, a DataFrame, an array or a sparse matrix. The other keywords are the keys of a JobSpec.
    `target` may be a list of names, or a DataFrame of outcomes.
    `target`, `groups`, `time` and `weights` name a column or give a value for each row, and `model` may be a
    scikit-learn estimator. `workers` is the number of threads, by default one a core; it never changes the result.
    With `server`, an address or a Client, the job runs on that service, and may have a `name` there.
    """
    if server:
        from leanfit.interface.remote import run_on

        return run_on(server, data, workers, {"target": target, **spec})
    return run_plan(plan_for(data, {"target": target, **spec}), workers)


def load(folder: str | PathLike[str]) -> LeanModel:
    """The job that `save` or `leanfit run` wrote to this folder."""
    path = Path(folder).expanduser()
    files = read_files(path)
    return LeanModel(*open_files(files, path), files)


def plan_for(data: Any, keys: Mapping[str, Any]) -> "AnyPlan":
    """The plan of the job that `run` is asked for. A key that is None has its default."""
    from leanfit.study.joint.plan import plan_targets  # a loaded model needs neither the searches nor Numba

    return plan_targets(*job_inputs(data, keys))


def run_plan(plan: "AnyPlan", workers: int | None) -> LeanModel:
    finished = study(plan, workers)
    return LeanModel(finished.result, predictor_of(finished), finished)


def study(
    plan: "AnyPlan",
    workers: int | None,
    log: "AnswerLog | None" = None,
    watch: "Callable[[Progress], None] | None" = None,
) -> AnyFinished:
    """`run_job` on this machine's threads."""
    from leanfit.evaluation.pool import ThreadPool
    from leanfit.interface.precompiling import compiling_ahead
    from leanfit.study.joint.running import run_job

    if workers is not None and workers < 1:
        raise InputError(f'"workers" cannot be {workers}: give 1 or more, or None for one a core.', "workers")
    with compiling_ahead(plan, workers), ThreadPool(workers) as pool:
        return run_job(plan, pool.evaluator, log, watch)
