import base64
import json
from contextlib import closing

import pytest
import redis

from leanfit.evaluation.answering import answer
from leanfit.evaluation.codec import decode
from leanfit.release import VERSION
from leanfit_worker import dispatcher
from leanfit_worker.broker import QUEUE, Broker, queue_for
from leanfit_worker.slot import Slot


class HandWorker:
    """A real slot with the test in Celery's place, so that each step happens exactly when the test says."""

    def __init__(self, broker, keys, name, slots, has):
        self.has = has
        self.broker, self.keys, self.name, self.slots = broker, keys, name, slots
        self.answer, self.asked = answer, []
        self.slot = Slot(broker, name, self._answer)
        self.heartbeat()

    def _answer(self, problem, request):
        self.asked.append(request)
        return self.answer(problem, request)

    def heartbeat(self, *batches):
        self.broker.ability_registry.renew(self.name, self.has)
        self.broker.worker_registry.renew(self.name, (VERSION, self.slots, batches))

    def take(self):
        """The arguments of `slot.run` for the oldest batch, if there is one."""
        if not (message := self.keys.rpop(QUEUE) or self.keys.rpop(queue_for(self.has))):
            return None
        message = json.loads(message)
        return message["headers"]["id"], *decode(base64.b64decode(message["body"]))[0]

    def work(self):
        """Answer all that is queued."""
        self.heartbeat()
        while batch := self.take():
            self.slot.run(*batch)


@pytest.fixture
def broker(redis_server):
    with closing(Broker(redis_server.url)) as broker:
        yield broker


@pytest.fixture
def keys(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        yield client


@pytest.fixture
def hire(broker, keys, monkeypatch):
    """Makes workers. Dispatchers check in at every `collect`, and no worker lapses unless the test removes it."""
    monkeypatch.setattr(dispatcher, "HEARTBEAT_SECONDS", 0.0)
    monkeypatch.setattr(broker.worker_registry, "_lapse", 600)
    monkeypatch.setattr(broker.ability_registry, "_lapse", 600)
    return lambda name="hand", slots=1, has=(): HandWorker(broker, keys, name, slots, has)
