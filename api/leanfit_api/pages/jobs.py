"""Finding and following jobs, reading their reports, and the workers that run them."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Response

from leanfit.outputs import HELD_OUT_FILE, MODEL_FILE, REPORT_FILE, RESULT_FILE
from leanfit.report.page import report_body
from leanfit_api.finding import JobFilter, find_jobs, find_models
from leanfit_api.pages.downloads import attachment
from leanfit_api.pages.guard import Page
from leanfit_api.pages.listing import rows_of
from leanfit_api.pages.rendering import go_to, render
from leanfit_api.routes.paging import Offset
from leanfit_api.service import TheService
from leanfit_service.store import jobs
from leanfit_service.store.records import Status

router = APIRouter(route_class=Page)
DOWNLOADS = {REPORT_FILE: "Report", MODEL_FILE: "Model", RESULT_FILE: "Result", HELD_OUT_FILE: "Held-out predictions"}


@router.get("/jobs")
def show_jobs(
    service: TheService,
    offset: Offset = 0,
    q: str = "",
    status: Status | Literal[""] = "",
    dataset: str = "",
    owner: str = "",
) -> Response:
    page = find_jobs(service, JobFilter(q, status or None, dataset, owner), offset=offset)
    return render(
        "jobs.html",
        page=page,
        rows=rows_of(service.database, page.items),
        query={
            key: value for key, value in {"q": q, "status": status, "dataset": dataset, "owner": owner}.items() if value
        },
        dataset=dataset and service.dataset(dataset),
        statuses=get_args(Status),
    )


@router.get("/jobs/{id}")
def show_job(service: TheService, id: str) -> Response:
    [row] = rows_of(service.database, [jobs.get_job(service.database, id)])
    report = row.outcome and report_body(jobs.read_file(service.database, id, REPORT_FILE).decode())
    return render(
        "job.html",
        job=row.job,
        row=row,
        report=report,
        published=find_models(service, "", service.user.name).items if report else [],
        has_table=service.sees_table_of(row.job),
        downloads=DOWNLOADS,
    )


@router.get("/jobs/{id}/files/{name}")
def download_file(service: TheService, id: str, name: str) -> Response:
    content = jobs.read_file(service.database, id, name)
    return attachment(service, jobs.get_job(service.database, id), name, [content])


@router.post("/jobs/{id}/change")
def name_and_share(
    service: TheService, id: str, name: Annotated[str, Form()] = "", shared: Annotated[bool, Form()] = False
) -> Response:
    jobs.rename_job(service.database, id, name)
    jobs.share_job(service.database, id, shared)
    return go_to(f"/jobs/{id}")


@router.post("/jobs/{id}/cancel")
def stop_job(service: TheService, id: str) -> Response:
    jobs.cancel_job(service.database, id)
    return go_to(f"/jobs/{id}")


@router.post("/jobs/{id}/retry")
def resume_job(service: TheService, id: str) -> Response:
    jobs.retry_job(service.database, id)
    return go_to(f"/jobs/{id}")


@router.post("/jobs/{id}/delete")
def remove_job(service: TheService, id: str) -> Response:
    jobs.delete_job(service.database, id)
    return go_to("/jobs")


@router.get("/workers")
def show_workers(service: TheService) -> Response:
    counts = jobs.count_jobs(service.database, service.user)
    return render("workers.html", workers=service.workers(), counts=counts, unreachable=service.unreachable())
