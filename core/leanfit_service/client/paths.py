"""Where a service has each thing. Text that is no id or name never becomes part of a path."""

import re
from typing import Any
from urllib.parse import quote

from leanfit.errors import InputError
from leanfit_service.store.records import JOB_ID, MODEL_NAME, USER_NAME, PublishedModel

Known = Any
"""An id, or what stands for it: a Job, a StoredDataset, or a LeanModel that came from the service."""


def id_of(thing: Known) -> str:
    if (found := thing if isinstance(thing, str) else getattr(thing, "id", getattr(thing, "job_id", None))) is None:
        raise InputError(f"This {type(thing).__name__} is not on a service. Give an id, or what the service returned.")
    return str(found)


def job_path(job: Known) -> str:
    return _path("jobs", "job", id_of(job), r"[0-9A-Za-z]+")


def dataset_path(dataset: Known) -> str:
    return _path("datasets", "data set", id_of(dataset), r"[0-9A-Za-z]+")


def model_path(name: str) -> str:
    if not re.fullmatch(MODEL_NAME, name):
        raise InputError(f'"{name}" is no name for a published model, which has up to 64 letters, digits and . _ -')
    return f"/v1/models/{quote(name)}"


def user_path(name: str) -> str:
    return _path("users", "user", name, USER_NAME)


def predictor_path(model: Known) -> str:
    """No published name looks like a job's id."""
    text = model.name if isinstance(model, PublishedModel) else id_of(model)
    return job_path(text) if re.fullmatch(JOB_ID, text) else model_path(text)


def _path(kind: str, called: str, text: str, pattern: str) -> str:
    if not re.fullmatch(pattern, text):
        raise InputError(f'There is no {called} "{text}". `leanfit {kind} list` shows those that there are.')
    return f"/v1/{kind}/{quote(text)}"
