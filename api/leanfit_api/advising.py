"""Asking for the best settings or the next trials, for REST and the pages alike. A coordinator works them out."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
from pydantic import TypeAdapter, ValidationError

from leanfit.decisions.experiments import sort_out
from leanfit.decisions.question import pose
from leanfit.errors import InputError, LimitError
from leanfit.prediction.joint import AnyPredictor, without_unchosen
from leanfit.reading import read_table
from leanfit.reading.limits import check_shape
from leanfit.result import Label
from leanfit.spec.goals import OptimizeSpec, SuggestSpec
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import validated
from leanfit.table import Table
from leanfit_api.pages.listing import outcome_of
from leanfit_api.service import Service
from leanfit_service.store import advice, datasets
from leanfit_service.store.advice import Consultation, Inquiry
from leanfit_service.store.corrections import as_corrected
from leanfit_service.store.errors import NotFoundError
from leanfit_service.store.records import StoredDataset

MOST_CELLS = 5_000_000
"""In the trials, and in the candidates."""
POLL_SECONDS = 0.05

Rows = list[dict[str, Label | None]]
Candidates = str | Rows | None
_CANDIDATES: TypeAdapter[Candidates] = TypeAdapter(Candidates)


def best_settings_by_job(service: Service, job_id: str, keys: Mapping[str, Any]) -> Inquiry:
    """Like the others, it raises an InputError for whatever can be told without the work itself."""
    return replace(_best_settings(service, service.model(job_id), job_id, keys), job=job_id)


def best_settings_by_name(service: Service, name: str, keys: Mapping[str, Any]) -> Inquiry:
    model, published = service.published(name)
    chosen_only = not service.user.may_change(published.owner)
    inquiry = _best_settings(service, without_unchosen(model) if chosen_only else model, str(published.job), keys)
    return replace(inquiry, model=name, version=published.version, chosen_only=chosen_only)


def _best_settings(service: Service, model: AnyPredictor, job_id: str, keys: Mapping[str, Any]) -> Inquiry:
    spec, verdicts = validated(OptimizeSpec, _given(keys)), {}
    with suppress(NotFoundError):  # a published model outlives its job
        verdicts = {name: each.verdict for name, each in outcome_of(service.database, job_id).targets.items()}
    pose(model.targets, spec, verdicts)
    return Inquiry(spec.model_dump(mode="json", exclude_defaults=True), verdicts=verdicts)


def next_trials(
    service: Service, dataset_id: str, keys: Mapping[str, Any], reading: ReadOptions | None = None
) -> Inquiry:
    """`reading`, or else the data set's options, stand in for the reading keys that `keys` lack.

    The pages give `reading`, and their candidates are read as they were corrected there.
    """
    dataset, keys = service.dataset(dataset_id), _given(keys)
    candidates = _checked_candidates(service, keys.pop("candidates", None))
    spec = validated(SuggestSpec, (reading or dataset.options).model_dump(exclude_defaults=True) | keys)
    sort_out(table_of(service, dataset, spec.reading), spec)
    inquiry = Inquiry(spec.model_dump(mode="json", exclude_defaults=True), dataset=dataset_id)
    if not isinstance(candidates, StoredDataset):
        return replace(inquiry, rows=candidates)
    [pool] = as_corrected(service.database, [candidates]) if reading else [candidates]
    own = pool.options.model_dump(mode="json", exclude_defaults=True)
    return replace(inquiry, candidates=pool.id, candidates_reading=own)


def table_of(service: Service, dataset: StoredDataset, options: ReadOptions) -> Table:
    _check_cells(dataset, "dataset")
    return read_table(datasets.read_content(service.database, dataset.id), options, name=dataset.name)


async def ask(service: Service, inquiry: Inquiry) -> str:
    return await service.briefly(advice.ask, service.database, service.user.name, inquiry)


async def awaited(service: Service, advice_id: str, seconds: float) -> Consultation:
    """As it stands once it has ended, or after so many seconds. No thread is held meanwhile."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and await service.briefly(advice.is_waiting, service.database, advice_id):
        await anyio.sleep(POLL_SECONDS)
    return await service.briefly(advice.get_advice, service.database, advice_id)


def _given(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _checked_candidates(service: Service, given: Any) -> StoredDataset | Rows | None:
    try:
        candidates = _CANDIDATES.validate_python(given)
    except ValidationError:
        candidates = []
    if isinstance(candidates, str):
        try:
            dataset = service.dataset(candidates)
        except NotFoundError as error:
            raise NotFoundError(str(error), "candidates") from None
        _check_cells(dataset, "candidates")
        return dataset
    if candidates is not None:
        if not any(candidates):
            raise InputError('"candidates" must be the id of a data set, or rows as in [{"feed": 600}].', "candidates")
        check_shape(len(candidates), len(set().union(*candidates)))
    return candidates


def _check_cells(dataset: StoredDataset, field: str) -> None:
    if (cells := dataset.rows * dataset.columns) > MOST_CELLS:
        text = f'"{dataset.name}" has {cells:,} cells, and a service plans trials with up to {MOST_CELLS:,}.'
        raise LimitError(f"{text} Use fewer rows or columns, or `leanfit suggest`.", field)
