"""Following jobs, reading their reports, and the workers that run them."""

from fastapi import APIRouter, Response

from leanfit.outputs import HELD_OUT_FILE, MODEL_FILE, REPORT_FILE, RESULT_FILE
from leanfit.report.page import report_body
from leanfit.store import jobs
from leanfit_api.pages.guard import Page
from leanfit_api.pages.outcomes import outcomes_of
from leanfit_api.pages.rendering import attachment, go_to, render
from leanfit_api.routes.paging import Offset
from leanfit_api.service import TheService

router = APIRouter(route_class=Page)
DOWNLOADS = {REPORT_FILE: "Report", MODEL_FILE: "Model", RESULT_FILE: "Result", HELD_OUT_FILE: "Held-out predictions"}


@router.get("/jobs")
def show_jobs(service: TheService, offset: Offset = 0) -> Response:
    page = jobs.list_jobs(service.database, offset=offset)
    return render("jobs.html", page=page, outcomes=outcomes_of(service.database, page.items))


@router.get("/jobs/{id}")
def show_job(service: TheService, id: str) -> Response:
    job = jobs.get_job(service.database, id)
    if job.status != "done":
        return render("job.html", job=job)
    report = report_body(jobs.read_file(service.database, id, REPORT_FILE).decode())
    return render("job.html", job=job, report=report, downloads=DOWNLOADS)


@router.get("/jobs/{id}/files/{name}")
def download_file(service: TheService, id: str, name: str) -> Response:
    return attachment(jobs.read_file(service.database, id, name), name)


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
    counts = jobs.count_jobs(service.database)
    return render("workers.html", workers=service.workers(), counts=counts, unreachable=service.unreachable())
