"""What a worker has, and what a request needs, beyond leanfit itself. Each is a phrase that includes a version.

Versions must be equal, or a result would depend on which worker answered.
"""

from collections.abc import Collection
from functools import lru_cache

from leanfit.evaluation.requests import Rank, Request, Score
from leanfit.spec.job import SCORER
from leanfit.spec.packages import VARIABLE, listed_packages, with_version
from leanfit.spec.registry import FAMILIES, METRICS, Registry

_PLUG_INS = {"model": FAMILIES, "metric": METRICS}


def abilities() -> tuple[str, ...]:
    """This process's. Nothing is imported to find them."""
    plug_ins = [_plug_in(key, name) for key, registry in _PLUG_INS.items() for name in registry]
    return tuple(sorted(filter(None, [*map(with_version, listed_packages()), *plug_ins])))


def needs_of(request: Request) -> frozenset[str]:
    if isinstance(request, Rank):
        return frozenset()
    family = request.candidates.family
    return _needs(family.name, family.packages, (request.metric,) if isinstance(request, Score) else request.metrics)


@lru_cache
def _needs(model: str, packages: tuple[str, ...], metrics: tuple[str, ...]) -> frozenset[str]:
    scoring = [with_version("sklearn") if name.startswith(SCORER) else _plug_in("metric", name) for name in metrics]
    return frozenset(filter(None, [_plug_in("model", model), *map(with_version, packages), *scoring]))


def _plug_in(key: str, name: str) -> str | None:
    registry: Registry = _PLUG_INS[key]
    entries = registry.get(name, [])
    if not entries or any(entry.module.startswith("leanfit.") for entry in entries):
        return None
    source = entries[0].dist
    return f'the {key} "{name}"' + (f" of {source.name} {source.version}" if source else "")


def lack(needs: Collection[str], workers: Collection[Collection[str]]) -> str:
    """Why a job waits, given what each worker has."""
    has = min(workers, key=lambda has: len(set(needs) - set(has)))
    missing = sorted(set(needs) - set(has))
    others = [each for each in has if any(each.rpartition(" ")[0] == need.rpartition(" ")[0] for need in missing)]
    instead = f" The nearest has {' and '.join(others)}." if others else ""
    return (
        f"No worker has {' and '.join(missing)}, which this job needs.{instead} Start one that has it installed and, "
        f"for an estimator, listed in {VARIABLE}."
    )
