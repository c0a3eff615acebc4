"""All the pages, as part of the application."""

from fastapi import FastAPI

from leanfit_api.pages import advice, datasets, entrance, jobs, models, new_job, users, what_if
from leanfit_api.pages.guard import show_problems_as_pages


def add_pages(app: FastAPI) -> None:
    """Call it once the REST routes and their problem handlers are in place."""
    for routes in (entrance, datasets, new_job, jobs, what_if, advice, models, users):
        app.include_router(routes.router, include_in_schema=False)
    show_problems_as_pages(app)
