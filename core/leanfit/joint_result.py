"""What a job with several targets found: the content of its `result.json`."""

import json
from typing import Any, Literal

from pydantic import computed_field, model_validator

from leanfit.result import Provenance, Record, Result, Text, with_parts
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Part, parts_of


class JointResult(Record):
    """`warnings` are those of all the targets. They are repeated at the head of `notes`."""

    format: Literal[1] = 1
    spec: JobSpec
    rows: int
    """Those that have an outcome of any target."""
    usable_columns: int
    features: list[str]
    """All that must be measured, in the table's order."""
    cost: float | None
    """Of `features`, each counted once."""
    targets: dict[str, Result]
    seconds: float
    warnings: list[Text]
    notes: list[Text]
    provenance: Provenance

    @computed_field  # type: ignore[prop-decorator]
    @property
    def note_parts(self) -> list[tuple[Part, ...]]:
        """Each note as text and remedies, from which any interface can word it."""
        return [parts_of(note) for note in self.notes]

    @model_validator(mode="before")
    @classmethod
    def _with_parts(cls, keys: Any) -> Any:
        return with_parts(keys)


AnyResult = Result | JointResult


def results_of(result: AnyResult) -> dict[str, Result]:
    """Each target's own result, by the target's name."""
    return result.targets if isinstance(result, JointResult) else {result.target: result}


def parse_result(content: bytes) -> AnyResult:
    """Raises a ValueError if it is damaged."""
    match json.loads(content):
        case {"targets": _} as keys:
            return JointResult.model_validate(keys)
    return Result.model_validate_json(content)
