"""Jobs in a list: what each found, and what sets it apart from the others."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache

from leanfit.joint_result import JointResult, parse_result, results_of
from leanfit.outputs import RESULT_FILE
from leanfit.report import joint
from leanfit.report.summary import counted, metric_label, score_text
from leanfit.report.verdicts import verdict_sentence
from leanfit.result import Result, Verdict
from leanfit_api.pages.spec_form import to_texts
from leanfit_service.store import jobs
from leanfit_service.store.database import Database
from leanfit_service.store.records import Job

MOST_ENTRIES = 4
"""Of one key, unless it is among `SHOWN_WHOLE`. Every key is shown."""
SHOWN_WHOLE = ("search", "params")


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict | None
    verdict_sentence: str
    text: str
    warnings: tuple[str, ...]
    targets: dict[str, "Outcome"] = field(default_factory=dict)
    """Each target's own. The job's verdict is the worst of theirs."""


@dataclass(frozen=True)
class Setting:
    """One key of a job's spec. With each entry goes whether a listed job on the same file and target lacks it."""

    key: str
    entries: list[tuple[str, bool]]
    more: int


@dataclass(frozen=True)
class Row:
    job: Job
    outcome: Outcome | None
    settings: list[Setting]


@lru_cache(maxsize=1024)
def outcome_of(database: Database, job_id: str) -> Outcome:
    """A result never changes, and a list is fetched again and again while any job on it runs."""
    result = parse_result(jobs.read_file(database, job_id, RESULT_FILE))
    targets = {target: _outcome(each) for target, each in results_of(result).items()}
    if not isinstance(result, JointResult):
        return replace(targets[result.target], targets=targets)
    sentence = joint.verdicts_sentence(result)
    text = f"{counted(len(result.features), 'column')} ({sentence.rstrip('.')})"
    return Outcome(joint.worst_verdict(result), sentence, text, tuple(result.warnings), targets)


def _outcome(result: Result) -> Outcome:
    text = counted(len(result.features), "column")
    if result.estimate:
        text += f", {metric_label(result.metric)} {score_text(result.metric, result.estimate.value)}"
    return Outcome(result.verdict, verdict_sentence(result), text, tuple(result.warnings))


def rows_of(database: Database, listed: list[Job]) -> list[Row]:
    entries = [_entries(job) for job in listed]
    sizes = Counter(map(_kin, listed))
    counts: defaultdict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    for job, own in zip(listed, entries, strict=True):
        counts[_kin(job)].update((key, line) for key, lines in own.items() for line in lines)
    return [
        Row(
            job,
            outcome_of(database, job.id) if job.status == "done" else None,
            [_setting(key, lines, counts[_kin(job)], sizes[_kin(job)]) for key, lines in own.items()],
        )
        for job, own in zip(listed, entries, strict=True)
    ]


def _kin(job: Job) -> tuple[str, str]:
    return job.dataset_name, job.target


def _entries(job: Job) -> dict[str, list[str]]:
    return {key: list(dict.fromkeys(text.split("\n"))) for key, text in to_texts(job.spec).items() if key != "target"}


def _setting(key: str, lines: list[str], counts: Counter[tuple[str, str]], kin: int) -> Setting:
    """The rarest entries come first, so that cutting a long list short keeps what differs."""
    shown = sorted(lines, key=lambda line: counts[key, line])[: None if key in SHOWN_WHOLE else MOST_ENTRIES]
    return Setting(key, [(line, counts[key, line] < kin) for line in shown], len(lines) - len(shown))
