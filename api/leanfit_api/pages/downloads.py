"""Files for people, who mostly open them in Excel. Programs get theirs from the REST routes."""

import codecs
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi.responses import Response, StreamingResponse

from leanfit_api.service import Service
from leanfit_service.store import datasets, models
from leanfit_service.store.errors import ForbiddenError
from leanfit_service.store.records import Job

_PART_CHARACTERS = 30


def file_name(job: Job, name: str) -> str:
    """Such as `depth-sheet_forming-3f9a1c-result.json`."""
    parts = (job.target, PurePosixPath(job.dataset_name).stem, short_id(job))
    plain = (re.sub(r"\W+", "_", part)[:_PART_CHARACTERS].strip("_") for part in parts)
    return "-".join([*filter(None, plain), name])


def short_id(job: Job) -> str:
    return job.id[:6]


def attachment(service: Service, job: Job, name: str, pieces: Iterable[bytes]) -> Response:
    return streamed_file(service, file_name(job, name), pieces)


def streamed_file(service: Service, name: str, pieces: Iterable[bytes]) -> Response:
    # Excel takes a CSV file for UTF-8 only if it starts with a byte-order mark.
    rest = iter(pieces)
    first = [codecs.BOM_UTF8 + next(rest).removeprefix(codecs.BOM_UTF8)] if name.endswith(".csv") else []
    content = service.streamed(chain(first, rest))
    return StreamingResponse(content, 200, saved_as(name), "application/octet-stream")


def original_file(service: Service, dataset_id: str) -> Response:
    dataset = service.dataset(dataset_id)
    headers = saved_as(dataset.name) | {"Content-Length": str(dataset.size)}
    return StreamingResponse(datasets.read_chunks(service.database, dataset), 200, headers, "application/octet-stream")


def published_file(service: Service, name: str) -> Response:
    """Some kinds of model hold their training rows, so the file is not for all who may call it."""
    model = models.get_model(service.database, service.user, name)
    if not service.user.may_change(model.owner):
        raise ForbiddenError(f"You can call this model. Only {model.owner} or an admin can download it.")
    headers = saved_as(f"{name}-{model.version}.leanfit")
    return Response(models.read_model_file(service.database, model), 200, headers, "application/octet-stream")


def saved_as(name: str) -> dict[str, str]:
    in_ascii = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{in_ascii}\"; filename*=UTF-8''{quote(name, safe='')}"
    return {"Content-Disposition": disposition, "X-Content-Type-Options": "nosniff"}
