"""Works out `optimize` and `suggest` on threads of the coordinator that no job can take."""

import logging
import threading
import time
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from leanfit.decisions.advice import Advice
from leanfit.decisions.optimizing import optimize
from leanfit.decisions.suggesting import suggest
from leanfit.errors import InputError, JobError
from leanfit.outputs import MODEL_FILE
from leanfit.prediction.joint import without_unchosen
from leanfit.prediction.model_file import load_model
from leanfit.reading import read_table
from leanfit.spec.goals import OptimizeSpec, SuggestSpec
from leanfit.spec.messages import parts_of
from leanfit.spec.validation import validated
from leanfit.stopping import Stop, Stopped, check
from leanfit_service.store import advice, datasets, jobs
from leanfit_service.store.advice import Consultation, Inquiry
from leanfit_service.store.database import Database
from leanfit_service.store.errors import StoreError
from leanfit_worker.failures import describe_failure

AT_ONCE, AT_ONCE_FOR_A_USER = 4, 2
RENEW_SECONDS = 1.0

logger = logging.getLogger("leanfit.coordinator")


class _Work(NamedTuple):
    owner: str
    thread: threading.Thread
    stop: Stop


class Adviser:
    """One thread calls `attend` again and again, and `leave` at the end."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: dict[str, _Work] = {}
        self._renewed = 0.0
        self._left = threading.Event()

    def attend(self) -> None:
        self._held = {key: each for key, each in self._held.items() if each.thread.is_alive()}
        if time.monotonic() > self._renewed + RENEW_SECONDS:
            for deleted in self._held.keys() - advice.renew(self._database, list(self._held)):
                self._held[deleted].stop.request()
            self._renewed = time.monotonic()
        while len(self._held) < AT_ONCE:
            counts = Counter(each.owner for each in self._held.values())
            busy = [owner for owner, count in counts.items() if count >= AT_ONCE_FOR_A_USER]
            if not (claimed := advice.claim(self._database, list(self._held), busy)):
                return
            stop = Stop()
            thread = threading.Thread(target=self._work, args=(claimed, stop), daemon=True)
            self._held[claimed.id] = _Work(claimed.owner, thread, stop)
            thread.start()

    def leave(self) -> None:
        self._left.set()
        with suppress(StoreError):  # the leases then run out
            advice.hand_back(self._database, list(self._held))

    def _work(self, claimed: Consultation, stop: Stop) -> None:
        """A database that is away is waited for."""
        answer = None
        with suppress(Stopped), stop:
            while not self._left.is_set():
                with suppress(StoreError):
                    answer = answer or self._answer(claimed)
                    check()
                    advice.finish(self._database, claimed.id, answer)
                    return
                self._left.wait(RENEW_SECONDS)

    def _answer(self, claimed: Consultation) -> bytes | InputError | JobError:
        try:
            return work_out(self._database, claimed.inquiry).model_dump_json(context=parts_of).encode()
        except StoreError:
            raise
        except InputError as error:
            return error
        except Exception as error:  # a broken question fails alone
            check()
            logger.exception("advice %s: failed", claimed.id)
            return JobError(describe_failure(error))


def work_out(database: Database, inquiry: Inquiry) -> Advice:
    if inquiry.dataset:
        spec, name = validated(SuggestSpec, inquiry.keys), datasets.get_dataset(database, inquiry.dataset).name
        table = read_table(datasets.read_content(database, inquiry.dataset), spec.reading, name=name)
        return suggest(table, spec, *_candidates(database, inquiry))
    file = (
        jobs.read_file(database, inquiry.job, MODEL_FILE) if inquiry.job else advice.read_published(database, inquiry)
    )
    model = without_unchosen(load_model(file)) if inquiry.chosen_only else load_model(file)
    return optimize(model.targets, validated(OptimizeSpec, inquiry.keys), inquiry.verdicts)


def _candidates(database: Database, inquiry: Inquiry) -> tuple[Any, str | None, dict[str, Any]]:
    """Their source, its name, and its own reading keys."""
    if inquiry.candidates:
        dataset = datasets.get_dataset(database, inquiry.candidates)
        return datasets.read_content(database, dataset.id), dataset.name, inquiry.candidates_reading
    if inquiry.rows:
        import pandas as pd

        return pd.DataFrame(inquiry.rows, dtype=object), None, {}
    return None, None, {}
