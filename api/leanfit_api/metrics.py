"""Prometheus metrics: requests as they pass, and jobs and workers as they are when scraped."""

import time
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leanfit_api.service import Service
from leanfit_service.store import jobs
from leanfit_service.store.errors import StoreError
from leanfit_service.store.records import ADMIN


def make_registry(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_State(service))
    ProcessCollector(registry=registry)
    return registry


class _State(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("leanfit_up", "Whether a part answers.", labels=["part"])
        unreachable = self._service.unreachable()
        for part in ("database", "broker"):
            up.add_metric([part], part not in unreachable)
        yield up
        by_status = GaugeMetricFamily("leanfit_jobs", "Jobs by status.", labels=["status"])
        with suppress(StoreError):
            for status, count in jobs.count_jobs(self._service.database, ADMIN).items():
                by_status.add_metric([status], count)
        yield by_status
        workers = self._service.workers()
        yield GaugeMetricFamily("leanfit_workers", "Connected workers.", len(workers))
        yield GaugeMetricFamily("leanfit_worker_slots", "Their slots.", sum(worker.slots for worker in workers))
        yield GaugeMetricFamily("leanfit_busy_slots", "Slots in use.", sum(worker.busy for worker in workers))


class RequestTimer:
    """Labels come from fixed sets, never from the request's own text, so the number of series is bounded."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        labels = ["method", "route", "status"]
        self._seconds = Histogram("leanfit_http_request_seconds", "Time to answer.", labels, registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            method = scope.get("method") if scope.get("method") in HTTPMethod.__members__ else "other"
            route = getattr(scope.get("route"), "path", "none")
            self._seconds.labels(method, route, status).observe(time.perf_counter() - began)
