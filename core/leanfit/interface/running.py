"""leanfit from Python: run a job, and use, save and load what it found."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from leanfit.arrays import Floats
from leanfit.errors import InputError
from leanfit.interface.keywords import job_inputs
from leanfit.outputs import REPORT_FILE, job_files, open_files, read_files
from leanfit.outputs.folder import write_files
from leanfit.prediction.predictor import Predictor, TablePredictions
from leanfit.prediction.scoring import Validation, score_table
from leanfit.prediction.sheet import as_arrays
from leanfit.report import summary, verdicts
from leanfit.result import Result
from leanfit.study.finished import FinishedJob

if TYPE_CHECKING:
    import pandas as pd

    from leanfit.prediction.formula import Formula
    from leanfit.study.plan import Plan
    from leanfit.study.progress import Progress
    from leanfit.study.scheduler import AnswerLog


class PredictionWarning(UserWarning):
    """New rows have missing cells, or values unlike those that the model was fitted to."""


class LeanModel:
    """A finished job. Every key of its Result is an attribute, such as `features` and `estimate`.

    `data` is a path, a DataFrame or an array. It needs only the chosen columns, which are found by name.
    """

    def __init__(self, result: Result, predictor: Predictor, origin: FinishedJob | dict[str, bytes]) -> None:
        self.result = result
        self.predictor = predictor
        self._origin = origin

    def __getattr__(self, name: str) -> Any:
        if name not in Result.model_fields:
            raise AttributeError(f"'LeanModel' object has no attribute {name!r}")
        return getattr(self.result, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *Result.model_fields]

    def __repr__(self) -> str:
        brief = verdicts.brief(self.result, self.predictor.metadata.interval)
        return "\n".join([*brief, summary.model_sentence(self.result)])

    def _repr_html_(self) -> str | None:
        """The report, in a notebook."""
        from leanfit.report.page import framed, render_report

        if isinstance(self._origin, FinishedJob):
            return framed(render_report(self._origin, self.predictor.metadata.interval))
        return framed(self._origin[REPORT_FILE].decode(errors="replace")) if REPORT_FILE in self._origin else None

    def predict(self, data: Any) -> NDArray[Any]:
        """(rows,): values in the target's units, or labels as they were spelt."""
        return as_arrays({"predicted": self._predictions(data).predicted})["predicted"]

    def predict_proba(self, data: Any) -> Floats:
        """(rows, classes), in the order of `classes`."""
        return self._predictions(data).whole.probabilities

    def predict_frame(self, data: Any, carry: str | Sequence[str] = ()) -> "pd.DataFrame":
        """What `leanfit predict` writes, with the index of `data` if that is a DataFrame."""
        import pandas as pd

        columns = self._predictions(data, [carry] if isinstance(carry, str) else carry).columns()
        return pd.DataFrame(as_arrays(columns), index=data.index if isinstance(data, pd.DataFrame) else None)

    def score(self, data: Any) -> Validation:
        """The metrics on a separate table that has the target."""
        return score_table(self.predictor, data)

    def formula(self) -> "Formula":
        """A linear model or model tree as an equation, and as formulas for a spreadsheet."""
        from leanfit.prediction.formula import formula_of

        return formula_of(self.predictor)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the files that `leanfit run` writes."""
        files = job_files(self._origin) if isinstance(self._origin, FinishedJob) else self._origin
        write_files(Path(folder).expanduser(), files, overwrite)

    def _predictions(self, data: Any, carry: Sequence[str] = ()) -> TablePredictions:
        predictions = self.predictor.predict(data, carry=carry)
        for note in predictions.notes:
            warnings.warn(note, PredictionWarning, stacklevel=3)
        return predictions


def run(data: Any, target: Any = None, *, workers: int | None = None, **spec: Any) -> LeanModel:
    """Choose the columns of `data` that predict `target`, fit the model, and estimate its error on new rows.

    `data` is a path, a DataFrame, an array or a sparse matrix. The other keywords are the keys of a JobSpec.
    `target`, `groups`, `time` and `weights` name a column or give a value for each row, and `model` may be a
    scikit-learn estimator. `workers` is the number of threads, by default one a core; it never changes the result.
    """
    return run_plan(plan_for(data, {"target": target, **spec}), workers)


def load(folder: str | PathLike[str]) -> LeanModel:
    """The job that `save` or `leanfit run` wrote to this folder."""
    path = Path(folder).expanduser()
    files = read_files(path)
    return LeanModel(*open_files(files, path), files)


def plan_for(data: Any, keys: Mapping[str, Any]) -> "Plan":
    """The plan of the job that `run` is asked for. A key that is None has its default."""
    from leanfit.study.plan import plan_job  # a loaded model needs neither the searches nor Numba

    return plan_job(*job_inputs(data, keys))


def run_plan(plan: "Plan", workers: int | None) -> LeanModel:
    finished = study(plan, workers)
    return LeanModel(finished.result, Predictor.of(finished), finished)


def study(
    plan: "Plan", workers: int | None, log: "AnswerLog | None" = None, watch: "Callable[[Progress], None] | None" = None
) -> FinishedJob:
    """`run_study` on this machine's threads."""
    from leanfit.evaluation.pool import ThreadPool
    from leanfit.study.running import run_study

    if workers is not None and workers < 1:
        raise InputError(f'"workers" cannot be {workers}: give 1 or more, or None for one a core.', "workers")
    with ThreadPool(workers) as pool, pool.evaluator(plan.problem) as evaluator:
        return run_study(plan, evaluator, log, watch)
