"""Finding jobs, data sets and models by words, alike on the pages and through REST."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from leanfit.names import fold
from leanfit_api.pages.downloads import short_id
from leanfit_api.pages.spec_form import to_texts
from leanfit_api.service import Service
from leanfit_service.store import datasets, jobs, models
from leanfit_service.store.paging import PAGE_SIZE
from leanfit_service.store.records import Item, Job, Page, PublishedModel, Status, StoredDataset

_ALL = 2**31 - 1


@dataclass(frozen=True)
class JobFilter:
    words: str = ""
    status: Status | None = None
    dataset: str | None = None
    owner: str | None = None


def find_jobs(service: Service, wanted: JobFilter, limit: int = PAGE_SIZE, offset: int = 0) -> Page[Job]:
    def listed(limit: int, offset: int) -> Page[Job]:
        return jobs.list_jobs(
            service.database, service.user, limit, offset, wanted.status, wanted.dataset, wanted.owner
        )

    def described(job: Job) -> tuple[list[str], Sequence[str]]:
        options = (f"{key}={line}" for key, text in to_texts(job.spec).items() for line in text.split("\n"))
        return [job.name or "", job.dataset_name, job.status, *options], (job.id, short_id(job), job.owner)

    return search(listed, described, wanted.words, limit, offset)


def find_datasets(
    service: Service, words: str, owner: str, limit: int = PAGE_SIZE, offset: int = 0
) -> Page[StoredDataset]:
    def listed(limit: int, offset: int) -> Page[StoredDataset]:
        return datasets.list_datasets(service.database, service.user, limit, offset, owner)

    return search(listed, lambda dataset: ([dataset.name], (dataset.id, dataset.owner or "")), words, limit, offset)


def find_models(
    service: Service, words: str, owner: str, limit: int = PAGE_SIZE, offset: int = 0
) -> Page[PublishedModel]:
    def listed(limit: int, offset: int) -> Page[PublishedModel]:
        return models.list_models(service.database, service.user, limit, offset, owner)

    return search(
        listed, lambda model: ([model.name, *model.targets, *model.features], [model.owner]), words, limit, offset
    )


def search(
    listed: Callable[[int, int], Page[Item]],
    described: Callable[[Item], tuple[Sequence[str], Sequence[str]]],
    words: str,
    limit: int,
    offset: int,
) -> Page[Item]:
    """The items that have all the words. `seed: 7` is one word, and exact.

    `described` gives the texts of an item that may hold a word, and those that must equal it.
    """
    if not (wanted := _searchable(words).split()):
        return listed(limit, offset)

    def has_all(item: Item) -> bool:
        texts, whole = described(item)
        text = " ".join(map(_searchable, texts)) + " "
        return all(
            (f"{word} " if "=" in word.rstrip("=") else word) in text or word in map(fold, whole) for word in wanted
        )

    found = list(filter(has_all, listed(_ALL, 0).items))
    return Page(items=found[offset : offset + limit], total=len(found), limit=limit, offset=offset)


def _searchable(text: str) -> str:
    return re.sub(r" ?[:=] ?", "=", fold(text).replace('"', ""))
