"""From goals in a form to the best settings of a job, or to the next trials of a job or a data set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import UploadFile

from leanfit.decisions.advice import Advice, percent
from leanfit.decisions.question import pose
from leanfit.errors import InputError
from leanfit.spec.goals import OptimizeSpec
from leanfit.spec.labels import as_field
from leanfit.spec.messages import Remedy, message_of, worded
from leanfit.spec.reading import ReadOptions
from leanfit_api import advising
from leanfit_api.pages import advice_figures
from leanfit_api.pages.downloads import streamed_file
from leanfit_api.pages.goal_form import CHANCES, USUAL_CHANCE, GoalForm
from leanfit_api.pages.goal_lines import Subject, of_model, of_table
from leanfit_api.pages.guard import Page
from leanfit_api.pages.listing import outcome_of
from leanfit_api.pages.rendering import go_to, render
from leanfit_api.pages.workbook import workbook_of
from leanfit_api.permissions import only_reads
from leanfit_api.service import Service, TheService
from leanfit_service.store import advice, datasets
from leanfit_service.store.advice import Consultation, Inquiry
from leanfit_service.store.errors import ConflictError, NotFoundError

router = APIRouter(route_class=Page)
WAIT_SECONDS = 3.0
MOST_FIELDS = 20_000
_BUTTONS = ("enter", "ask", "read", "add", "adding", "remove")
_TERMS = {
    "drop": 'the form, as "not set"',
    "keep": 'the form, as "free"',
    "range": "range",
    "chance": "the chance that is enough",
}

SubjectOf = Callable[[GoalForm], Subject]


@dataclass(frozen=True)
class View:
    """The query that says which operating window to show."""

    setting: int = 1
    across: str = ""
    up: str = ""


@router.get("/jobs/{id}/optimize")
async def goals_for_settings(service: TheService, id: str) -> Response:
    return await service.in_turn(_form_page, service, _subject(service, id, None), GoalForm())


@router.post("/jobs/{id}/optimize")
@only_reads
async def ask_for_settings(service: TheService, request: Request, id: str) -> Response:
    return await _send(service, request, _subject(service, id, None))


@router.get("/jobs/{id}/suggest")
async def goals_for_job_trials(service: TheService, id: str, like: str = "") -> Response:
    form = await service.briefly(_form_like, service, like) if like else GoalForm()
    return await service.in_turn(_form_page, service, _subject(service, id, ""), form)


@router.post("/jobs/{id}/suggest")
@only_reads
async def ask_for_job_trials(service: TheService, request: Request, id: str) -> Response:
    return await _send(service, request, _subject(service, id, ""))


@router.get("/datasets/{id}/suggest")
async def goals_for_trials(service: TheService, id: str) -> Response:
    return await service.in_turn(_form_page, service, _subject(service, None, id), GoalForm())


@router.post("/datasets/{id}/suggest")
@only_reads
async def ask_for_trials(service: TheService, request: Request, id: str) -> Response:
    return await _send(service, request, _subject(service, None, id))


@router.get("/advice/{id}")
async def show_advice(service: TheService, id: str, view: Annotated[View, Depends()]) -> Response:
    now = await advising.awaited(service, id, 0)
    if now.answer is None:
        return render("advice_waiting.html", status=now.status)
    return await service.in_turn(_advice_page, service, now, view)


@router.get("/advice/{id}/sheet")
def download_advice(service: TheService, id: str, kind: Literal["xlsx", "csv"] = "xlsx") -> Response:
    now = advice.get_advice(service.database, id)
    if now.status != "done":
        raise ConflictError("There is no answer to download.")
    given, inquiry = Advice.model_validate_json(now.answer or b""), now.inquiry
    title = "Next trials" if inquiry.dataset else "Best settings"
    source = service.dataset(inquiry.dataset).name if inquiry.dataset else "-".join(given.outcomes)
    name = f"{PurePosixPath(source).stem:.60}-{title.lower().replace(' ', '-')}-{id[:6]}.{kind}"
    if kind == "csv":
        return streamed_file(service, name, [given.csv()])
    lines = [list(given.rows[0]), *(list(row.values()) for row in given.rounded_rows())]
    notes = [["Notes"], *([_in_our_terms(note)] for note in (*given.warnings, *given.notes))]
    sheets: dict[str, list[Any]] = {title: lines, "Notes": notes}
    book = workbook_of({key: [[(cell, None) for cell in line] for line in own] for key, own in sheets.items()})
    return streamed_file(service, name, [book])


def _subject(service: Service, job_id: str | None, dataset_id: str | None) -> SubjectOf:
    """With no `dataset_id` it is the job's model; with an empty one, the job's table."""

    def subject_of(form: GoalForm) -> Subject:
        job = service.job(job_id) if job_id else None
        if job and dataset_id is None:
            return of_model(service, job)
        if job and not service.sees_table_of(job):
            raise NotFoundError("The next trials need this job's data set, which is not shared with you.")
        dataset = service.dataset(job.dataset if job else str(dataset_id))
        return of_table(service, dataset, job, form.all("outcome") if form.text("chosen") else None)

    return subject_of


def _form_like(service: Service, advice_id: str) -> GoalForm:
    """The goals and limits that gave some best settings."""
    advice.require_advice(service.database, service.user, advice_id)
    return GoalForm(advice.get_advice(service.database, advice_id).inquiry.form).for_trials()


async def _send(service: Service, request: Request, subject_of: SubjectOf) -> Response:
    async with request.form(max_files=1, max_fields=MOST_FIELDS) as sent:
        texts = [(name, value) for name, value in sent.multi_items() if isinstance(value, str) and value]
        form, pressed = GoalForm([each for each in texts if each[0] not in _BUTTONS]), GoalForm(texts)
        if isinstance(file := sent.get("file"), UploadFile) and file.filename:
            form = await service.in_turn(_with_candidates, service, form, file)
        asks = sent.keys().isdisjoint(("read", "adding", "remove")) and not form.errors
    named = [*form.all("outcome"), *pressed.all("add")]
    form = form.having("outcome", [name for name in named if name != pressed.text("remove")])
    subject = await service.in_turn(subject_of, form)
    if asks and not pressed.text("add"):
        try:
            advice_id = await advising.ask(service, await service.in_turn(_inquiry, service, subject, form))
            if isinstance(error := (await advising.awaited(service, advice_id, WAIT_SECONDS)).error, InputError):
                raise error
            return go_to(f"/advice/{advice_id}")
        except InputError as error:
            form = form.refused(error, [*subject.outcomes, *subject.settings])
    return await service.in_turn(_form_page, service, lambda _: subject, form)


def _with_candidates(service: Service, form: GoalForm, file: UploadFile) -> GoalForm:
    """The file is stored as a data set, since a browser cannot be given it back."""
    try:
        dataset = service.upload(file.file.read(), PureWindowsPath(file.filename or "").name[:200], ReadOptions())
    except InputError as error:
        return replace(form, errors={"candidates": message_of(error)})
    return form.having("candidates", [dataset.id])


def _inquiry(service: Service, subject: Subject, form: GoalForm) -> Inquiry:
    keys = form.keys(subject.outcomes, subject.settings, subject.dataset is not None)
    job_id = subject.job.id if subject.job else None
    if subject.dataset:
        keys["drop"] = [*keys.get("drop", ()), *subject.unlisted]
        inquiry = advising.next_trials(service, subject.dataset.id, keys, subject.reading)
    else:
        inquiry = advising.best_settings_by_job(service, str(job_id), keys)
    return replace(inquiry, job=job_id, form=list(form.fields))


def _advice_page(service: Service, now: Consultation, view: View) -> Response:
    inquiry = now.inquiry
    if inquiry.model:
        raise NotFoundError("Advice by a published model has no page.")
    subject_of, form = _subject(service, inquiry.job, inquiry.dataset), GoalForm(inquiry.form)
    if now.error:
        subject = subject_of(form)
        error = now.error if isinstance(now.error, InputError) else InputError(str(now.error))
        return _form_page(service, lambda _: subject, form.refused(error, [*subject.outcomes, *subject.settings]))
    given = Advice.model_validate_json(now.answer or b"")
    figures = {} if inquiry.dataset else _figures(service, inquiry, given, view)
    predicted = {given.chance, *(name for parts in given.outcomes.values() for name in parts.values())}
    leading = [key for key in given.rows[0] if key not in predicted and any(row[key] is not None for row in given.rows)]
    return _form_page(service, subject_of, form, advice=given, id=now.id, keys=inquiry.keys, leading=leading, **figures)


def _figures(service: Service, inquiry: Inquiry, given: Advice, view: View) -> dict[str, Any]:
    model, goals = service.model(service.job(str(inquiry.job)).id), OptimizeSpec(**inquiry.keys)
    question = pose(model.targets, goals, inquiry.verdicts)
    setting = min(max(view.setting, 1), len(given.rows))
    shown: dict[str, Any] = {
        "what_ifs": [advice_figures.what_if_query(model, row) for row in given.rows],
        "trade_off": advice_figures.trade_off(question, given),
        "view": replace(view, setting=setting),
        "mappable": [name for name, each in question.factors.items() if each.kind == "number" or each.levels],
    }
    if given.chance:
        columns, row = (view.across, view.up) if view.across else None, given.rows[setting - 1]
        try:
            shown["window"] = advice_figures.window_view(model, goals, inquiry.verdicts, row, columns)
        except InputError as error:
            shown["no_window"] = message_of(error)
    return shown


def _form_page(service: Service, subject_of: SubjectOf, form: GoalForm, **answer: Any) -> Response:
    subject = subject_of(form)
    job, own = subject.job, service.user.name
    pools = datasets.list_datasets(service.database, service.user, owner=own).items if subject.dataset else []
    return render(
        "advice.html",
        subject=subject,
        job=job,
        outcome=job and outcome_of(service.database, job.id),
        has_table=job and service.sees_table_of(job),
        form=form,
        pools={each.id: each for each in pools if subject.dataset and each.id != subject.dataset.id},
        chances=CHANCES,
        usual_chance=USUAL_CHANCE,
        chance_text=lambda chance: percent(min(chance, 0.99)),
        ours=_in_our_terms,
        **answer,
    )


def _in_our_terms(text: str) -> str:
    def terms(remedy: Remedy) -> str:
        return _TERMS.get(remedy.key) or f"{as_field(remedy)} of the data set's page"

    return worded(text, terms).replace('"suggest" p', '"Next trials" p')
