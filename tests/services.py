"""leanfit's service on a loopback port: on a thread of this process, or as the real command."""

import os
import signal
import sys
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from leanfit_api.app import create_app
from leanfit_api.server import address_of, listen
from tests.problems import QUICK, planted
from tests.servers import Server, wait_until

TOKEN = "a-token-for-tests"
LEANFIT = [sys.executable, "-c", "from leanfit_cli.main import main; main()"]
TABLE = planted(60, 6, lambda x: 2 * x[:, 1] - x[:, 4]).round(4)
CSV = TABLE.to_csv(index=False).encode()
SPEC = {"target": "y", "max_size": 2, **QUICK}


def client_of(address, token):
    return httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False)


@contextmanager
def serving(service):
    """A client, with the token, of the API of this Service. No coordinator is started."""
    server = uvicorn.Server(uvicorn.Config(create_app(service), log_config=None, access_log=False))
    with listen("127.0.0.1", 0) as listener, client_of(address_of(listener), service.token) as client:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


class ServeProcess(Server):
    """`leanfit serve` with these arguments and settings. Its data folder is `home`."""

    ready = "Sign in"
    stop_signal = signal.SIGTERM

    def __init__(self, *arguments, **settings):
        super().__init__()
        self.home, self.url = self.folder / "home", f"http://127.0.0.1:{self.port}"
        self.command = [*LEANFIT, "serve", "--port", str(self.port), *arguments]
        self.launch = {"env": os.environ | {"LEANFIT_HOME": str(self.home), **settings}}

    @property
    def token(self):
        return (self.home / "token").read_text().strip()


def upload(client, content=CSV, name="planted.csv", **fields):
    return client.post("/v1/datasets", files={"file": (name, content)}, data=fields)


def submit(client, dataset=None, headers=None, **keys):
    body = {"dataset": dataset or upload(client).json()["id"], "spec": SPEC | keys}
    return client.post("/v1/jobs", json=body, headers=headers)


def ended(client, job_id):
    """The job, once it is neither queued nor running."""
    wait_until(lambda: client.get(f"/v1/jobs/{job_id}").json()["status"] not in ("queued", "running"), 300)
    return client.get(f"/v1/jobs/{job_id}").json()
