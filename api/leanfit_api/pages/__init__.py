"""The web pages: rendered on the server, and usable without their one script."""

from fastapi import FastAPI

from leanfit_api.pages import datasets, entrance, jobs, what_if


def add_pages(app: FastAPI) -> None:
    for routes in (entrance, datasets, jobs, what_if):
        app.include_router(routes.router, include_in_schema=False)
