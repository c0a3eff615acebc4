"""What finished jobs found, short enough for a list."""

from dataclasses import dataclass
from functools import lru_cache

from leanfit.outputs import RESULT_FILE
from leanfit.report.summary import counted, metric_label, score_text
from leanfit.result import Result, Verdict
from leanfit.store import jobs
from leanfit.store.database import Database
from leanfit.store.records import Job


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict | None
    text: str
    warnings: tuple[str, ...]


def outcomes_of(database: Database, listed: list[Job]) -> dict[str, Outcome]:
    return {job.id: outcome_of(database, job.id) for job in listed if job.status == "done"}


@lru_cache(maxsize=1024)
def outcome_of(database: Database, job_id: str) -> Outcome:
    """A result never changes, and a list is fetched again and again while any job on it runs."""
    result = Result.model_validate_json(jobs.read_file(database, job_id, RESULT_FILE))
    text = counted(len(result.features), "column")
    if result.estimate:
        text += f", {metric_label(result.metric)} {score_text(result.metric, result.estimate.value)}"
    return Outcome(result.verdict, text, tuple(result.warnings))
